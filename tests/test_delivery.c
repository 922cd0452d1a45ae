/* Signals arrive once, in order, when the mask lets them, whatever call is under way. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <time.h>

#include "probe.h"

#define STORM repeats(4000)

static const int plain_and_reserved[] = { SIGUSR1, SIGSYS, SIGSEGV };
static int ends[2];
static atomic_int sleeper;

static void *interrupt_sleeper(void *number)
{
	wait_until_asleep(&sleeper);
	CHECK(!tgkill(getpid(), sleeper, (int)(long)number));
	return NULL;
}

static void feed_the_pipe(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	CHECK_EQ(write(ends[1], "x", 1), 1);
}

/* The handler supplies what a restarted read then finds. */
static void check_interrupted_read(long number, int flags)
{
	pthread_t thread;
	char byte;

	handle((int)number, feed_the_pipe, flags);
	thread = start_thread(interrupt_sleeper, (void *)number);
	if (!(flags & SA_RESTART))
		CHECK_ERRNO(read(ends[0], &byte, 1), EINTR);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	join_thread(thread);
}

static void calls_restart_only_with_sa_restart(void)
{
	char byte;

	CHECK(!pipe(ends));
	sleeper = gettid();
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < COUNT(plain_and_reserved); i++) {
			check_interrupted_read(plain_and_reserved[i], 0);
			check_interrupted_read(plain_and_reserved[i], SA_RESTART);
		}
		for (int i = 0; i < HOT; i++)
			CHECK_EQ(read(ends[0], &byte, 0), 0);
	}
}

/* Opening a FIFO blocks inside a call that has a rule. */
static void a_blocked_open_is_interrupted(void)
{
	CHECK(!syscall(SYS_mknod, "fifo", S_IFIFO | 0600, 0));
	handle(SIGUSR1, count_signal, 0);
	sleeper = gettid();
	start_thread(interrupt_sleeper, (void *)SIGUSR1);
	CHECK_ERRNO(open("fifo", O_RDONLY), EINTR);
	CHECK_EQ(signals_seen[SIGUSR1], 1);
}

static void sleeps_never_restart(void)
{
	struct timespec left = { 0 };

	handle(SIGUSR1, count_signal, SA_RESTART);
	sleeper = gettid();
	start_thread(interrupt_sleeper, (void *)SIGUSR1);
	CHECK_ERRNO(nanosleep(&(struct timespec){ 1000, 0 }, &left), EINTR);
	CHECK(left.tv_sec > 500 && left.tv_sec <= 1000);
}

static void *interrupt_then_feed(void *number)
{
	interrupt_sleeper(number);
	wait_until_asleep(&sleeper);
	CHECK_EQ(write(ends[1], "x", 1), 1);
	return NULL;
}

static void a_blocked_sigsys_does_not_interrupt_a_read(void)
{
	char byte;

	CHECK(!pipe(ends));
	handle(SIGSYS, count_signal, 0);
	mask_signal(SIG_BLOCK, SIGSYS);
	sleeper = gettid();
	start_thread(interrupt_then_feed, (void *)SIGSYS);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	CHECK_EQ(signals_seen[SIGSYS], 0);
}

static void blocked_signals_wait(void)
{
	for (size_t i = 0; i < COUNT(plain_and_reserved); i++) {
		int number = plain_and_reserved[i];
		sigset_t pending;

		handle(number, count_signal, 0);
		mask_signal(SIG_BLOCK, number);
		CHECK(!raise(number) && !raise(number) && is_blocked(number));
		CHECK(!sigpending(&pending) && sigismember(&pending, number));
		CHECK_EQ(signals_seen[number], 0);
		mask_signal(SIG_UNBLOCK, number);
		CHECK_EQ(signals_seen[number], 1);
	}
}

