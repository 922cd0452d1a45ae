/* Threads start confined, and start, end and get cancelled as they do on the bare kernel. */
#include <linux/futex.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/rseq.h>

#include "probe.h"

#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
#define STACK_SIZE (16 * PAGE)
#define MANY 1000

static pthread_barrier_t barrier;
static pthread_mutex_t *robust;
static atomic_int sleeper, cleanups;
static int ends[2];

static char *new_stack(void)
{
	return map_pages(STACK_SIZE / PAGE, READ_WRITE) + STACK_SIZE;
}

static void *expect_confinement(void *parent_state)
{
	check_confined();
	CHECK(thread_state() != parent_state);
	CHECK_EQ(write_fault(parent_state), SEGV_PKUERR);
	return NULL;
}

static void new_threads_are_confined(void)
{
	join_thread(start_thread(expect_confinement, thread_state()));
}

static void *expect_inheritance(void *argument)
{
	stack_t stack;

	CHECK(is_blocked(SIGUSR2) && is_blocked(SIGSYS) && !is_blocked(SIGUSR1));
	CHECK(!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE);
	CHECK_EQ(__builtin_ia32_stmxcsr() & 0x6000, 0x4000);
	CHECK(!raise(SIGUSR1) && signals_seen[SIGUSR1] == 1);
	return argument;
}

static void threads_inherit_mask_and_rounding_but_no_altstack(void)
{
	handle(SIGUSR1, count_signal, SA_ONSTACK);
	mask_signal(SIG_BLOCK, SIGUSR2);
	mask_signal(SIG_BLOCK, SIGSYS);
	use_altstack(STACK_SIZE, 0);
	__builtin_ia32_ldmxcsr(0x5f80);
	CHECK_EQ(join_thread(start_thread(expect_inheritance, &barrier)), &barrier);
}

static void *meet_the_others(void *argument)
{
	pthread_barrier_wait(&barrier);
	CHECK(!raise(SIGUSR1));
	pthread_barrier_wait(&barrier);
	return argument;
}

static void a_thousand_threads_run_at_once(void)
{
	static pthread_t threads[MANY];
	pthread_attr_t small;

	CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, STACK_SIZE));
	CHECK(!pthread_barrier_init(&barrier, NULL, MANY + 1));
	handle(SIGUSR1, count_signal, 0);
	for (long i = 0; i < MANY; i++)
		CHECK_EQ(pthread_create(&threads[i], &small, meet_the_others, (void *)i), 0);
	CHECK_EQ(status_field("Threads:"), MANY + 1);
	meet_the_others(NULL);
	for (long i = 0; i < MANY; i++)
		CHECK_EQ(join_thread(threads[i]), i);
	CHECK_EQ(signals_seen[SIGUSR1], MANY + 1);
}

static void *return_at_once(void *argument)
{
	return argument;
}

static void churn(long count)
{
	for (long i = 0; i < count; i++)
		CHECK_EQ(join_thread(start_thread(return_at_once, (void *)i)), i);
}

static void ended_threads_leave_nothing_behind(void)
{
	long data, resident;

	churn(HOT);
	data = status_field("VmData:");
	resident = status_field("VmRSS:");
	churn(repeats(3000));
	CHECK(status_field("VmData:") - data < 8192);
	CHECK(status_field("VmRSS:") - resident < 1024);
}

static void count_cleanup(void *argument)
{
	(void)argument;
	cleanups++;
}

static void call_and_maybe_block(long way, bool block)
{
	char byte;

	if (way == 0)
		CHECK(read(ends[0], &byte, block) >= 0);
	else if (way == 1)
		CHECK(poll(NULL, 0, -block) >= 0);
	else
		CHECK(!nanosleep(&(struct timespec){ block ? 1000 : 0, 0 }, NULL));
}

static void *block_for_good(void *way)
{
	pthread_cleanup_push(count_cleanup, NULL);
	sleeper = gettid();
	call_and_maybe_block((long)way, true);
	pthread_cleanup_pop(0);
	return NULL;
}

static void check_cancelled(void *(*function)(void *), long way, bool asleep)
{
	pthread_t thread;

	sleeper = cleanups = 0;
	thread = start_thread(function, (void *)way);
	if (asleep)
		wait_until_asleep(&sleeper);
	while (!sleeper)
		usleep(10);
	CHECK(!pthread_cancel(thread));
	CHECK_EQ(join_thread(thread), PTHREAD_CANCELED);
	CHECK_EQ(cleanups, 1);
}

/* This file is built with -fexceptions, so a cleanup runs only if unwinding gets that far. */
static void blocked_threads_can_be_cancelled(void)
{
	CHECK(!pipe(ends));
	for (long way = 0; way < 3; way++) {
		check_cancelled(block_for_good, way, true);
		for (int i = 0; i < HOT; i++)
			call_and_maybe_block(way, false);
		check_cancelled(block_for_good, way, true);
	}
}

