/* What a program can do under a plugin, and to it. */
#include <spawn.h>
#include <sys/prctl.h>

#include "api.h"
#include "fixtures/libplugin.h"
#include "supervisor/protocol.h"

#define THREADS 2

static long ask(long question)
{
	return syscall(SYS_getsid, question);
}

/* Without keys the plugin lives in the supervisor, where addresses and numbers are its own. */
static bool shares_the_process(void)
{
	return prctl(SUPERVISOR_OPTION, SUPERVISOR_PROBE);
}

static int start_with(const char *plugin)
{
	return jenny_init(&(struct jenny_config){ sizeof(struct jenny_config), plugin, NULL });
}

static void start(void)
{
	CHECK_EQ(start_with(build_path("tests/fixtures/libplugin.so")), 0);
	CHECK_EQ(ask(PLAIN), ANSWER);
}

static void its_memory_is_out_of_reach(void)
{
	long *secret;

	start();
	secret = (long *)ask(SHOW_MEMORY);
	if (shares_the_process())
		CHECK_ERRNO(munmap((void *)((long)secret & -PAGE), PAGE), EPERM);
	CHECK_ERRNO(getcwd((char *)secret, PAGE) ? 0 : -1, EFAULT);
	peek(secret);
}

static void its_descriptors_are_out_of_reach(void)
{
	char path[40];
	int fd;

	start();
	fd = (int)ask(SHOW_DESCRIPTOR);
	CHECK_ERRNO(write(fd, "x", 1), EBADF);
	CHECK_ERRNO(close(fd), EBADF);
	if (shares_the_process())
		CHECK_EQ(dup2(STDERR_FILENO, fd), -1);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	CHECK_EQ(open(path, O_WRONLY), -1);
}

static void it_cannot_be_removed(void)
{
	start();
	CHECK_REFUSED(jenny_domain_free(1), EPERM, "ancestor");
	CHECK_REFUSED(jenny_sysfilter_domain(JENNY_ROOT, SYS_getppid, SYSCALL_ALLOWED), EPERM,
		      "parent");
	CHECK_REFUSED(jenny_dcall_create(1, peek, "l(p)"), EPERM, "descendant");
	CHECK_REFUSED(start_with("other.so"), EEXIST, "another plugin");
	CHECK_REFUSED(jenny_policy_bind(checked(jenny_policy_parse("")), JENNY_ROOT), EPERM,
		      "plugin");
	CHECK_EQ(call_from(new_domain(0), SYS_getppid, PLAIN, 0, 0), ANSWER);
}

static void it_cannot_be_replaced(void)
{
	start();
	CHECK_EQ(start_with(build_path("plugins/trace.so")), -1);
	CHECK(strstr(jenny_error(), "plugin"));
	CHECK_EQ(ask(PLAIN), ANSWER);
}

static void it_binds_sandboxed_libraries(void)
{
	struct jenny_lib_options options = { .size = sizeof(options) };
	jenny_lib *lib;

	start();
	if (!shares_the_process())
		options.policy = checked(jenny_policy_parse(""));
	lib = checked(jenny_dlopen(build_path("tests/fixtures/libguest.so"), &options));
	if (shares_the_process())
		CHECK(!jenny_sysfilter_domain(jenny_lib_domain(lib), SYS_getppid, SYSCALL_ALLOWED));
	CHECK_EQ(((long (*)(long, long))checked(jenny_dlsym(lib, "try_syscall", "l(ll)")))(
			 SYS_getppid, PLAIN),
		 ANSWER);
}

static void its_crash_ends_the_program(void)
{
	start();
	ask(CRASH);
}

static void *keep_asking(void *stop)
{
	while (!*(volatile bool *)stop)
		CHECK_EQ(ask(PLAIN), ANSWER);
	return NULL;
}

static void *ask_once(void *unused)
{
	CHECK_EQ(ask(PLAIN), ANSWER);
	return unused;
}

static void ask_from_two_threads(void)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, ask_once, NULL), 0);
	ask_once(NULL);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void a_fork_finds_its_libc_unlocked(void)
{
	pthread_t threads[THREADS];
	bool stop = false;

	start();
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, keep_asking, &stop), 0);
	for (int i = 0; i < (getenv("JENNY_TEST_LONG") ? 1000 : 12); i++)
		CHECK_EQ(in_child(ask_from_two_threads), 0);
	*(volatile bool *)&stop = true;
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

static void it_follows_vfork_and_exec(void)
{
	char *argv[] = { "sh", "-c", "test $PPID = 424242424", NULL };
	pid_t child;

	start();
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(posix_spawn(&child, "/bin/sh", NULL, NULL, argv, NULL), 0);
		CHECK_EQ(wait_for(child), 0);
		CHECK_EQ(ask(PLAIN), ANSWER);
	}
}

static void *keep_reopening(void *unused)
{
	for (;;)
		ask(REOPEN);
	return unused;
}

static void exec_meanwhile(void)
{
	pthread_t thread;

	CHECK_EQ(dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), 9), 9);
	CHECK_EQ(pthread_create(&thread, NULL, keep_reopening, NULL), 0);
	usleep(5000);
	execl("/bin/sh", "sh", "-c",
	      "for n in 3 4 5 6 7 8; do test /dev/fd/$n -ef /dev/full && exit 1; done; echo >&9",
	      NULL);
	CHECK(false);
}

static void exec_inherits_nothing_that_it_is_opening(void)
{
	start();
	for (int i = 0; i < 4; i++)
		CHECK_EQ(in_child(exec_meanwhile), 0);
}

static const struct test_case cases[] = {
	{ CASE(its_memory_is_out_of_reach), .flags = GUARD, .signal = SIGSEGV },
	{ CASE(its_descriptors_are_out_of_reach), .flags = GUARD },
	{ CASE(it_cannot_be_removed), .flags = KEYS_ONLY | GUARD },
	{ CASE(it_cannot_be_replaced), .flags = GUARD },
	{ CASE(it_binds_sandboxed_libraries) },
	{ CASE(its_crash_ends_the_program), .status = 125, .message = "plugin has crashed" },
	{ CASE(a_fork_finds_its_libc_unlocked), .seconds = 100 },
	{ CASE(it_follows_vfork_and_exec) },
	{ CASE(exec_inherits_nothing_that_it_is_opening), .flags = GUARD },
};

TEST_MAIN(cases)
