/* Programs that start others behave as they do natively. The slow ones are in test_compat_slow.c.
 */
#include "script.h"

static const struct test_case cases[] = {
	{ SCRIPT(bash, "same bash -c 'diff <(seq 3) <(seq 4 | sort -r) | tee >(cat >copy) | wc -l\n"
		       "cat /dev/stdin <<<$(echo a) & wait; (exit 3); echo $?'") },
	{ SCRIPT(
		busybox,
		"same busybox sh -c 'seq 99 | gzip | zcat | awk \"{ n += \\$1 } END { print n }\"\n"
		"busybox timeout 0.1 sleep 9; echo $?'") },
	{ SCRIPT(compiler, "echo 'int main() { return __builtin_puts(\"hi\") < 0; }' >hi.c\n"
			   "same sh -c 'rm -f hi; make -s hi && ./hi'") },
	{ SCRIPT(python_concurrency, "same python3 -B $FIXTURES/compat/concurrency.py") },
};

TEST_MAIN(cases)
