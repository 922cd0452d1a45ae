/*
 * The end of a thread. The kernel would write to the addresses that a thread registers with
 * whatever rights it dies with, so it is never told of them.
 */
#include <limits.h>
#include <linux/futex.h>

#include "domain/crossing.h"
#include "domain/visit.h"
#include "process/threads.h"
#include "signal/respite.h"
#include "signal/signal.h"
#include "syscall/table.h"

static void wake(unsigned long address)
{
	sys(futex, address, FUTEX_WAKE, INT_MAX);
}

/* With FUTEX_WAITERS always set, a waiter that sets it meanwhile loses nothing. */
static void abandon(const struct call *call, unsigned long address, int tid)
{
	const u32 abandoned = FUTEX_OWNER_DIED | FUTEX_WAITERS;
	u32 word;

	if (address % sizeof(word) || caller_read(call, &word, address, sizeof(word)))
		return;
	if ((word & FUTEX_TID_MASK) == (u32)tid)
		caller_write(call, address, &abandoned, sizeof(abandoned));
	wake(address);
}

static void abandon_mutexes(const struct thread *thread, struct visit *visit)
{
	const struct call call = { .domain = visit->domain };
	unsigned long list = visit->robust_list, entry;
	struct robust_list_head head;

	visit->robust_list = 0;
	if (!list || caller_read(&call, &head, list, sizeof(head)))
		return;
	/* The low bit of a link marks a priority-inheriting mutex. */
	entry = (unsigned long)head.list.next & ~1UL;
	for (int left = ROBUST_LIST_LIMIT; left && entry != list; left--) {
		unsigned long next;

		if (caller_read(&call, &next, entry, sizeof(next)))
			break;
		abandon(&call, entry + head.futex_offset, thread->tid);
		entry = next & ~1UL;
	}
	entry = (unsigned long)head.list_op_pending & ~1UL;
	if (entry)
		abandon(&call, entry + head.futex_offset, thread->tid);
}

void process_abandon_mutexes(void)
{
	lock(&domains_lock);
	lock(&threads_lock);
	for_each_thread(thread)
		for_each_visit(visit, thread)
			if (thread->process == current()->process)
				abandon_mutexes(thread, visit);
	unlock(&threads_lock);
	unlock(&domains_lock);
}

bool process_holds_mutexes(void)
{
	struct robust_list_head head;
	bool holds = false;

	lock(&threads_lock);
	for_each_thread(thread)
		for_each_visit(visit, thread)
			if (thread->process == current()->process && visit->robust_list &&
			    !caller_read(&(struct call){ .domain = visit->domain }, &head,
					 visit->robust_list, sizeof(head)))
				holds |= (unsigned long)head.list.next != visit->robust_list;
	unlock(&threads_lock);
	return holds;
}

long rule_exit(struct call *call)
{
	struct thread *thread = current();
	const u32 zero = 0;

	if (!crossing_may_end_thread())
		return deny(call, EPERM, "a domain cannot end its caller's thread; return instead");
	/* Signals for the process go to other threads from here on. */
	if (signal_set_mask(~0UL))
		return -ERESTART_CALL;
	respite_cancel();
	lock(&domains_lock);
	for_each_visit(visit, thread) {
		const struct call owner = { .domain = visit->domain };

		abandon_mutexes(thread, visit);
		if (visit->clear_tid &&
		    !caller_write(&owner, visit->clear_tid, &zero, sizeof(zero)))
			wake(visit->clear_tid);
	}
	unlock(&domains_lock);
	/* The last thread may be a vfork child, which its parent retires. */
	if (__atomic_sub_fetch(&thread->process->threads, 1, __ATOMIC_SEQ_CST))
		thread_retire(thread);
	for (;;)
		sys(exit, call->arg[0]);
}

long rule_exit_group(struct call *call)
{
	process_abandon_mutexes();
	for (;;)
		sys(exit_group, call->arg[0]);
}

long rule_set_tid_address(struct call *call)
{
	current()->visit->clear_tid = call->arg[0];
	return current()->tid;
}

long rule_set_robust_list(struct call *call)
{
	if (call->arg[1] != sizeof(struct robust_list_head))
		return -EINVAL;
	current()->visit->robust_list = call->arg[0];
	return 0;
}

long rule_get_robust_list(struct call *call)
{
	const struct thread *thread = current();
	const size_t size = sizeof(struct robust_list_head);

	if ((int)call->arg[0] && (int)call->arg[0] != thread->tid)
		return deny(call, EPERM, "a thread can ask only for its own list");
	return call_write_arg(call, 2, &size, sizeof(size)) ?:
		       call_write_arg(call, 1, &thread->visit->robust_list, sizeof(void *));
}