static void ignoring_a_signal_discards_it(void)
{
	for (size_t i = 0; i < COUNT(plain_and_reserved); i++) {
		int number = plain_and_reserved[i];

		mask_signal(SIG_BLOCK, number);
		CHECK(!raise(number) && signal(number, SIG_IGN) != SIG_ERR);
		handle(number, count_signal, 0);
		mask_signal(SIG_UNBLOCK, number);
		CHECK_EQ(signals_seen[number], 0);
	}
}

static void call_from_a_fresh_site(int number, siginfo_t *info, void *context)
{
	count_signal(number, info, context);
	CHECK(is_blocked(SIGSYS) && is_blocked(SIGSEGV) && !is_blocked(SIGKILL));
	CHECK_EQ(bare_syscall(SYS_getppid, 0, 0, 0), getppid());
}

static void calls_work_with_every_signal_blocked(void)
{
	struct sigaction action = { .sa_sigaction = call_from_a_fresh_site,
				    .sa_flags = SA_SIGINFO };

	sigfillset(&action.sa_mask);
	CHECK(!sigaction(SIGUSR1, &action, NULL) && !raise(SIGUSR1));
	CHECK(signals_seen[SIGUSR1] == 1 && !is_blocked(SIGSYS));
	CHECK(!sigprocmask(SIG_SETMASK, &action.sa_mask, NULL) && is_blocked(SIGSYS));
	CHECK_EQ(bare_syscall(SYS_getpid, 0, 0, 0), getpid());
}

static void a_sigsys_handler_sees_no_trapped_calls(void)
{
	handle(SIGSYS, count_signal, 0);
	for (int i = 0; i < HOT; i++)
		CHECK_EQ(bare_syscall(SYS_getppid, 0, 0, 0), getppid());
	CHECK_EQ(signals_seen[SIGSYS], 0);
}

static int wait_with_mask(int way, const sigset_t *mask)
{
	struct epoll_event event;

	switch (way) {
	case 0:
		return sigsuspend(mask);
	case 1:
		return ppoll(NULL, 0, NULL, mask);
	case 2:
		return pselect(0, NULL, NULL, NULL, NULL, mask);
	case 3:
		return epoll_pwait(epoll_create1(0), &event, 1, -1, mask);
	default:
		return epoll_pwait2(epoll_create1(0), &event, 1, NULL, mask);
	}
}

static void expect_wait_mask(int number, siginfo_t *info, void *context)
{
	const sigset_t *saved = &((ucontext_t *)context)->uc_sigmask;

	call_from_a_fresh_site(number, info, context);
	CHECK(is_blocked(SIGUSR2));
	CHECK(sigismember(saved, number) && !sigismember(saved, SIGUSR2));
}

static void check_wait(int way, long number)
{
	pthread_t thread;
	sigset_t mask;

	sigfillset(&mask);
	sigdelset(&mask, (int)number);
	handle((int)number, expect_wait_mask, SA_RESTART);
	mask_signal(SIG_BLOCK, (int)number);
	signals_seen[number] = 0;
	CHECK(!raise((int)number));
	CHECK_ERRNO(wait_with_mask(way, &mask), EINTR);
	CHECK_EQ(signals_seen[number], 1);
	thread = start_thread(interrupt_sleeper, (void *)number);
	CHECK_ERRNO(wait_with_mask(way, &mask), EINTR);
	CHECK_EQ(signals_seen[number], 2);
	join_thread(thread);
	CHECK(is_blocked((int)number) && !is_blocked(SIGUSR2));
	mask_signal(SIG_UNBLOCK, (int)number);
}

static void waits_swap_the_mask_for_their_length(void)
{
	sleeper = gettid();
	for (int way = 0; way < 5; way++) {
		for (size_t i = 0; i < COUNT(plain_and_reserved); i++)
			check_wait(way, plain_and_reserved[i]);
	}
}

