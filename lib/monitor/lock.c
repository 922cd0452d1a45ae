#include <linux/futex.h>

#include "monitor/lock.h"
#include "monitor/thread.h"

enum {
	FREE,
	HELD,
	CONTENDED
};

extern struct lock locks_begin[], locks_end[];

/* Any domain can wake any futex, so a wake-up proves nothing. */
void lock(struct lock *lock)
{
	u32 expected = FREE;

	current()->locks_held++;
	if (__atomic_compare_exchange_n(&lock->state, &expected, HELD, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED))
		return;
	WRITE_ONCE(current()->asleep, true);
	while (__atomic_exchange_n(&lock->state, CONTENDED, __ATOMIC_ACQUIRE) != FREE)
		sys(futex, &lock->state, FUTEX_WAIT_PRIVATE, CONTENDED);
	__atomic_store_n(&current()->asleep, false, __ATOMIC_SEQ_CST);
}

void unlock(struct lock *lock)
{
	if (__atomic_exchange_n(&lock->state, FREE, __ATOMIC_ACQ_REL) == CONTENDED)
		sys(futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
	current()->locks_held--;
}

void lock_all(void)
{
	for (struct lock *each = locks_begin; each < locks_end; each++)
		lock(each);
}

void unlock_all(void)
{
	for (struct lock *each = locks_begin; each < locks_end; each++)
		unlock(each);
}
