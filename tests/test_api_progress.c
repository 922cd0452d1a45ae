/* Signals that come faster than a call can be prepared neither starve it nor wait for it. */
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>

#include "api.h"

#define TICKS_MAX 200
#define SECOND 1000000000L

static timer_t timer;
static struct itimerspec delay;
static int ticks, counter, feed_at;

static long nanoseconds(void)
{
	struct timespec now;

	CHECK(!clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* A tick leaves room for ten signals, however fast the machine and the mechanism are. */
static void choose_delay(void)
{
	long least = SECOND / 20;

	handle(SIGUSR2, count_signal, 0);
	for (int i = 0; i < 10; i++) {
		long start = nanoseconds();

		CHECK(!raise(SIGUSR2));
		least = MIN(least, nanoseconds() - start);
	}
	delay.it_value.tv_nsec = 10 * least + SECOND / 10000;
}

static void dawdle(trace_info_t *call)
{
	long end = nanoseconds() + 4 * delay.it_value.tv_nsec;

	while (IS_SYSCALL_ENTER(call) && nanoseconds() < end)
		;
}

static void tick(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	CHECK(++ticks < TICKS_MAX);
	if (ticks == feed_at)
		CHECK(!eventfd_write(counter, 1));
	CHECK(!timer_settime(timer, 0, &delay, NULL));
}

/* Its signals then wait for the filter, and make the call start over. */
static long handle_in_child(long number, signal_handler *handler, long flags)
{
	handle((int)number, handler, (int)flags);
	return 0;
}

/* Returns a domain whose call @nr is slow, and which has the next tick on its way. */
static typeof(&raw_call) start_storm(long nr, int flags)
{
	int domain = new_domain(JENNY_HOST_WRITE);
	typeof(raw_call) *call = DCALL(domain, raw_call, "l(llll)");

	choose_delay();
	counter = eventfd(0, 0);
	CHECK_EQ(DCALL(domain, handle_in_child, "l(lpl)")(SIGURG, tick, flags), 0);
	CHECK_EQ(jenny_sysfilter_domain(domain, nr, dawdle), 0);
	CHECK(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = SIGURG }, &timer));
	CHECK(!timer_settime(timer, 0, &delay, NULL));
	return call;
}

static void frequent_signals_starve_no_call(void)
{
	typeof(raw_call) *call = start_storm(SYS_getppid, 0);

	CHECK_EQ(call(SYS_getppid, 0, 0, 0), getppid());
	CHECK(ticks > 0);
}

static void a_starved_call_may_change_the_mask(void)
{
	typeof(bare_syscall6) *call;
	const sigset_t set = set_of(SIGURG);

	start_storm(SYS_rt_sigprocmask, 0);
	call = DCALL(1, bare_syscall6, "l(lllllll)");
	CHECK_EQ(call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&set, 0, sizeof(long), 0, 0), 0);
	CHECK(is_blocked(SIGURG) && !is_blocked(SIGUSR1));
}

static void a_starved_call_may_fork(void)
{
	long child = start_storm(SYS_fork, 0)(SYS_fork, 0, 0, 0);

	if (!child)
		_exit(is_blocked(SIGUSR1) || raise(SIGUSR1));
	mask_signal(SIG_BLOCK, SIGURG);
	CHECK_EQ(wait_for((pid_t)child), -SIGUSR1);
}

static void a_starved_wait_is_still_interrupted(void)
{
	eventfd_t value;
	typeof(raw_call) *call = start_storm(SYS_read, 0);

	CHECK_EQ(call(SYS_read, counter, (long)&value, sizeof(value)), -EINTR);
}

static void a_starved_sleep_is_still_interrupted(void)
{
	static const struct timespec for_good = { 1000, 0 };

	CHECK_EQ(start_storm(SYS_nanosleep, SA_RESTART)(SYS_nanosleep, (long)&for_good, 0, 0),
		 -EINTR);
}

/* Only a handler can end this wait. */
static void a_starved_wait_lets_handlers_run(void)
{
	eventfd_t value;
	typeof(raw_call) *call = start_storm(SYS_read, SA_RESTART);

	feed_at = 20;
	CHECK_EQ(call(SYS_read, counter, (long)&value, sizeof(value)), sizeof(value));
}

static atomic_bool done;

static void *send_reserved(void *tid)
{
	while (!done)
		CHECK(!tgkill(getpid(), (pid_t)(long)tid, SIGFPE) &&
		      !nanosleep(&delay.it_value, NULL));
	return NULL;
}

static void reserved_signals_starve_no_call(void)
{
	int domain = new_domain(JENNY_HOST_WRITE);
	pthread_t sender;

	CHECK_EQ(DCALL(domain, handle_in_child, "l(lpl)")(SIGFPE, count_signal, 0), 0);
	CHECK_EQ(jenny_sysfilter_domain(domain, SYS_getppid, dawdle), 0);
	choose_delay();
	sender = start_thread(send_reserved, (void *)(long)gettid());
	for (int i = 0; i < 5; i++)
		CHECK_EQ(call_from(domain, SYS_getppid, 0, 0, 0), getppid());
	CHECK(signals_seen[SIGFPE] < 5 * TICKS_MAX);
	done = true;
	join_thread(sender);
}

static const struct test_case cases[] = {
	{ CASE(frequent_signals_starve_no_call), .flags = USER_ONLY },
	{ CASE(a_starved_call_may_change_the_mask), .flags = USER_ONLY },
	{ CASE(a_starved_call_may_fork), .flags = USER_ONLY },
	{ CASE(a_starved_wait_is_still_interrupted), .flags = USER_ONLY },
	{ CASE(a_starved_sleep_is_still_interrupted), .flags = USER_ONLY },
	{ CASE(a_starved_wait_lets_handlers_run), .flags = USER_ONLY },
	{ CASE(reserved_signals_starve_no_call), .flags = USER_ONLY },
};

TEST_MAIN(cases)
