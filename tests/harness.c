#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define NOBODY 65534
#define GOT_TO_ITS_END 98
#define DEFAULT_SECONDS 20
#define VM_SLOWDOWN 15
#define TRACER_SLOWDOWN 4
#define LONG_SLOWDOWN 10

/* One way of running a case. */
struct run {
	const struct test_case *test;
	bool as_root;
	bool native;
	size_t index;
};

static const char *program; /* this binary's file name */
static const char *build;
static char stage[] = "/tmp/jenny-test-XXXXXX";

void check_failed(const char *file, int line, const char *text)
{
	dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno: %m)\n", file, line, text);
	_exit(CHECK_FAILED);
}

void check_equal(const char *file, int line, const char *text, long actual, long expected)
{
	if (actual == expected)
		return;
	dprintf(STDERR_FILENO, "%s:%d: %s is %ld (%#lx), not %ld (%#lx) (errno: %m)\n", file, line,
		text, actual, actual, expected, expected);
	_exit(CHECK_FAILED);
}

void check_errno(const char *file, int line, const char *text, long result, int error)
{
	if (result == -1 && errno == error)
		return;
	dprintf(STDERR_FILENO, "%s:%d: %s gave %ld and %s, not %s\n", file, line, text, result,
		strerrorname_np(errno), strerrorname_np(error));
	_exit(CHECK_FAILED);
}

static __attribute__((format(printf, 1, 2))) char *text_of(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	CHECK(vasprintf(&text, format, args) >= 0);
	va_end(args);
	return text;
}

const char *build_path(const char *name)
{
	return text_of("%s/%s", build, name);
}

