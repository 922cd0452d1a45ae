/*
 * Runs each case of a table in a process of its own, under the monitor, in an empty directory.
 *
 *	static const struct test_case cases[] = {
 *		{ CASE(reads_a_file), .flags = ALSO_NATIVE },
 *		{ CASE(cannot_read_the_monitor), .flags = GUARD, .signal = SIGSEGV },
 *	};
 *	TEST_MAIN(cases)
 *
 * Usage: test_NAME [OPTION...] [PART-OF-A-CASE-NAME...]
 * MECHANISM comes from the environment. Root runs each case as itself and as an ordinary user.
 *
 *	--native, --confined	only the runs without the monitor, or with it
 *	--one-user, --as-root	once: as the ordinary user, or as root, where the case allows
 *	--third=0, 1 or 2	every third case, and all that are VM_ONLY
 *	--vm-only		only those
 */
#ifndef JENNY_TESTS_HARNESS_H
#define JENNY_TESTS_HARNESS_H

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define ALSO_NATIVE 0x01 /* must end the same way with no monitor */
#define GUARD 0x02 /* holds only under a secure mechanism */
#define ROOT_ONLY 0x04
#define USER_ONLY 0x08
#define VM_ONLY 0x10 /* could harm the host if it failed; needs JENNY_TEST_VM=1 */
#define KEYS_ONLY 0x20 /* is about the monitor, or about a rule that seccomp-user refuses */
#define NO_EXEC                                                                                    \
	0x40 /* must get to its end, as a program that it executed could exit with 0 too           \
	      */

struct test_case {
	const char *name;
	void (*run)(void);
	unsigned int flags;
	int status; /* the exit status, */
	int signal; /* or the signal that ends it */
	const char *message; /* text that standard error must hold */
	const char *env[4]; /* NAME=value */
	void (*setup)(void); /* runs first, unconfined; the case inherits what survives exec */
	int seconds; /* the time limit, if 20 is too little */
};

#define CASE(function) .name = #function, .run = function
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TEST_MAIN(cases)                                                                           \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return run_cases(cases, COUNT(cases), argc, argv);                                 \
	}

/* A failed check ends the process with this status, from any thread or handler. */
#define CHECK_FAILED 99

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQ(actual, expected)                                                                 \
	check_equal(__FILE__, __LINE__, #actual, (long)(actual), (long)(expected))

/* For calls that return -1 or MAP_FAILED and set errno. */
#define CHECK_ERRNO(call, error) check_errno(__FILE__, __LINE__, #call, (long)(call), error)

_Noreturn void check_failed(const char *file, int line, const char *text);
void check_equal(const char *file, int line, const char *text, long actual, long expected);
void check_errno(const char *file, int line, const char *text, long result, int error);

bool in_vm(void);

/* How often to repeat something: @count times, or a tenth of that in QEMU. */
int repeats(int count);

/* A file in the build directory, such as "tests/fixtures/libfoo.so". Never freed. */
const char *build_path(const char *name);

/* Waits for a child. Returns its exit status, or its signal negated. */
int wait_for(pid_t child);

/* Runs @function in a forked child, and returns as wait_for() does. */
int in_child(void (*function)(void));

int run_cases(const struct test_case *cases, size_t count, int argc, char **argv);

#endif
