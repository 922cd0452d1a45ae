/* The stacks and TLS that threads use in a guest. */
#include "domain/guest.h"
#include "domain/crossing.h"
#include "domain/key.h"
#include "domain/request.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "monitor/memory.h"
#include "signal/frame.h"

/* libc tells the owners of its locks apart by the thread id that it keeps in the TLS. */
static void enter_context(struct thread *thread, struct visit *visit, struct context *context)
{
	visit->context = context;
	visit->idle_rsp = context->rsp;
	visit->fs = context->fs;
	if (context->tid_address)
		caller_write(&(struct call){ .domain = visit->domain }, context->tid_address,
			     &thread->tid, sizeof(thread->tid));
}

long guest_prepare_visit(struct thread *thread, struct visit *visit, struct domain *domain)
{
	struct guest *guest = domain->guest;
	struct context *context = guest->server == thread ? &guest->first : guest->idle;
	long error;

	if (visit->mailbox)
		return 0;
	if (thread->born_in == domain)
		return visit_open_bare(thread, visit, domain);
	if (!context)
		return -ECHILD;
	error = visit_open_bare(thread, visit, domain);
	if (error)
		return error;
	if (context == guest->idle)
		guest->idle = context->next;
	enter_context(thread, visit, context);
	return 0;
}

void guest_end_visit(struct visit *visit)
{
	struct guest *guest = visit->domain->guest;

	if (visit->context == &guest->first) {
		guest->server = NULL;
	} else if (visit->context) {
		visit->context->next = guest->idle;
		guest->idle = visit->context;
	} else {
		guest->threads_left++;
	}
}

void guest_drop_contexts(struct guest *guest)
{
	for (struct context *context; (context = guest->idle);) {
		guest->idle = context->next;
		heap_free(context, sizeof(*context));
	}
}

static long claim(struct domain *domain, u64 serial)
{
	long error;

	lock(&domains_lock);
	error = domain->serial != serial ? -ESRCH : domain->guest->server ? -EAGAIN : 0;
	if (!error)
		domain->guest->server = current();
	unlock(&domains_lock);
	return error;
}

long guest_serve(struct domain *domain, u64 serial,
		 long (*start)(struct visit *visit, const void *data), const void *data)
{
	struct thread *thread = current();
	struct visit *visit = &thread->visits[domain->id];
	struct hold hold;
	long result = claim(domain, serial);
	bool held;

	if (result)
		return result;
	result = visit_hold(&hold, domain, serial);
	held = !result;
	if (held) {
		/* A handler that called the guest would find it half made. */
		thread->filtering++;
		result = start(visit, data);
		thread->filtering--;
	}
	lock(&domains_lock);
	if (held)
		visit_drop(&hold);
	if (held && visit->context == &domain->guest->first)
		visit_end(visit);
	else if (domain->serial == serial)
		domain->guest->server = NULL;
	unlock(&domains_lock);
	return result;
}

long guest_run(struct visit *visit, unsigned long rip, unsigned long rsp)
{
	struct guest *guest = visit->domain->guest;

	visit->idle_rsp = rsp;
	guest->made.rsp = 0;
	crossing_call(visit, (unsigned long)gate_jump, (unsigned long[]){ rip, rsp, 0 });
	return guest->made.rsp && !READ_ONCE(visit->domain->failed) ? 0 : -ECANCELED;
}

static long grow_context(struct visit *visit, const void *unused)
{
	struct guest *guest = visit->domain->guest;
	struct context *context = heap_alloc(sizeof(*context));

	(void)unused;
	if (!context)
		return -ENOMEM;
	guest->contexts++;
	guest->made_rip = 0;
	crossing_call(visit, guest->thread_hook, (unsigned long[3]){ 0 });
	if (guest->made_rip) {
		enter_context(current(), visit, &guest->made);
		visit->context = &guest->first;
	}
	if (!guest->made_rip || guest_run(visit, guest->made_rip, guest->made.rsp)) {
		heap_free(context, sizeof(*context));
		guest_fail(visit->domain, (struct guest_failure){ .cause = GUEST_NO_THREAD });
		return -ECANCELED;
	}
	*context = guest->made;
	enter_context(current(), visit, context);
	return 0;
}

long guest_make_context(struct domain *domain, u64 serial)
{
	long error = guest_serve(domain, serial, grow_context, NULL);

	if (error == -EAGAIN)
		key_pause();
	/* The next try says why. */
	return error == -EAGAIN || error == -ECANCELED || error == -ESRCH ? 0 : error;
}

/* The first time, the arguments are the guest's two hooks and its report. */
__attribute__((target("fsgsbase"))) long request_guest_park(struct call *call)
{
	struct thread *thread = current();
	struct guest *guest = call->domain->guest;

	if (!guest || guest->server != thread || !crossing_is_nested())
		return refuse(EPERM, "only a guest that is being started can park");
	guest->made.rsp = round_down(thread->regs.rsp - RED_ZONE, 16);
	guest->made.fs = __builtin_ia32_rdfsbase64();
	if (!guest->started) {
		guest->thread_hook = call->arg[0];
		guest->fork_hook = call->arg[1];
		guest->report = call->arg[2] % USER_END;
	}
	crossing_abandon(0);
}
