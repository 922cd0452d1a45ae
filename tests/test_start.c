/* The program runs protected from its first constructor on, or does not run. */
#include <dlfcn.h>
#include <sys/prctl.h>

#include "probe.h"

#define OWN_FAILURE 125

static long early_result;

static __attribute__((constructor)) void call_early(void)
{
	early_result = bare_syscall(SYS_mprotect, WINDOW_END - PAGE, PAGE, PROT_NONE);
}

static void constructors_are_confined(void)
{
	CHECK_EQ(early_result, -EPERM);
	check_confined();
}

static void must_not_run(void)
{
	CHECK(!"the program ran");
}

static void runs_as_usual(void)
{
	CHECK_EQ(in_child(abort), -SIGABRT);
	CHECK(!munmap(map_pages(1, READ_WRITE), PAGE));
}

static void hide_keys(void)
{
	refuse_in_seccomp(SYS_pkey_alloc, 0, ENOSPC);
}

static void hide_dispatch(void)
{
	refuse_in_seccomp(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, EINVAL);
}

static void block_and_ignore_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	CHECK(!sigprocmask(SIG_SETMASK, &all, NULL));
	CHECK(signal(SIGSYS, SIG_IGN) != SIG_ERR && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
}

static void inherited_signal_state_is_kept(void)
{
	CHECK(is_blocked(SIGSYS) && is_blocked(SIGSEGV) && is_blocked(SIGINT));
	CHECK(signal(SIGSYS, SIG_DFL) == SIG_IGN && signal(SIGPIPE, SIG_DFL) == SIG_IGN);
}

static void drop_the_preload(void)
{
	CHECK(!unsetenv("LD_PRELOAD"));
}

static void load_the_monitor(void)
{
	CHECK(!setenv("LD_PRELOAD", build_path("libjenny.so"), 1));
	CHECK(dlopen(build_path("libjenny.so"), RTLD_NOW));
}

static void expect_confinement(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	check_confined();
}

static void earlier_handlers_are_taken_over(void)
{
	handle(SIGUSR1, expect_confinement, SA_ONSTACK);
	use_altstack(16 * PAGE, 0);
	load_the_monitor();
	CHECK(!raise(SIGUSR1) && signals_seen[SIGUSR1] == 1);
}

static void *sleep_for_good(void *argument)
{
	pause();
	return argument;
}

static void a_second_thread_stops_the_start(void)
{
	start_thread(sleep_for_good, NULL);
	load_the_monitor();
}

static void a_taken_window_stops_the_start(void)
{
	CHECK_EQ(mmap((void *)WINDOW_HEAP, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0),
		 WINDOW_HEAP);
	load_the_monitor();
}

#define STOPS(title, text) title, must_not_run, .status = OWN_FAILURE, .message = (text)
#define STOPS_LATE(function) CASE(function), .setup = drop_the_preload, .status = OWN_FAILURE

static const struct test_case cases[] = {
	{ CASE(constructors_are_confined), .flags = GUARD },
	{ "base_mpk_can_be_named", constructors_are_confined,
	  .env = { "FILTER=base-mpk", "MECHANISM=dispatch" } },
	{ "auto_is_secure", constructors_are_confined, .env = { "MECHANISM=auto" } },
	{ "empty_values_mean_the_defaults", constructors_are_confined,
	  .env = { "FILTER=", "MECHANISM=" } },
	{ "no_filter_is_a_baseline", runs_as_usual, .env = { "FILTER=none" } },
	{ "no_mechanism_is_a_baseline", runs_as_usual, .env = { "MECHANISM=none" } },
	{ STOPS("an_unknown_filter_is_named", "bogus"), .env = { "FILTER=bogus" } },
	{ STOPS("an_unknown_filter_gets_a_cure", "base-mpk"), .env = { "FILTER=bogus" } },
	{ STOPS("an_unknown_mechanism_is_named", "bogus"), .env = { "MECHANISM=bogus" } },
	{ STOPS("an_unknown_mechanism_gets_a_cure", "dispatch"), .env = { "MECHANISM=bogus" } },
	{ STOPS("a_prefix_is_no_match", "nonesuch"), .env = { "FILTER=nonesuch" } },
	{ STOPS("a_bad_value_stays_text", "\\x1b"), .env = { "FILTER=\033[2J" } },
	{ STOPS("a_host_without_keys_is_refused", "protection keys"),
	  .env = { "MECHANISM=dispatch" }, .setup = hide_keys },
	{ STOPS("a_host_without_dispatch_is_refused", "ispatch"), .env = { "MECHANISM=dispatch" },
	  .setup = hide_dispatch },
	{ CASE(inherited_signal_state_is_kept), .flags = ALSO_NATIVE,
	  .setup = block_and_ignore_signals },
	{ CASE(earlier_handlers_are_taken_over), .flags = GUARD, .setup = drop_the_preload },
	{ STOPS_LATE(a_second_thread_stops_the_start), .flags = GUARD, .message = "thread" },
	{ STOPS_LATE(a_taken_window_stops_the_start), .flags = GUARD, .message = "address" },
};

TEST_MAIN(cases)
