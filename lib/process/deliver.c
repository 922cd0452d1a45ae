/* The delivery of queued signals on the way out of the monitor. */
#include "process/deliver.h"
#include "code/code.h"
#include "domain/crossing.h"
#include "domain/guest.h"
#include "domain/key.h"
#include "domain/request.h"
#include "domain/visit.h"
#include "gate/gate.h"
#include "mechanism/mechanism.h"
#include "monitor/upcalls.h"
#include "monitor/vectors.h"
#include "process/threads.h"
#include "signal/frame.h"
#include "signal/signal.h"

/* CF, PF, AF, ZF, SF, TF, DF, OF, RF, AC and ID; IRETQ would fault on NT. */
#define FLAGS_OF_DOMAIN 0x250dd5UL

/* The default action of a fatal signal, with the exit status that goes with it. */
static _Noreturn void die_by(int signal)
{
	const struct thread *thread = current();
	const struct kernel_sigaction action = { .handler = (unsigned long)SIG_DFL };

	process_abandon_mutexes();
	sys(rt_sigaction, signal, &action, NULL, sizeof(u64));
	sys(tgkill, thread->process->pid, thread->tid, signal);
	sys(rt_sigprocmask, SIG_UNBLOCK, &(u64){ SIGNAL_BIT(signal) }, NULL, sizeof(u64));
	/* The first process of a namespace cannot signal itself to death. */
	for (;;)
		sys(exit_group, 128 + signal);
}

static u64 mask_in_force(const struct signal_state *signals)
{
	return signals->waiting ? signals->wait_mask : signals->mask;
}

static u64 handler_mask(const struct signal_action *action, int signal)
{
	u64 mask = mask_in_force(&current()->signals) | action->sa.mask;

	if (!(action->sa.flags & SA_NODEFER))
		mask |= SIGNAL_BIT(signal);
	if (action->sa.flags & SA_RESETHAND)
		signal_reset_action(signal);
	return signal_permitted_mask(&root_domain[action->owner], mask);
}

/* The handler gets a blank context: it can neither see nor redirect what was interrupted. */
static long call_handler(const struct signal_action *action, const struct signal_info *info)
{
	struct thread *thread = current();
	u64 mask = thread->signals.mask;
	struct hold hold;
	struct {
		siginfo_t info;
		ucontext_t context;
	} * shown;
	long error;

	while ((error = visit_hold(&hold, &root_domain[action->owner], action->serial)) == -EAGAIN)
		key_pause();
	if (error)
		return error;
	shown = visit_mail(&hold, sizeof(*shown));
	if (shown) {
		memset(shown, 0, sizeof(*shown));
		memcpy(&shown->info, info, sizeof(*info));
		shown->context.uc_mcontext.fpregs = &shown->context.__fpregs_mem;
		signal_assume_mask(handler_mask(action, info->signal));
		thread->signals.waiting = false;
		thread->interrupted_call = -1;
		error = crossing_call(hold.visit, action->sa.handler,
				      (unsigned long[]){ info->signal, (unsigned long)&shown->info,
							 (unsigned long)&shown->context });
		signal_assume_mask(mask);
	}
	visit_drop(&hold);
	return shown ? error : -ENOMEM;
}

long request_signal_forward(struct call *call)
{
	struct signal_info info = { 0 };
	struct signal_action action;
	int signal = (int)call->arg[0];

	if (signal < 1 || signal > SIGNAL_COUNT)
		return refuse(EINVAL, "%d is no signal", signal);
	if (call->arg[1] && caller_read(call, &info, call->arg[1], sizeof(info)))
		return refuse(EFAULT, "the siginfo is not readable; pass the handler's, or NULL");
	action = signal_get_displaced(call->domain, signal);
	if (!action.sa.handler)
		return refuse(ESRCH, "this domain has taken signal %d over from no descendant",
			      signal);
	info.signal = signal;
	action.sa.flags &= ~SA_RESETHAND;
	if (call_handler(&action, &info))
		return refuse(EFAULT, "the handler of domain %d did not run to its end",
			      action.owner);
	return 0;
}

static bool enter_handler(const struct signal_action *action, const struct signal_info *info)
{
	struct thread *thread = current();
	struct signal_state *signals = &thread->signals;
	struct signal_info shown = *info;
	unsigned long rip = thread->regs.rip;

	mechanism_forget_restart(&thread->regs);
	code_leave_stub(&thread->regs);
	if (signal_is_reserved(info->signal) && info->code > 0 && info->address == rip)
		shown.address = thread->regs.rip;
	if (!frame_push(&action->sa, &shown))
		return false;
	signals->mask = handler_mask(action, info->signal);
	signals->waiting = false;
	thread->interrupted_call = -1;
	thread->exact_exit = thread->regs.flags & FLAGS_UNUSUAL;
	return true;
}