static void a_wait_that_times_out_restores_the_mask(void)
{
	sigset_t all;

	sigfillset(&all);
	handle(SIGUSR1, count_signal, 0);
	CHECK_EQ(ppoll(NULL, 0, &(struct timespec){ 0, 1000 }, &all), 0);
	CHECK(!is_blocked(SIGUSR1) && !raise(SIGUSR1) && signals_seen[SIGUSR1] == 1);
}

static void signals_can_be_taken_without_a_handler(void)
{
	sigset_t set = set_of(SIGUSR1);
	struct signalfd_siginfo record;
	siginfo_t info;

	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK(!sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_int = 7 }));
	CHECK(sigwaitinfo(&set, &info) == SIGUSR1 && info.si_int == 7);
	CHECK_ERRNO(sigtimedwait(&set, &info, &(struct timespec){ 0 }), EAGAIN);
	CHECK(!raise(SIGUSR1));
	CHECK_EQ(read(signalfd(-1, &set, 0), &record, sizeof(record)), sizeof(record));
	CHECK_EQ(record.ssi_signo, SIGUSR1);
}

static void sigwait_takes_a_sent_sigsys(void)
{
	sigset_t set = set_of(SIGSYS);

	mask_signal(SIG_BLOCK, SIGSYS);
	CHECK(!raise(SIGSYS));
	CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){ 1, 0 }), SIGSYS);
	mask_signal(SIG_UNBLOCK, SIGSYS);
}

static void expect_next_value(int number, siginfo_t *info, void *context)
{
	CHECK_EQ(info->si_int, signals_seen[number]);
	count_signal(number, info, context);
}

static void queued_signals_keep_order_and_values(void)
{
	sigset_t both = set_of(SIGRTMIN);

	sigaddset(&both, SIGRTMAX);
	handle(SIGRTMIN, expect_next_value, 0);
	handle(SIGRTMAX, expect_next_value, 0);
	CHECK(!sigprocmask(SIG_BLOCK, &both, NULL));
	for (int i = 0; i < 200; i++)
		CHECK(!sigqueue(getpid(), i & 1 ? SIGRTMIN : SIGRTMAX, (union sigval){ i / 2 }));
	CHECK(!sigprocmask(SIG_UNBLOCK, &both, NULL));
	CHECK(signals_seen[SIGRTMIN] == 100 && signals_seen[SIGRTMAX] == 100);
}

static void *send_storm(void *target)
{
	for (int i = 0; i < 2 * STORM; i++) {
		while (pthread_sigqueue((pthread_t)target, SIGRTMIN + i % 2,
					(union sigval){ i / 2 }))
			usleep(100);
		if (i % 4 == 3)
			usleep(1);
	}
	return NULL;
}

static void a_storm_loses_and_repeats_nothing(void)
{
	int counter = eventfd(0, 0);
	eventfd_t calls = 0, counted;
	pthread_t sender;

	handle(SIGRTMIN, expect_next_value, 0);
	handle(SIGRTMIN + 1, expect_next_value, SA_RESTART);
	sender = start_thread(send_storm, (void *)pthread_self());
	do {
		CHECK(!eventfd_write(counter, 1));
		if (++calls % 4 == 0)
			CHECK(!munmap(map_pages(1, READ_WRITE), PAGE));
	} while (signals_seen[SIGRTMIN] + signals_seen[SIGRTMIN + 1] < 2 * STORM);
	join_thread(sender);
	CHECK(!eventfd_read(counter, &counted));
	CHECK_EQ(counted, calls);
}

static atomic_bool finished;

static void *send_sigsys(void *target)
{
	while (!finished) {
		CHECK(!pthread_kill((pthread_t)target, SIGSYS));
		usleep(1);
	}
	return NULL;
}

