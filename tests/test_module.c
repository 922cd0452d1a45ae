/* The kernel module, in a guest that has loaded it from the file that JENNY_TEST_MODULE names. */
#include <sys/ioctl.h>
#include <sys/klog.h>

#include "mechanism_test.h"
#include "pku-user-delegate.h"
#include "script.h"

#define MECHANISM PKU_DELEGATE_NAME
#define DELEGATED .env = { "MECHANISM=" MECHANISM }
#define KLOG_READ_ALL 3
#define KLOG_CLEAR 5

/* A monitor of two instructions: it answers each call with what it was given. */
extern const char echo_entry[];
__asm__(".pushsection .text\necho_entry: btr $63, %rax; jmp *%rcx\n.popsection");

static struct {
	volatile char selector;
	unsigned char *table;
} state;

static volatile char *absent_selector;

static const struct pku_delegate_config good = {
	.size = sizeof(good),
	.entry = (__u64)echo_entry,
	.step_entry = (__u64)echo_entry,
	.pointer_offset = sizeof(void *),
	.table_size = SYSCALL_COUNT,
};

static int open_device(void)
{
	int fd = open(PKU_DELEGATE_DEVICE, O_RDONLY | O_CLOEXEC);

	CHECK(fd >= 0);
	return fd;
}

static __u64 configure(int fd)
{
	struct pku_delegate_request request = { .config = good };

	CHECK(!ioctl(fd, PKU_DELEGATE_CONFIGURE, &request));
	return request.token;
}

static void arm(__u64 token)
{
	CHECK(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, token, 1, &state.selector));
}

static long blocked_call(long nr)
{
	long result;

	state.selector = SYSCALL_DISPATCH_FILTER_BLOCK;
	result = bare_syscall(nr, 0, 0, 0);
	state.selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	return result;
}

static void the_table_decides(void)
{
	static unsigned char table[SYSCALL_COUNT + 1] = { [SYS_getpid] = 1, [SYSCALL_COUNT] = 1 };
	const long high = 1L << 40;

	arm(configure(open_device()));
	state.table = table;
	CHECK_EQ(blocked_call(SYS_getpid), getpid());
	CHECK_EQ(blocked_call(SYS_getpid | high), getpid());
	CHECK_EQ(blocked_call(SYS_sched_yield | high), SYS_sched_yield | high);
	CHECK_EQ(blocked_call(SYSCALL_COUNT), SYSCALL_COUNT);
	table[SYS_getpid] = 0;
	CHECK_EQ(blocked_call(SYS_getpid), SYS_getpid);
	/* A table that cannot be read lets nothing run. */
	state.table = (void *)0xffffffff81000000;
	CHECK_EQ(blocked_call(SYS_sched_yield), SYS_sched_yield);
}

static void a_stale_token_fails_closed(void)
{
	int fd = open_device();

	arm(configure(fd));
	CHECK(!close(fd));
	configure(open_device());
	blocked_call(SYS_sched_yield);
}

static void expect_undecided(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	*absent_selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	_exit(registers_of(context)[REG_ERR] == (greg_t)PKU_DELEGATE_UNDECIDED ? 0 : 1);
}

/* The hook cannot wait for a page. */
static void an_absent_selector_is_left_to_the_kernel(void)
{
	int file = memfd_create("selector", 0);

	CHECK(write(file, &(char){ SYSCALL_DISPATCH_FILTER_BLOCK }, 1) == 1);
	absent_selector = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, file, 0);
	handle(SIGSYS, expect_undecided, 0);
	CHECK(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, configure(open_device()), 1,
		     absent_selector));
	bare_syscall(SYS_exit_group, 1, 0, 0);
}

static void bad_requests_change_nothing(void)
{
	struct pku_delegate_request bad[10], *fixed = (void *)map_pages(1, READ_WRITE);
	int fd = open_device();

	for (size_t i = 0; i < COUNT(bad); i++)
		bad[i] = (struct pku_delegate_request){ .config = good };
	bad[0].config.size--;
	bad[1].config.flags = 1;
	bad[2].config.reserved = 1;
	bad[3].config.entry = 0;
	bad[4].config.entry = 1UL << 63;
	bad[5].config.step_entry = -1UL;
	bad[6].config.pointer_offset = 4;
	bad[7].config.pointer_offset = 2 * PKU_DELEGATE_REACH;
	bad[8].config.table_offset = PKU_DELEGATE_REACH + 1;
	bad[9].config.table_size = -1U;
	for (size_t i = 0; i < COUNT(bad); i++) {
		CHECK_ERRNO(ioctl(fd, PKU_DELEGATE_CONFIGURE, &bad[i]), EINVAL);
		CHECK_EQ(bad[i].token, 0);
	}
	fixed->config = good;
	CHECK(!mprotect(fixed, PAGE, PROT_READ));
	CHECK_ERRNO(ioctl(fd, PKU_DELEGATE_CONFIGURE, fixed), EFAULT);
	CHECK_ERRNO(ioctl(fd, PKU_DELEGATE_CONFIGURE, NULL), EFAULT);
	CHECK_ERRNO(ioctl(fd, PKU_DELEGATE_CONFIGURE + 1, fixed), ENOTTY);
	CHECK_ERRNO(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0), EINVAL);
	CHECK_ERRNO(mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE, fd, 0), EINVAL);

	arm(configure(fd));
	bad[0].config = good;
	bad[0].config.entry = PAGE;
	CHECK_ERRNO(ioctl(fd, PKU_DELEGATE_CONFIGURE, &bad[0]), EBUSY);
	CHECK_EQ(blocked_call(SYS_sched_yield), SYS_sched_yield);
}

static void is_delegated(void)
{
	CHECK(is_mapped(PKU_DELEGATE_DEVICE));
	check_only_filtered_calls_enter();
}

