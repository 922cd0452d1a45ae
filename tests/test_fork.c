/* Children of fork and vfork are confined, and leave their parent as it was. */
#include <poll.h>
#include <sched.h>

#include "probe.h"

#define STACK_PAGES 16

static atomic_bool finished;
static volatile int shared;

/* As posix_spawn() does it: shared memory, and a stack of the child's own. */
static int in_vfork_child(int (*function)(void *))
{
	char *stack = map_pages(STACK_PAGES, READ_WRITE);
	int end = wait_for(clone(function, stack + STACK_PAGES * PAGE,
				 CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));

	CHECK(!munmap(stack, STACK_PAGES * PAGE));
	return end;
}

static int expect_confinement(void *argument)
{
	check_confined();
	return argument != NULL;
}

static void fork_again(void)
{
	check_confined();
	CHECK_EQ(in_child(check_confined), 0);
}

static void children_are_confined(void)
{
	long child = syscall(SYS_fork);

	if (!child)
		_exit(expect_confinement(NULL));
	CHECK_EQ(wait_for((pid_t)child), 0);
	CHECK_EQ(in_child(fork_again), 0);
	CHECK_EQ(in_vfork_child(expect_confinement), 0);
	check_confined();
}

static void expect_inheritance(void)
{
	sigset_t pending;
	stack_t stack;

	CHECK(is_blocked(SIGUSR2) && is_blocked(SIGSYS));
	CHECK(!sigpending(&pending) && !sigismember(&pending, SIGUSR2) &&
	      !sigismember(&pending, SIGSYS));
	CHECK(!sigaltstack(NULL, &stack) && stack.ss_size == STACK_PAGES * PAGE);
	CHECK(!raise(SIGUSR1) && signals_seen[SIGUSR1] == 1);
}