int wait_for(pid_t child)
{
	int status;

	CHECK(child > 0);
	CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int in_child(void (*function)(void))
{
	pid_t child = fork();

	if (!child) {
		function();
		_exit(0);
	}
	return wait_for(child);
}

static bool env_is(const char *name, const char *value)
{
	const char *found = getenv(name);

	return found && !strcmp(found, value);
}

bool in_vm(void)
{
	return env_is("JENNY_TEST_VM", "1");
}

int repeats(int count)
{
	return in_vm() ? count / 10 : count;
}

static bool mechanism_is_secure(void)
{
	return !env_is("MECHANISM", "none") && !env_is("MECHANISM", "indirect") &&
	       !env_is("MECHANISM", "libc-indirect") && !env_is("MECHANISM", "libc_indirect");
}

static void run_tool(const char *directory, const char *const argv[])
{
	pid_t child = fork();

	if (!child) {
		CHECK(!chdir(directory));
		execvp(argv[0], (char *const *)argv);
		_exit(127);
	}
	CHECK_EQ(wait_for(child), 0);
}

/*
 * Cases run from a copy of the build, since an ordinary user may be unable to reach it. What only
 * one program needs is in a folder PROGRAM.files.
 */
static void make_stage(void)
{
	char *self = text_of("tests/%s", program);
	char *files = text_of("%s.files", self);
	const char *parts[] = {
		self, files, "tests/fixtures", "examples", "plugins", "monitor.elf"
	};

	CHECK(mkdtemp(stage));
	for (size_t i = 0; i < COUNT(parts); i++) {
		if (!access(build_path(parts[i]), F_OK))
			run_tool(build, (const char *[]){ "cp", "-r", "--parents", parts[i], stage,
							  NULL });
	}
	run_tool(build,
		 (const char *[]){ "sh", "-c", "cp -P libjenny* jenny* \"$0\"", stage, NULL });
	run_tool(stage, (const char *[]){ "chmod", "-R", "go=rX", ".", NULL });
	build = stage;
	free(files);
	free(self);
}

static void remove_stage(void)
{
	run_tool(stage, (const char *[]){ "chmod", "-R", "u+rwX", ".", NULL });
	run_tool("/", (const char *[]){ "rm", "-rf", "--one-file-system", stage, NULL });
}

static void enter_directory(const struct run *run)
{
	char *directory = text_of("%s/case-XXXXXX", stage);

	CHECK(mkdtemp(directory) && !chdir(directory));
	free(directory);
	if (run->as_root || geteuid())
		return;
	CHECK(!chown(".", NOBODY, NOBODY));
	CHECK(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
}

/* A shell or make may have left signals ignored or blocked. */
static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		(void)signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void start_case(const struct run *run, int log)
{
	const struct test_case *test = run->test;
	char *self = text_of("%s/tests/%s", build, program);

	CHECK(!setpgid(0, 0));
	CHECK(dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) == STDIN_FILENO);
	CHECK(dup2(log, STDERR_FILENO) == STDERR_FILENO);
	CHECK(!close_range(3, ~0U, 0));
	CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	reset_signals();
	enter_directory(run);
	unsetenv("FILTER");
	if (!run->native && strncmp(program, "test_api", strlen("test_api")) != 0)
		setenv("LD_PRELOAD", build_path("libjenny.so"), 1);
	for (size_t i = 0; i < COUNT(test->env) && test->env[i]; i++)
		putenv((char *)test->env[i]);
	if (test->setup)
		test->setup();
	execl(self, self, "--case", test->name, NULL);
	check_failed(__FILE__, __LINE__, "execl()");
}

static bool ends_in_time(pid_t child, const struct test_case *test)
{
	int seconds = (test->seconds ?: DEFAULT_SECONDS) * (in_vm() ? VM_SLOWDOWN : 1) *
		      (env_is("MECHANISM", "seccomp-ptrace") ? TRACER_SLOWDOWN : 1) *
		      (getenv("JENNY_TEST_LONG") ? LONG_SLOWDOWN : 1);
	struct pollfd end = { .fd = pidfd_open(child, 0), .events = POLLIN };
	bool ended;

	CHECK(end.fd >= 0);
	ended = poll(&end, 1, seconds * 1000) == 1;
	close(end.fd);
	return ended;
}

static const char *describe_end(int end)
{
	return end < 0 ? text_of("signal %d (%s)", -end, strsignal(-end)) :
			 text_of("status %d", end);
}

static int status_of(const struct test_case *test)
{
	return test->flags & NO_EXEC ? GOT_TO_ITS_END : test->status;
}

static void run_case(void **state)
{
	const struct run *run = *state;
	const struct test_case *test = run->test;
	int end, expected = test->signal ? -test->signal : status_of(test);
	int log = memfd_create("stderr", 0);
	char output[16384] = "";
	pid_t child;
	bool ended;

	CHECK(log >= 0 && !fcntl(log, F_SETFL, O_APPEND) && !fflush(NULL));
	child = fork();
	CHECK(child >= 0);
	if (!child)
		start_case(run, log);
	ended = ends_in_time(child, test);
	kill(-child, SIGKILL); /* the group's id is ours until its leader is reaped */
	end = wait_for(child);
	CHECK(pread(log, output, sizeof(output) - 1, 0) >= 0);
	close(log);

	if (ended && end == expected && (!test->message || strstr(output, test->message)))
		return;
	dprintf(STDERR_FILENO, "%s", output);
	if (!ended)
		fail_msg("ran out of time");
	if (end != expected)
		fail_msg("ended with %s, not %s", describe_end(end), describe_end(expected));
	fail_msg("standard error lacks \"%s\"", test->message);
}

static bool is_possible(const struct run *run)
{
	unsigned int flags = run->test->flags;

	if (run->as_root ? geteuid() || (flags & USER_ONLY) : (flags & ROOT_ONLY))
		return false;
	if ((flags & VM_ONLY) && !in_vm())
		return false;
	if (run->native)
		return flags & ALSO_NATIVE;
	if ((flags & KEYS_ONLY) && env_is("MECHANISM", "seccomp-user"))
		return false;
	return !(flags & GUARD) || mechanism_is_secure();
}

static bool is_chosen(const struct run *run, char **args)
{
	bool any_name = false, named = false;

	for (; *args; args++) {
		if (!strcmp(*args, "--native")) {
			if (!run->native)
				return false;
		} else if (!strcmp(*args, "--confined")) {
			if (run->native)
				return false;
		} else if (!strcmp(*args, "--one-user")) {
			if (run->as_root && !(run->test->flags & ROOT_ONLY))
				return false;
		} else if (!strcmp(*args, "--as-root")) {
			if (!run->as_root && !(run->test->flags & USER_ONLY))
				return false;
		} else if (!strncmp(*args, "--third=", strlen("--third="))) {
			if (run->index % 3 != strtoul(strchr(*args, '=') + 1, NULL, 10) &&
			    !(run->test->flags & VM_ONLY))
				return false;
		} else if (!strcmp(*args, "--vm-only")) {
			if (!(run->test->flags & VM_ONLY))
				return false;
		} else {
			any_name = true;
			named |= strstr(run->test->name, *args) != NULL;
		}
	}
	return named || !any_name;
}

static int run_chosen(const struct test_case *cases, size_t count, char **args)
{
	struct CMUnitTest tests[4 * count];
	struct run runs[4 * count];
	size_t chosen = 0;
	int failed;

	for (size_t i = 0; i < 4 * count; i++) {
		struct run *run = &runs[i];

		*run = (struct run){ &cases[i / 4], .as_root = i & 1, .native = !(i & 2),
				     .index = i / 4 };
		if (!is_possible(run) || !is_chosen(run, args))
			continue;
		tests[chosen++] = (struct CMUnitTest){
			.name = text_of("%s (%s%s)", run->test->name,
					run->as_root ? "root" : "user",
					run->native ? ", native" : ""),
			.test_func = run_case,
			.initial_state = run,
		};
	}
	if (!chosen)
		return 0;
	make_stage();
	failed = _cmocka_run_group_tests(program, tests, chosen, NULL, NULL);
	remove_stage();
	return failed != 0;
}

int run_cases(const struct test_case *cases, size_t count, int argc, char **argv)
{
	static char path[PATH_MAX];

	CHECK(count && realpath(argv[0], path));
	program = strrchr(path, '/') + 1;
	build = dirname(dirname(path));
	if (argc != 3 || strcmp(argv[1], "--case") != 0)
		return run_chosen(cases, count, argv + 1);
	/* The loader goes on without a preload that it cannot open. */
	CHECK(!getenv("LD_PRELOAD") || dlopen("libjenny.so.0", RTLD_LAZY | RTLD_NOLOAD));
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(cases[i].name, argv[2])) {
			cases[i].run();
			return cases[i].flags & NO_EXEC ? GOT_TO_ITS_END : 0;
		}
	}
	check_failed(__FILE__, __LINE__, "no such case");
}