static void *call_for_good(void *way)
{
	pthread_cleanup_push(count_cleanup, NULL);
	sleeper = gettid();
	for (;;)
		call_and_maybe_block((long)way, false);
	pthread_cleanup_pop(0);
	return NULL;
}

static void busy_threads_can_be_cancelled(void)
{
	CHECK(!pipe(ends));
	for (int i = 0; i < 300; i++)
		check_cancelled(call_for_good, i % 2, false);
}

static void make_robust_mutex(int protocol)
{
	pthread_mutexattr_t kind;

	robust = (pthread_mutex_t *)map_shared_page();
	CHECK(!pthread_mutexattr_init(&kind) && !pthread_mutexattr_setprotocol(&kind, protocol));
	CHECK(!pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST));
	CHECK(!pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED));
	CHECK(!pthread_mutex_init(robust, &kind));
}

static void take_the_mutex(void)
{
	CHECK(!pthread_mutex_lock(robust));
}

static void *end_with_the_mutex(void *waiter)
{
	take_the_mutex();
	pthread_barrier_wait(&barrier);
	wait_until_asleep(waiter);
	return NULL;
}

static void robust_mutexes_outlive_a_thread(void)
{
	const int protocols[] = { PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT };

	CHECK(!pthread_barrier_init(&barrier, NULL, 2));
	sleeper = gettid();
	for (size_t i = 0; i < COUNT(protocols); i++) {
		make_robust_mutex(protocols[i]);
		start_thread(end_with_the_mutex, &sleeper);
		pthread_barrier_wait(&barrier);
		CHECK_EQ(pthread_mutex_lock(robust), EOWNERDEAD);
	}
}

static void *hold_the_mutex(void *argument)
{
	take_the_mutex();
	pthread_barrier_wait(&barrier);
	pause();
	return argument;
}

static void exit_while_another_thread_holds_it(void)
{
	CHECK(!pthread_barrier_init(&barrier, NULL, 2));
	start_thread(hold_the_mutex, NULL);
	pthread_barrier_wait(&barrier);
}

static void crash_with_the_mutex(void)
{
	take_the_mutex();
	__builtin_trap();
}

static void terminate_with_the_mutex(void)
{
	take_the_mutex();
	CHECK(!raise(SIGTERM));
}

static void check_mutex_outlives(void (*owner)(void), int end)
{
	make_robust_mutex(PTHREAD_PRIO_NONE);
	CHECK_EQ(in_child(owner), end);
	CHECK_EQ(pthread_mutex_trylock(robust), EOWNERDEAD);
}

static void robust_mutexes_outlive_a_process(void)
{
	check_mutex_outlives(take_the_mutex, 0);
	check_mutex_outlives(exit_while_another_thread_holds_it, 0);
}

static void robust_mutexes_outlive_a_fatal_signal(void)
{
	check_mutex_outlives(crash_with_the_mutex, -SIGILL);
	check_mutex_outlives(terminate_with_the_mutex, -SIGTERM);
}

static void *outlive_the_first(void *first)
{
	join_thread((pthread_t)first);
	churn(10);
	exit(7);
}

static void the_first_thread_may_end_first(void)
{
	start_thread(outlive_the_first, (void *)pthread_self());
	pthread_exit(NULL);
}

static void the_last_threads_exit_gives_the_status(void)
{
	syscall(SYS_exit, 7);
}

static void *wait_at_the_barrier(void *argument)
{
	pthread_barrier_wait(&barrier);
	CHECK_EQ(syscall(SYS_getegid), 4242);
	return argument;
}

static void id_changes_reach_every_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_barrier_init(&barrier, NULL, 2));
	thread = start_thread(wait_at_the_barrier, NULL);
	CHECK(!setegid(4242));
	pthread_barrier_wait(&barrier);
	join_thread(thread);
}

static int do_nothing(void *argument)
{
	return argument != NULL;
}

static int expect_own_id(void *slot)
{
	CHECK_EQ(*(int *)slot, gettid());
	return 0;
}

static void clone_stores_and_clears_ids(void)
{
	int flags = THREAD_FLAGS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
	int in_parent = 0, tid, seen;
	atomic_int in_thread = -1;

	tid = clone(expect_own_id, new_stack(), flags, &in_thread, &in_parent, NULL, &in_thread);
	CHECK(tid > 0 && in_parent == tid);
	while ((seen = in_thread))
		syscall(SYS_futex, &in_thread, FUTEX_WAIT, seen, NULL);
}

static int end_pointing_at(void *target)
{
	syscall(SYS_set_tid_address, target);
	syscall(SYS_set_robust_list, target, sizeof(struct robust_list_head));
	return 0;
}

static void wait_until_alone(void)
{
	while (status_field("Threads:") > 1)
		usleep(1000);
}