static void a_child_inherits_handlers_but_no_pending_signals(void)
{
	handle(SIGUSR1, count_signal, SA_ONSTACK);
	use_altstack(STACK_PAGES * PAGE, 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	mask_signal(SIG_BLOCK, SIGSYS);
	CHECK(!raise(SIGUSR2) && !raise(SIGSYS));
	CHECK_EQ(in_child(expect_inheritance), 0);
	CHECK_EQ(signals_seen[SIGUSR1], 0);
}

static void fork_here(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	shared = fork();
}

static void a_handler_may_fork(void)
{
	handle(SIGUSR1, fork_here, 0);
	CHECK(!raise(SIGUSR1) && !is_blocked(SIGUSR1));
	if (!shared)
		_exit(7);
	CHECK_EQ(wait_for(shared), 7);
}

static void *use_the_monitors_locks(void *argument)
{
	CHECK(!munmap(map_pages(1, PROT_READ | PROT_EXEC), PAGE));
	handle(SIGUSR1, count_signal, 0);
	CHECK(!close(open("/dev/null", O_RDONLY)) && !raise(SIGUSR1));
	return argument;
}

static void use_them_from_two_threads(void)
{
	pthread_t thread = start_thread(use_the_monitors_locks, NULL);

	use_the_monitors_locks(NULL);
	join_thread(thread);
}

static void *make_load(void *argument)
{
	while (!finished)
		use_them_from_two_threads();
	return argument;
}

static void *fork_often(void *argument)
{
	for (int i = 0; i < 100; i++)
		CHECK_EQ(in_child(use_them_from_two_threads), 0);
	return argument;
}

static void threads_can_fork_under_load(void)
{
	pthread_t load = start_thread(make_load, NULL), forker = start_thread(fork_often, NULL);

	fork_often(NULL);
	join_thread(forker);
	finished = true;
	join_thread(load);
}

static void vfork_shares_memory_and_the_stack(void)
{
	for (volatile int round = 1; round < 100; round++) {
		/* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
		pid_t child = vfork();

		if (!child) {
			shared = round;
			_exit(7);
		}
		/* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
		CHECK_EQ(shared, round);
		CHECK_EQ(wait_for(child), 7);
	}
}

static int change_everything(void *argument)
{
	CHECK(!raise(SIGUSR1));
	CHECK(signal(SIGUSR1, SIG_DFL) != SIG_ERR && signal(SIGSYS, SIG_DFL) != SIG_ERR);
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK(!close_range(0, ~0U, 0));
	return argument != NULL;
}

static void a_vfork_child_has_its_own_handlers_and_descriptors(void)
{
	handle(SIGUSR1, count_signal, 0);
	handle(SIGSYS, count_signal, 0);
	CHECK_EQ(in_vfork_child(change_everything), 0);
	CHECK(!raise(SIGUSR1) && !raise(SIGSYS));
	CHECK(signals_seen[SIGUSR1] == 2 && signals_seen[SIGSYS] == 1);
	CHECK(fcntl(STDIN_FILENO, F_GETFD) >= 0);
}

static int kill_self(void *argument)
{
	(void)argument;
	return kill(getpid(), SIGKILL);
}

static int crash(void *argument)
{
	(void)argument;
	__builtin_trap();
}

static void a_vfork_child_may_die(void)
{
	long data = 0;

	for (int i = 0; i < 300; i++) {
		if (i == 100)
			data = status_field("VmData:");
		CHECK_EQ(in_vfork_child(kill_self), -SIGKILL);
		CHECK_EQ(in_vfork_child(crash), -SIGILL);
	}
	CHECK(status_field("VmData:") - data < 4096);
}

static void clone_can_return_a_pidfd(void)
{
	struct pollfd end = { .fd = -1, .events = POLLIN };
	long child = syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, NULL, &end.fd, NULL, 0);

	if (!child)
		_exit(7);
	CHECK(end.fd >= 0 && poll(&end, 1, -1) == 1 && end.revents & POLLIN);
	CHECK_EQ(wait_for((pid_t)child), 7);
}

static int map_for_ever(void *tid)
{
	const size_t size = 16 << 20;
	char *pages = map_pages(size / PAGE, READ_WRITE);

	for (;;) {
		CHECK(mmap(pages, size, READ_WRITE, ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) ==
		      pages);
		*(atomic_int *)tid = getpid();
	}
}

/* The parent would wait for that lock for ever, or find half of a change. */
static void a_vfork_child_that_dies_with_a_lock_ends_its_parent(void)
{
	atomic_int *victim = (atomic_int *)map_shared_page();
	char *stack = map_pages(16, READ_WRITE) + 16 * PAGE;

	for (int i = 0; i < 100; i++) {
		pid_t killer;

		*victim = 0;
		killer = fork();
		if (!killer) {
			do
				usleep(2000);
			while (!*victim);
			_exit(kill(*victim, SIGKILL));
		}
		CHECK_EQ(wait_for(clone(map_for_ever, stack, CLONE_VM | CLONE_VFORK | SIGCHLD,
					victim)),
			 -SIGKILL);
		CHECK_EQ(wait_for(killer), 0);
	}
}

static const struct test_case cases[] = {
	{ CASE(a_vfork_child_that_dies_with_a_lock_ends_its_parent), .flags = GUARD, .status = 125,
	  .message = "killed inside the monitor" },
	{ CASE(children_are_confined), .flags = GUARD },
	{ CASE(a_child_inherits_handlers_but_no_pending_signals), .flags = ALSO_NATIVE },
	{ CASE(a_handler_may_fork), .flags = ALSO_NATIVE },
	{ CASE(threads_can_fork_under_load), .flags = ALSO_NATIVE },
	{ CASE(vfork_shares_memory_and_the_stack), .flags = ALSO_NATIVE },
	{ CASE(a_vfork_child_has_its_own_handlers_and_descriptors), .flags = ALSO_NATIVE },
	{ CASE(a_vfork_child_may_die), .flags = ALSO_NATIVE },
	{ CASE(clone_can_return_a_pidfd), .flags = ALSO_NATIVE },
};

TEST_MAIN(cases)
