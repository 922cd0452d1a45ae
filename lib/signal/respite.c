#include <linux/futex.h>
#include <time.h>

#include "signal/respite.h"
#include "signal/signal.h"

#define SECOND 1000000000L
#define RESPITE_MIN (SECOND / 5000)
#define RESPITE_MAX (200 * SECOND)
#define KICK SIGNAL_BIT(SIGKILL)

/* A terminal treats a job that blocks these differently. */
#define SIGNALS_OF_TERMINAL (SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

static u64 take_late(struct signal_state *signals)
{
	return __atomic_exchange_n(&signals->late, 0, __ATOMIC_ACQ_REL);
}

u64 *respite_sort(struct thread *thread, const struct signal_info *info)
{
	struct signal_state *signals = &thread->signals;

	if (respite_is_timer(info)) {
		WRITE_ONCE(signals->held_off, 0);
		__atomic_fetch_or(&thread->pending, take_late(signals), __ATOMIC_RELEASE);
	}
	/* The kernel cannot keep these, as they are never blocked. */
	if (READ_ONCE(signals->held_off) && signal_is_reserved(info->signal) &&
	    info->code != SI_KICK)
		return &signals->late;
	return &thread->pending;
}

static long start_timer(struct thread *thread, long length)
{
	const struct itimerspec time = { .it_value = { length / SECOND, length % SECOND } };
	const struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
					.sigev_signo = SIGSYS,
					._sigev_un._tid = thread->tid };
	long error = sys(timer_create, CLOCK_MONOTONIC, &event, &thread->signals.timer);

	if (error)
		return error;
	thread->signals.timer_owner = thread->tid;
	return sys(timer_settime, thread->signals.timer, 0, &time);
}

/* A fork child has none of its parent's timers. */
void respite_cancel(void)
{
	struct thread *thread = current();

	if (thread->signals.timer_owner == thread->tid)
		sys(timer_delete, thread->signals.timer);
	thread->signals.timer_owner = 0;
}

/* Lets in what has arrived meanwhile, and returns that. */
static u64 end_respite(struct thread *thread)
{
	struct signal_state *signals = &thread->signals;

	respite_cancel();
	WRITE_ONCE(signals->held_off, 0);
	__atomic_fetch_and(&thread->pending, ~KICK, __ATOMIC_ACQ_REL);
	signal_restore_mask();
	/* With the kick, a wait that only the timer has ended is made again. */
	return __atomic_or_fetch(&thread->pending, KICK | take_late(signals), __ATOMIC_ACQ_REL) &
	       ~KICK;
}

/* What the kernel would have decided, had the first of @arrived interrupted the call. */
static bool fails_with_eintr(const struct call *call, u64 arrived)
{
	struct kernel_sigaction action = signal_get_action(__builtin_ctzl(arrived) + 1).sa;
	int command = (int)call->arg[1] & FUTEX_CMD_MASK;

	if (call->nr == __NR_futex && (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
				       command == FUTEX_WAIT_REQUEUE_PI))
		return false;
	return action.handler > (unsigned long)SIG_IGN && !(action.flags & SA_RESTART);
}

static long run_in_respite(struct call *call, long (*run)(struct call *call), long length)
{
	struct thread *thread = current();
	struct signal_state *signals = &thread->signals;
	long result;
	u64 arrived;

	WRITE_ONCE(signals->held_off, ~SIGNALS_OF_TERMINAL);
	result = signal_set_mask(signals->mask);
	/* With no timer a wait could not be ended, so the call takes its chance. */
	if (!result && start_timer(thread, length)) {
		WRITE_ONCE(signals->held_off, 0);
		signal_restore_mask();
	}
	result = result ?: run(call);
	arrived = end_respite(thread);
	if (result == -ERESTART_CALL && signals->call_was_cut && arrived &&
	    fails_with_eintr(call, arrived))
		return -EINTR;
	return result;
}

static void note(struct thread *thread, struct restarts next, long result)
{
	bool starved = result == -ERESTART_CALL && !thread->signals.call_was_cut;

	*restarts_at(thread, next.rsp) = starved ? next : (struct restarts){ 0 };
	thread->signals.call_was_cut = false;
}

void respite_note_restart(void)
{
	note(current(), (struct restarts){ current()->regs.rsp, 0 }, -ERESTART_CALL);
}

/* Time spent stopped or preempted says nothing of the work. */
static long time_worked(void)
{
	struct timespec now = { 0 };

	sys(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

long respite_run(struct call *call, long (*run)(struct call *call))
{
	struct thread *thread = current();
	struct restarts last = *restarts_at(thread, thread->regs.rsp);
	long result, start;

	/* Nothing has been tried yet, so a longer respite would not help. */
	if (READ_ONCE(thread->pending))
		return -ERESTART_CALL;
	thread->signals.call_was_cut = false;
	start = last.respite ? 0 : time_worked();
	if (!last.respite || READ_ONCE(thread->signals.held_off))
		result = run(call);
	else
		result = run_in_respite(call, run, last.respite);
	if (result == -ERESTART_CALL)
		last.respite =
			min(2 * (last.respite ?: time_worked() - start) + RESPITE_MIN, RESPITE_MAX);
	note(thread, last, result);
	return result;
}
