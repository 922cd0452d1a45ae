/* A private futex is woken by its address alone, so any domain can wake the monitor's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <asm/prctl.h>
#include <cmocka.h>
#include <pthread.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "api/syscall.c"
#include "monitor/lock.c"
/* NOLINTEND(bugprone-suspicious-include) */

struct lock locks_begin[1], locks_end[1];
static struct lock guarded;
static volatile bool entered;

static void become(struct thread *thread)
{
	thread->self = thread;
	assert_int_equal(sys(arch_prctl, ARCH_SET_GS, thread), 0);
}

static void *enter(void *unused)
{
	static struct thread second;

	become(&second);
	lock(&guarded);
	entered = true;
	unlock(&guarded);
	return unused;
}

static void a_false_wake_up_opens_no_lock(void **state)
{
	static struct thread first;
	pthread_t waiter;

	(void)state;
	become(&first);
	lock(&guarded);
	assert_int_equal(pthread_create(&waiter, NULL, enter, NULL), 0);
	for (long woken = 0; woken < 3 && !entered; usleep(100))
		woken += sys(futex, &guarded.state, FUTEX_WAKE_PRIVATE, 1);
	assert_false(entered);
	unlock(&guarded);
	assert_int_equal(pthread_join(waiter, NULL), 0);
	assert_true(entered);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_false_wake_up_opens_no_lock) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
