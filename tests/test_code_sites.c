/* Hot syscall sites jump straight to the gate, and behave as before. */
#include <execinfo.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#include "code_test.h"

#define HOT 50
#define JUMP 0xe9
#define DISPATCH .env = { "MECHANISM=dispatch" }

static function any_syscall;
static const unsigned char *site;
static int ends[2];

static void heat_any_syscall(void)
{
	any_syscall = fixture("any_syscall");
	site = memmem(any_syscall, 64, "\x0f\x05", 2);
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(any_syscall(0, 0, SYS_getpid), getpid());
	CHECK_EQ(*site, JUMP);
	CHECK_EQ(pipe(ends), 0);
}

static void a_numbered_site_is_patched(void)
{
	const unsigned char *code = fixture("numbered_getppid");

	for (int i = 0; i < HOT; i++)
		CHECK_EQ(call(code, 0), getppid());
	CHECK_EQ(*code, JUMP);
}

static void a_jump_to_a_covered_instruction_works(void)
{
	heat_any_syscall();
	CHECK_EQ(any_syscall(0, 0, -1), -1);
}

static void a_patched_site_is_still_filtered(void)
{
	heat_any_syscall();
	CHECK_EQ(any_syscall(0, 0, SYS_io_uring_setup), -ENOSYS);
}

static void the_sites_of_libc_are_patched(void)
{
	void *const functions[] = { getppid, syscall, read };
	unsigned char before[COUNT(functions)][128];

	for (size_t i = 0; i < COUNT(functions); i++)
		memcpy(before[i], functions[i], sizeof(before[i]));
	for (int i = 0; i < HOT; i++) {
		CHECK_EQ(syscall(SYS_getppid), getppid());
		CHECK_ERRNO(read(-1, ends, 1), EBADF);
	}
	for (size_t i = 0; i < COUNT(functions); i++)
		CHECK(memcmp(before[i], functions[i], sizeof(before[i])) != 0);
}

static void fill_pipe(int signal, siginfo_t *info, void *context)
{
	const unsigned char *rip = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	(void)signal, (void)info;
	if (rip == site || rip == site + 2)
		CHECK_EQ(write(ends[1], "x", 1), 1);
}

static long read_until_signal(int flags)
{
	const struct itimerval often = { { 0, 10000 }, { 0, 10000 } };
	char byte;

	heat_any_syscall();
	catch_signal(SIGALRM, fill_pipe, flags);
	CHECK_EQ(setitimer(ITIMER_REAL, &often, NULL), 0);
	return any_syscall(ends[0], (long)&byte, SYS_read);
}

static void a_patched_call_restarts(void)
{
	CHECK_EQ(read_until_signal(SA_RESTART), 1);
}

static void a_patched_call_is_interrupted(void)
{
	CHECK_EQ(read_until_signal(0), -EINTR);
}

static void *read_byte(void *byte)
{
	return (void *)any_syscall(ends[0], (long)byte, SYS_read);
}

static void a_blocked_thread_outlives_the_patch(void)
{
	pthread_t thread;
	void *result;
	char byte;

	heat_any_syscall();
	CHECK_EQ(pthread_create(&thread, NULL, read_byte, &byte), 0);
	usleep(20000);
	CHECK_EQ(mprotect(any_syscall, PAGE, RW), 0);
	CHECK(*site != JUMP);
	a_numbered_site_is_patched();
	CHECK_EQ(mprotect(any_syscall, PAGE, RX), 0);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	CHECK_EQ(pthread_join(thread, &result), 0);
	CHECK_EQ(result, 1);
}

static void *read_for_ever(void *byte)
{
	while (read(ends[0], byte, 1) == 1)
		;
	return NULL;
}

static void a_thread_is_cancelled_at_a_patched_site(void)
{
	static char bytes[HOT];
	pthread_t thread;
	void *result;

	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(write(ends[1], bytes, HOT), HOT);
	CHECK_EQ(pthread_create(&thread, NULL, read_for_ever, bytes), 0);
	usleep(20000);
	CHECK_EQ(pthread_cancel(thread), 0);
	CHECK_EQ(pthread_join(thread, &result), 0);
	CHECK(result == PTHREAD_CANCELED);
}

static int depth;

static void measure_depth(int signal, siginfo_t *info, void *context)
{
	void *frames[32];

	(void)signal, (void)info, (void)context;
	depth = backtrace(frames, COUNT(frames));
}

static void handlers_unwind_through_patched_sites(void)
{
	int first = 0;

	catch_signal(SIGUSR1, measure_depth, 0);
	for (int i = 0; i < HOT; i++) {
		CHECK_EQ(syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1), 0);
		first = first ?: depth;
		CHECK_EQ(depth, first);
	}
	CHECK(first > 4);
}

static void *call_often(void *pid)
{
	for (int i = 0; i < 200; i++)
		CHECK_EQ(any_syscall(0, 0, SYS_getpid), pid);
	return NULL;
}

/* Each mprotect() takes the patch away again. */
static void patching_is_safe_for_running_threads(void)
{
	pthread_t threads[3];

	any_syscall = fixture("any_syscall");
	for (int round = 0; round < 30; round++) {
		for (size_t i = 0; i < COUNT(threads); i++)
			CHECK_EQ(pthread_create(&threads[i], NULL, call_often,
						(void *)(long)getpid()),
				 0);
		CHECK_EQ(mprotect(any_syscall, PAGE, RX), 0);
		for (size_t i = 0; i < COUNT(threads); i++)
			CHECK_EQ(pthread_join(threads[i], NULL), 0);
	}
}

static void a_stub_cannot_be_changed(void)
{
	char *stub;
	int distance;

	heat_any_syscall();
	memcpy(&distance, site + 1, sizeof(distance));
	stub = (char *)((unsigned long)(site + 5 + distance) & -PAGE);
	CHECK(is_executable(stub));
	CHECK_ERRNO(mprotect(stub, PAGE, RW), EPERM);
	CHECK_ERRNO(munmap(stub, PAGE), EPERM);
}

static void sites_are_patched_without_the_base_rules(void)
{
	heat_any_syscall();
	CHECK_EQ(mprotect(any_syscall, PAGE, RX), 0);
	CHECK_EQ(any_syscall(0, 0, SYS_getpid), getpid());
}

static const struct test_case cases[] = {
	{ CASE(a_numbered_site_is_patched), DISPATCH },
	{ CASE(a_jump_to_a_covered_instruction_works), DISPATCH },
	{ CASE(a_patched_site_is_still_filtered), DISPATCH },
	{ CASE(the_sites_of_libc_are_patched), DISPATCH },
	{ CASE(a_patched_call_restarts), DISPATCH },
	{ CASE(a_patched_call_is_interrupted), DISPATCH },
	{ CASE(a_blocked_thread_outlives_the_patch), DISPATCH },
	{ CASE(a_thread_is_cancelled_at_a_patched_site), .flags = ALSO_NATIVE },
	{ CASE(handlers_unwind_through_patched_sites), .flags = ALSO_NATIVE },
	{ CASE(patching_is_safe_for_running_threads), .flags = ALSO_NATIVE },
	{ CASE(a_stub_cannot_be_changed), DISPATCH },
	{ CASE(sites_are_patched_without_the_base_rules),
	  .env = { "MECHANISM=dispatch", "FILTER=none" } },
};
TEST_MAIN(cases)