static bool in_dcall_gate(unsigned long rip)
{
	return in_gate(rip, gate_dcall, gate_dcall_end) || dcall_is_thunk(rip);
}

void signal_force(const struct signal_info *info)
{
	struct signal_info segv = { .signal = SIGSEGV, .code = SI_KERNEL };
	struct thread *thread = current();

	/* A program that steps itself stops doing so at a dcall. */
	if (info->signal == SIGTRAP && (thread->regs.flags & FLAG_TF) &&
	    in_dcall_gate(thread->regs.rip)) {
		thread->regs.flags &= ~FLAG_TF;
		return;
	}
	for (; !in_dcall_gate(thread->regs.rip); info = &segv) {
		struct signal_action action = signal_get_action(info->signal);

		if (action.sa.handler <= (unsigned long)SIG_IGN ||
		    action.owner != thread->domain->id ||
		    (thread->signals.mask & SIGNAL_BIT(info->signal)))
			break;
		if (enter_handler(&action, info))
			return;
		if (info->signal == SIGSEGV)
			break;
	}
	code_leave_stub(&thread->regs);
	crossing_fault(info);
	die_by(info->signal);
}

void signal_force_segv(void)
{
	signal_force(&(struct signal_info){ .signal = SIGSEGV, .code = SI_KERNEL });
}

static void deliver_default(const struct signal_info *info)
{
	/* abort() fails a dcall as a fault does. */
	if (info->signal == SIGABRT && info->code == SI_TKILL &&
	    (int)info->address == current()->process->pid)
		crossing_fault(info);
	if (SIGNALS_FATAL & SIGNAL_BIT(info->signal))
		die_by(info->signal);
	signal_send(current(), info);
}

/* The kernel has found any other signal to be unblocked. Its action may have changed since. */
static void deliver(const struct signal_info *info)
{
	struct thread *thread = current();
	struct signal_state *signals = &thread->signals;
	struct signal_action action = signal_get_action(info->signal);
	u64 bit = SIGNAL_BIT(info->signal);

	if (bit & SIGNALS_RESERVED & mask_in_force(signals))
		signals->held |= bit;
	else if (action.sa.handler == (unsigned long)SIG_DFL)
		deliver_default(info);
	else if (action.sa.handler == (unsigned long)SIG_IGN)
		return;
	else if (action.owner != thread->domain->id && thread->filtering)
		signals->parked |= bit;
	else if (action.owner != thread->domain->id ||
		 (vector_features && in_dcall_gate(thread->regs.rip)))
		call_handler(&action, info);
	else if (!enter_handler(&action, info))
		signal_force_segv();
}

static void deliver_pending(struct thread *thread)
{
	struct signal_state *signals = &thread->signals;
	u64 ready;

	while ((ready = READ_ONCE(thread->pending) | (signals->held & ~mask_in_force(signals)))) {
		int signal = __builtin_ctzl(ready) + 1;
		struct signal_info info = signals->queue[signal];

		__atomic_fetch_and(&thread->pending, ~SIGNAL_BIT(signal), __ATOMIC_ACQ_REL);
		signals->held &= ~SIGNAL_BIT(signal);
		if (signal != SIGKILL)
			deliver(&info);
	}
	frame_take_up_vectors();
	/* No handler ran, so the domain has no reason to see EINTR. */
	if (thread->interrupted_call >= 0)
		regs_rewind(&thread->regs, thread->interrupted_call);
}

bool monitor_finish(void)
{
	struct thread *thread = current();
	struct signal_state *signals = &thread->signals;
	const struct regs *regs = &thread->regs;

	do {
		if (unlikely(READ_ONCE(thread->pending) | signals->held | signals->late))
			deliver_pending(thread);
		if (unlikely(READ_ONCE(thread->guest_work) | READ_ONCE(thread->domain->failed)))
			guest_attend();
		thread->interrupted_call = -1;
		signals->waiting = false;
	} while (signal_set_mask(signals->mask) || (signals->held & ~signals->mask));

	if (unlikely(READ_ONCE(thread->rights_stale)))
		WRITE_ONCE(thread->rights_stale, false);
	*thread->scratch = (struct scratch){
		.rax = regs->rax,
		.rcx = regs->rcx,
		.rdx = regs->rdx,
		.status = status_of_flags(regs->flags),
		.rip = regs->rip,
		.cs = USER_CS,
		.flags = regs->flags & FLAGS_OF_DOMAIN,
		.rsp = regs->rsp,
		.ss = USER_SS,
	};
	/* A jump there would fault inside the gate, where the domain could not be told. */
	if (unlikely(regs->rip >= USER_END)) {
		signal_force_segv();
		gate_resume();
	}
	return thread->exact_exit;
}