/* The kernel drops the SIGSYS of a trapped call if a sent one is pending. */
static void sent_sigsys_swallows_no_trapped_call(void)
{
	int counter = eventfd(0, 0);
	eventfd_t one = 1, calls, counted;

	handle(SIGSYS, count_signal, 0);
	start_thread(send_sigsys, (void *)pthread_self());
	for (calls = 0; signals_seen[SIGSYS] < STORM; calls++) {
		long result = SYS_write;

		/* Inside another instruction, so that it cannot be patched. */
		__asm__ volatile("jmp 1f + 1; 1: mov $0x9090050f, %%ecx"
				 : "+a"(result)
				 : "D"(counter), "S"(&one), "d"(sizeof(one))
				 : "rcx", "r11", "memory");
		CHECK_EQ(result, sizeof(one));
	}
	finished = true;
	CHECK(!eventfd_read(counter, &counted));
	CHECK_EQ(counted, calls);
}

static void *flood_with(void *target)
{
	for (int i = 0; i < 25 * STORM; i++)
		CHECK(!pthread_kill((pthread_t)target, plain_and_reserved[i % 3]));
	finished = true;
	return NULL;
}

/* Reserved signals are never really blocked, so each may nest in the monitor's handler. */
static void a_flood_of_reserved_signals_is_survived(void)
{
	pid_t parent = getppid();

	for (size_t i = 0; i < COUNT(plain_and_reserved); i++)
		handle(plain_and_reserved[i], count_signal, 0);
	start_thread(flood_with, (void *)pthread_self());
	while (!finished)
		CHECK_EQ(getppid(), parent);
	for (size_t i = 0; i < COUNT(plain_and_reserved); i++)
		CHECK(signals_seen[plain_and_reserved[i]] > 0);
}

/* If a call could start while a signal waits for the monitor's exit, a read would hang. */
static void a_signal_just_before_a_call_is_not_held_up(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	timer_t timer;
	char byte;

	CHECK(!pipe(ends) && !timer_create(CLOCK_MONOTONIC, &event, &timer));
	handle(SIGALRM, feed_the_pipe, SA_RESTART);
	for (int i = 0; i < 4 * STORM; i++) {
		CHECK(!timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 + i },
				     NULL));
		CHECK_EQ(i & 1 ? read(ends[0], &byte, 1) : syscall(SYS_read, ends[0], &byte, 1), 1);
	}
}

static const struct test_case cases[] = {
	{ CASE(calls_restart_only_with_sa_restart), .flags = ALSO_NATIVE },
	{ CASE(a_blocked_open_is_interrupted), .flags = ALSO_NATIVE },
	{ CASE(sleeps_never_restart), .flags = ALSO_NATIVE },
	{ CASE(a_blocked_sigsys_does_not_interrupt_a_read), .flags = ALSO_NATIVE },
	{ CASE(blocked_signals_wait), .flags = ALSO_NATIVE },
	{ CASE(ignoring_a_signal_discards_it), .flags = ALSO_NATIVE },
	{ CASE(calls_work_with_every_signal_blocked), .flags = ALSO_NATIVE },
	{ CASE(a_sigsys_handler_sees_no_trapped_calls), .flags = ALSO_NATIVE },
	{ CASE(waits_swap_the_mask_for_their_length), .flags = ALSO_NATIVE },
	{ CASE(a_wait_that_times_out_restores_the_mask), .flags = ALSO_NATIVE },
	{ CASE(signals_can_be_taken_without_a_handler), .flags = ALSO_NATIVE },
	{ CASE(sigwait_takes_a_sent_sigsys), .flags = ALSO_NATIVE },
	{ CASE(queued_signals_keep_order_and_values), .flags = ALSO_NATIVE },
	{ CASE(a_storm_loses_and_repeats_nothing), .flags = ALSO_NATIVE },
	{ CASE(sent_sigsys_swallows_no_trapped_call), .flags = ALSO_NATIVE },
	{ CASE(a_flood_of_reserved_signals_is_survived), .flags = ALSO_NATIVE },
	{ CASE(a_signal_just_before_a_call_is_not_held_up), .flags = ALSO_NATIVE },
};

TEST_MAIN(cases)