/* A zero in the selector would open it. */
static void ids_are_never_stored_in_the_monitor(void)
{
	const int flags[] = { CLONE_PARENT_SETTID, CLONE_CHILD_SETTID, CLONE_CHILD_CLEARTID };
	/* Unlike the selector, it is not written again by every call. */
	int *slot = (int *)(thread_state() + THREAD_XRSTOR_GATE), word = *slot;

	for (size_t i = 0; i < COUNT(flags); i++) {
		CHECK(clone(do_nothing, new_stack(), THREAD_FLAGS | flags[i], NULL, slot, NULL,
			    slot) > 0);
		wait_until_alone();
		CHECK_EQ(*slot, word);
	}
	CHECK(clone(end_pointing_at, new_stack(), THREAD_FLAGS, slot) > 0);
	wait_until_alone();
	(void)clone(do_nothing, new_stack(), CLONE_PIDFD | SIGCHLD, NULL, slot);
	CHECK_EQ(*slot, word);
	check_confined();
}

static void clone_fails_on_a_bad_pidfd_pointer(void)
{
	char *slot = map_pages(1, PROT_READ);

	CHECK_ERRNO(clone(do_nothing, new_stack(), CLONE_PIDFD | SIGCHLD, NULL, slot), EFAULT);
}

static void *end_with_a_looped_list(void *argument)
{
	static struct robust_list entry = { &entry };
	static struct robust_list_head head = { .list = { &entry } };

	CHECK(!syscall(SYS_set_robust_list, &head, sizeof(head)));
	CHECK_ERRNO(syscall(SYS_set_robust_list, &head, 1), EINVAL);
	return argument;
}

static void a_looped_robust_list_ends(void)
{
	join_thread(start_thread(end_with_a_looped_list, NULL));
}

static void odd_clones_are_refused(void)
{
	const int shapes[] = { CLONE_VM | SIGCHLD, CLONE_VM | CLONE_SIGHAND | SIGCHLD,
			       CLONE_FILES | SIGCHLD, THREAD_FLAGS & ~CLONE_FILES,
			       CLONE_VM | CLONE_VFORK | CLONE_SIGHAND | SIGCHLD };
	struct clone_args args = { .exit_signal = SIGCHLD };

	for (size_t i = 0; i < COUNT(shapes); i++)
		CHECK_ERRNO(clone(do_nothing, new_stack(), shapes[i], NULL), EINVAL);
	CHECK_ERRNO(syscall(SYS_clone3, &args, sizeof(args)), ENOSYS);
}

static void *expect_no_rseq(void *argument)
{
	const struct rseq *own = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	static struct rseq area;

	CHECK_ERRNO(syscall(SYS_rseq, &area, sizeof(area), 0, RSEQ_SIG), ENOSYS);
	CHECK((int)own->cpu_id < 0 && sched_getcpu() >= 0);
	return argument;
}

static void rseq_is_off_and_libc_knows(void)
{
	expect_no_rseq(NULL);
	join_thread(start_thread(expect_no_rseq, NULL));
}

static const struct test_case cases[] = {
	{ CASE(new_threads_are_confined), .flags = GUARD },
	{ CASE(threads_inherit_mask_and_rounding_but_no_altstack), .flags = ALSO_NATIVE },
	{ CASE(a_thousand_threads_run_at_once), .flags = ALSO_NATIVE },
	{ CASE(ended_threads_leave_nothing_behind), .flags = ALSO_NATIVE },
	{ CASE(blocked_threads_can_be_cancelled), .flags = ALSO_NATIVE },
	{ CASE(busy_threads_can_be_cancelled), .flags = ALSO_NATIVE },
	{ CASE(robust_mutexes_outlive_a_thread), .flags = ALSO_NATIVE },
	{ CASE(robust_mutexes_outlive_a_process), .flags = ALSO_NATIVE },
	{ CASE(robust_mutexes_outlive_a_fatal_signal), .flags = ALSO_NATIVE },
	{ CASE(the_first_thread_may_end_first), .flags = ALSO_NATIVE, .status = 7 },
	{ CASE(the_last_threads_exit_gives_the_status), .flags = ALSO_NATIVE, .status = 7 },
	{ CASE(id_changes_reach_every_thread), .flags = ALSO_NATIVE | ROOT_ONLY },
	{ CASE(clone_stores_and_clears_ids), .flags = ALSO_NATIVE },
	{ CASE(ids_are_never_stored_in_the_monitor), .flags = GUARD },
	{ CASE(clone_fails_on_a_bad_pidfd_pointer), .flags = ALSO_NATIVE },
	{ CASE(a_looped_robust_list_ends), .flags = ALSO_NATIVE },
	{ CASE(odd_clones_are_refused), .flags = GUARD },
	{ CASE(rseq_is_off_and_libc_knows), .flags = GUARD },
};

TEST_MAIN(cases)