static void *is_delegated_too(void *argument)
{
	is_delegated();
	return argument;
}

static void threads_and_forks_are_delegated(void)
{
	join_thread(start_thread(is_delegated_too, NULL));
	CHECK_EQ(in_child(is_delegated), 0);
}

static void domains_cannot_reach_the_device(void)
{
	CHECK_ERRNO(open(PKU_DELEGATE_DEVICE, O_RDONLY), EACCES);
}

static int count_sigsys(const char *mechanism)
{
	pid_t child = fork();
	int status, count = 0;

	if (!child) {
		CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		run_under(mechanism, ": </dev/null");
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		long signal = WSTOPSIG(status);

		count += signal == SIGSYS;
		CHECK(!ptrace(PTRACE_CONT, child, NULL, signal == SIGTRAP ? 0 : signal));
	}
	CHECK_EQ(status, 0);
	return count;
}

static void filtered_calls_raise_no_signal(void)
{
	CHECK(count_sigsys("dispatch") > 0);
	CHECK_EQ(count_sigsys(MECHANISM), 0);
}

static long unload(void)
{
	return syscall(SYS_delete_module, "pku_user_delegate", O_NONBLOCK);
}

static void unload_when_free(void)
{
	while (unload())
		CHECK(errno == EWOULDBLOCK && !usleep(1000));
}

static void load(void)
{
	int fd = open(getenv("JENNY_TEST_MODULE") ?: "", O_RDONLY);

	CHECK(fd >= 0 && !syscall(SYS_finit_module, fd, "", 0) && !close(fd));
}

static void run_true(void)
{
	run_under(MECHANISM, "true");
}

static void unloading_waits_for_the_last_user(void)
{
	int input;
	pid_t child = start_waiting(MECHANISM, &input);

	CHECK_ERRNO(unload(), EWOULDBLOCK);
	CHECK(!close(input) && !wait_for(child));
	unload_when_free();
	CHECK_EQ(in_child(run_true), OWN_FAILURE);
	load();
}

/* Calls through the hook, with a token that keeps nothing loaded. */
static void run_unpinned(void)
{
	int fd = open_device();

	arm(configure(fd));
	CHECK(!close(fd));
	for (;;)
		usleep(500);
}

static pid_t start_busy(int round)
{
	pid_t child = fork();

	if (!child) {
		setpgid(0, 0);
		if (round & 1)
			become_user();
		run_under("auto", "while :; do (:); done");
	}
	CHECK(child > 0);
	setpgid(child, child);
	return child;
}

static void reloading_under_load_leaves_the_log_clean(void)
{
	static char log[1 << 20];
	atomic_int unpinned = fork();

	if (!unpinned)
		run_unpinned();
	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1) && klogctl(KLOG_CLEAR, NULL, 0) >= 0);
	wait_until_asleep(&unpinned);
	for (int round = 0; round < 40; round++) {
		pid_t busy = start_busy(round);
		bool unloaded;

		/* The moments range from before its start to well into its forks. */
		usleep(round * 5000);
		unloaded = !unload();
		CHECK(!kill(-busy, SIGKILL));
		if (!unloaded)
			unload_when_free();
		load();
		while (waitpid(-busy, NULL, 0) > 0)
			;
	}
	CHECK(!kill(unpinned, SIGKILL) && wait_for(unpinned) == -SIGKILL);
	CHECK(klogctl(KLOG_READ_ALL, log, sizeof(log) - 1) >= 0);
	/* Each line starts with its level, and 4 is a warning. One only says that QEMU is slow. */
	for (char *line = strtok(log, "\n"); line; line = strtok(NULL, "\n"))
		if (line[1] <= '4' && line[2] == '>' && !strstr(line, "hrtimer: interrupt took"))
			check_failed(__FILE__, __LINE__, line);
	CHECK_EQ(in_child(run_true), 0);
}

#define AS_ROOT .flags = (VM_ONLY | ROOT_ONLY)

static const struct test_case cases[] = {
	{ CASE(the_table_decides), UNCONFINED, .flags = VM_ONLY },
	{ CASE(a_stale_token_fails_closed), UNCONFINED, .flags = VM_ONLY, .signal = SIGSYS },
	{ CASE(an_absent_selector_is_left_to_the_kernel), UNCONFINED, .flags = VM_ONLY },
	{ CASE(bad_requests_change_nothing), UNCONFINED, .flags = VM_ONLY },
	{ "only_filtered_calls_enter_the_monitor", is_delegated, DELEGATED, .flags = VM_ONLY },
	{ "sysmodule", is_delegated, .env = { "MECHANISM=sysmodule" }, .flags = VM_ONLY },
	{ "auto_takes_the_module", is_delegated, .env = { "MECHANISM=auto" }, .flags = VM_ONLY },
	{ "hot_filtered_sites_are_patched", check_hot_filtered_site_is_patched, DELEGATED,
	  .flags = VM_ONLY },
	{ CASE(threads_and_forks_are_delegated), DELEGATED, .flags = VM_ONLY },
	{ SCRIPT(exec_keeps_the_module, "$RUN env $BUILD/tests/test_module --case sysmodule"),
	  .flags = VM_ONLY },
	{ CASE(domains_cannot_reach_the_device), DELEGATED, .flags = VM_ONLY },
	{ CASE(filtered_calls_raise_no_signal), UNCONFINED, .flags = VM_ONLY },
	{ CASE(unloading_waits_for_the_last_user), UNCONFINED, AS_ROOT, .message = "not loaded" },
	{ CASE(reloading_under_load_leaves_the_log_clean), UNCONFINED, AS_ROOT, .seconds = 40 },
};

TEST_MAIN(cases)
