/* Choosing a mechanism, and what holds under each. */
#include <sys/utsname.h>

#include "mechanism_test.h"
#include "script.h"

static atomic_int stage;

static void is_confined(void)
{
	check_confined();
}

static void is_traced(void)
{
	CHECK(status_field("TracerPid:"));
	check_confined();
}

static void is_not_traced(void)
{
	CHECK(!status_field("TracerPid:"));
	check_confined();
}

static void must_not_run(void)
{
	CHECK(!"the program ran");
}

static void hide_dispatch(void)
{
	refuse_in_seccomp(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, EINVAL);
}

static void hide_ptrace(void)
{
	refuse_in_seccomp(SYS_ptrace, PTRACE_SEIZE, EPERM);
}

static void hide_both(void)
{
	hide_dispatch();
	hide_ptrace();
}

static void *call_into_code(void *page)
{
	for (int i = 0; i < HOT; i++)
		CHECK(!uname(page));
	for (stage = 1; stage != 2;)
		sched_yield();
	CHECK(!uname(page));
	return NULL;
}

/* Once code is writable, the monitor must see each call that writes, or that call would fail. */
static void a_later_filter_reaches_a_running_thread(void)
{
	char *page = map_pages(1, READ_WRITE), *code = page + PAGE - 1;
	pthread_t thread = start_thread(call_into_code, page);

	while (stage != 1)
		sched_yield();
	CHECK(!mprotect(page, PAGE, READ_WRITE | PROT_EXEC));
	*code = (char)0xc3;
	((void (*)(void))code)();
	stage = 2;
	join_thread(thread);
}

static void *refuse_through_libc(void *argument)
{
	for (int i = 0; i < HOT; i++) {
		CHECK_ERRNO(mprotect((void *)(WINDOW_END - PAGE), PAGE, PROT_NONE), EPERM);
		CHECK_ERRNO(syscall(SYS_mprotect, WINDOW_END - PAGE, PAGE, PROT_NONE), EPERM);
	}
	return argument;
}

static void refuse_in_a_thread(void)
{
	join_thread(start_thread(refuse_through_libc, NULL));
}

static void libc_calls_are_filtered_from_the_first_on(void)
{
	CHECK_EQ(in_child(refuse_in_a_thread), 0);
	refuse_through_libc(NULL);
}

static void libseccomp_is_never_loaded(void)
{
	CHECK(!is_mapped("libseccomp"));
	CHECK(is_mapped("libjenny"));
}

#define SPELLS(title, name, function) title, function, .env = { "MECHANISM=" name }
#define FILTERS_LIBC libc_calls_are_filtered_from_the_first_on

static const struct test_case cases[] = {
	{ CASE(a_later_filter_reaches_a_running_thread), .flags = ALSO_NATIVE },
	{ CASE(libc_calls_are_filtered_from_the_first_on) },
	{ CASE(libseccomp_is_never_loaded) },
	{ SPELLS("seccomp_ptrace", "seccomp_ptrace", is_traced) },
	{ SPELLS("ptrace_seccomp", "ptrace_seccomp", is_traced) },
	{ SPELLS("ptrace_delegate", "ptrace-delegate", is_traced) },
	{ SPELLS("libc_indirect", "libc_indirect", FILTERS_LIBC), .message = "not secure" },
	{ SPELLS("indirect", "indirect", FILTERS_LIBC), .message = "not secure" },
	{ SPELLS("auto_needs_no_tracer", "auto", is_not_traced) },
	{ SPELLS("auto_falls_back_on_the_tracer", "auto", is_traced), .setup = hide_dispatch },
	{ SPELLS("auto_does_without_ptrace", "auto", is_confined), .setup = hide_ptrace },
	{ SPELLS("auto_takes_nothing_insecure", "auto", must_not_run), .setup = hide_both,
	  .status = OWN_FAILURE, .message = "Syscall User Dispatch" },
	{ SPELLS("a_named_tracer_has_no_fallback", "seccomp-ptrace", must_not_run),
	  .setup = hide_ptrace, .status = OWN_FAILURE, .message = "a tracer cannot attach" },
	{ SPELLS("a_prefix_names_nothing", "seccomp", must_not_run), .status = OWN_FAILURE,
	  .message = "is not known" },
	{ SCRIPT(a_nested_run_leaves_an_insecure_mechanism,
		 "MECHANISM=indirect $PRELOAD $RUN env -u MECHANISM "
		 "$BUILD/tests/test_mechanisms --case a_hidden_call_is_filtered") },
	{ "a_hidden_call_is_filtered", check_hidden_call_is_filtered, .flags = GUARD },
};

TEST_MAIN(cases)
