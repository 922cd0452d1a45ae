/* The checks of the manual that need no monitor, and so run once. test_manual.c has the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define CHECK(name) ((struct CMUnitTest){ #name, run_check, NULL, NULL, #name })

static void run_check(void **name)
{
	assert_int_equal(setenv("NAME", *name, 1), 0);
	assert_int_equal(
		system("work=$(mktemp -d) && trap 'rm -r \"$work\"' EXIT && cd \"$work\" && "
		       "\"${SELF%/unit/*}/test_manual.files/check\" \"$NAME\""),
		0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { CHECK(functions), CHECK(options), CHECK(completion),
					    CHECK(policies) };
	char *self = realpath("/proc/self/exe", NULL);
	int error = !self || setenv("SELF", self, 1);

	free(self);
	return error ?: cmocka_run_group_tests(tests, NULL, NULL);
}
