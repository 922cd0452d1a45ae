/* A thread's signal mask: the one that domains see, and the real one. */
#include "gate/gate.h"
#include "monitor/frame.h"
#include "signal/signal.h"

/* A signal that arrives once the call has run marks the mask stale again. */
static long set_kernel_mask(u64 mask)
{
	struct thread *thread = current();
	struct signal_state *signals = &thread->signals;
	const unsigned long arg[6] = { SIG_SETMASK, (unsigned long)&mask, 0, sizeof(mask) };

	if (mask == signals->kernel_mask && !READ_ONCE(signals->kernel_mask_stale))
		return READ_ONCE(thread->pending) ? -ERESTART_CALL : 0;
	WRITE_ONCE(signals->kernel_mask_stale, false);
	if (gate_call(__NR_rt_sigprocmask, arg, PKRU_MONITOR)) {
		signals->kernel_mask_stale = true;
		return -ERESTART_CALL;
	}
	signals->kernel_mask = mask;
	return 0;
}

long signal_set_mask(u64 mask)
{
	struct signal_state *signals = &current()->signals;
	long error = set_kernel_mask((mask | signals->parked | READ_ONCE(signals->held_off)) &
				     ~SIGNALS_UNBLOCKABLE & ~SIGNALS_RESERVED);

	if (!error)
		signals->mask = mask & ~SIGNALS_UNBLOCKABLE;
	return error;
}

/* If a signal waits, the exit that delivers it sets the real mask. */
void signal_assume_mask(u64 mask)
{
	if (signal_set_mask(mask))
		current()->signals.mask = mask & ~SIGNALS_UNBLOCKABLE;
}

long signal_block_all(void)
{
	return set_kernel_mask(~0UL);
}

void signal_restore_mask(void)
{
	signal_set_mask(current()->signals.mask);
}

void signal_send(const struct thread *thread, const struct signal_info *info)
{
	struct frame whole = { .info = *info };

	sys(rt_tgsigqueueinfo, thread->process->pid, thread->tid, info->signal, &whole.info);
}

void signal_kick(const struct thread *thread)
{
	signal_send(thread, &(struct signal_info){ .signal = SIGSYS, .code = SI_KICK });
}
