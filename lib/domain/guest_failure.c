/* A guest that has failed runs no more code, on any thread, until it is reset. */
#include "code/code.h"
#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/request.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "monitor/memory.h"
#include "signal/signal.h"
#include "syscall/table.h"

static DEFINE_LOCK(failure_lock, 7);

void guest_fail(struct domain *domain, struct guest_failure failure)
{
	struct thread *thread = current();

	if (thread->domain == domain) {
		code_leave_stub(&thread->regs);
		failure.rip = thread->regs.rip;
		failure.rsp = thread->regs.rsp;
	}
	if (domain->guest->is_plugin)
		fatal("stopped: the plugin has crashed (signal %d at 0x%lx), and the program cannot go on without its filters",
		      failure.value, failure.rip);
	lock(&failure_lock);
	if (!domain->failed)
		domain->guest->failure = failure;
	WRITE_ONCE(domain->failed, true);
	unlock(&failure_lock);
	__atomic_fetch_or(&thread->guest_work, GUEST_WORK_FAILURE, __ATOMIC_SEQ_CST);
	thread->failed_guest = domain;
}

static void give_work(struct thread *thread, int work)
{
	__atomic_fetch_or(&thread->guest_work, work, __ATOMIC_SEQ_CST);
	if (thread != current() && thread->tid)
		signal_kick(thread);
}

bool guest_stop(struct domain *domain)
{
	domain->guest->stopped = true;
	if (dcall_close(domain))
		return true;
	lock(&threads_lock);
	for_each_thread(thread)
		if (visit_is_busy(thread, &thread->visits[domain->id]))
			give_work(thread, GUEST_WORK_FAILURE);
	unlock(&threads_lock);
	return false;
}

long guest_refusal(const struct domain *domain)
{
	return refuse(guest_errno(domain->guest->failure.cause), GUEST_REFUSAL);
}

static _Noreturn void end_thread(struct thread *thread)
{
	for (;;) {
		WRITE_ONCE(thread->pending, 0);
		rule_exit(&(struct call){ .domain = thread->domain, .nr = NR_exit });
	}
}

static void tell_others(struct thread *thread)
{
	struct domain *domain = thread->failed_guest;

	thread->failed_guest = NULL;
	lock(&domains_lock);
	if (domain->guest && domain->failed && !domain->guest->stopped)
		guest_stop(domain);
	unlock(&domains_lock);
}

void guest_attend(void)
{
	struct thread *thread = current();
	struct domain *domain = thread->domain;
	int work = __atomic_exchange_n(&thread->guest_work, 0, __ATOMIC_SEQ_CST);

	if (work & GUEST_WORK_PLUGIN)
		plugin_resume();
	/* A tick that has interrupted a filtered call must outlast the filter's exit half. */
	if ((work & GUEST_WORK_TICK) && crossing_filter())
		__atomic_fetch_or(&thread->guest_work, GUEST_WORK_TICK, __ATOMIC_SEQ_CST);
	else if ((work & GUEST_WORK_TICK) && domain->guest && !domain->guest->is_plugin &&
		 crossing_tick() > GUEST_TICKS)
		guest_fail(domain, (struct guest_failure){ .cause = GUEST_TIME });
	if (thread->failed_guest)
		tell_others(thread);
	if (work & GUEST_WORK_FAILURE) {
		/* Inside a gate, a call in progress would look like one that was left. */
		if (!touches_window(thread->regs.rip, 1))
			crossing_reclaim();
		crossing_cut_off_failed();
	}
	if (!READ_ONCE(domain->failed))
		return;
	if (!crossing_caller())
		end_thread(thread);
	crossing_abandon((int)-guest_refusal(domain));
}

void guest_forget_thread(struct thread *thread)
{
	for_each_visit(visit, thread) {
		struct domain *domain = visit->domain;
		bool inside = thread->visit == visit || visit->left_by != &visit->idle_rsp;

		if (domain->guest && !domain->guest->is_plugin && inside && !domain->failed) {
			domain->guest->failure = (struct guest_failure){ .cause = GUEST_FORK };
			domain->failed = domain->guest->stopped = true;
			if (!domain->closed)
				dcall_open(domain);
			current()->guest_work |= GUEST_WORK_FAILURE;
		}
	}
}

long request_guest_tick(struct call *call)
{
	struct domain *domain;
	long error = guest_find(call, &domain);

	if (error)
		return error;
	lock(&threads_lock);
	for_each_thread(thread)
		if (READ_ONCE(thread->domain) == domain && !thread->born_in)
			give_work(thread, GUEST_WORK_TICK);
	unlock(&threads_lock);
	return 0;
}

long request_guest_failure(struct call *call)
{
	struct guest_failure failure = { 0 };
	struct domain *domain;
	long error = guest_find(call, &domain);

	if (error)
		return error;
	if (READ_ONCE(domain->failed))
		memcpy(&failure, &domain->guest->failure, sizeof(failure));
	if (!domain_governs(call->domain, domain))
		failure.rip = failure.rsp = failure.address = 0;
	return caller_write(call, call->arg[1], &failure, sizeof(failure));
}

/* -EAGAIN until every other thread has left. */
long request_guest_stop(struct call *call)
{
	struct thread *thread = current();
	struct domain *domain;
	long error = guest_find(call, &domain);

	if (error)
		return error;
	if (visit_is_busy(thread, &thread->visits[domain->id]))
		return refuse(EBUSY,
			      "this thread is inside the library; return from the callback first");
	guest_fail(domain, (struct guest_failure){ .cause = GUEST_STOPPED });
	return guest_stop(domain) ? 0 : -EAGAIN;
}
