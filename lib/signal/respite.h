/*
 * A call starts over if a signal arrives while the monitor prepares it, so frequent signals could
 * keep it from ever running. One that has started over twice gets a respite: signals are blocked
 * until it returns or a timer rings. That is set to twice the work of the last try, and doubles at
 * each further one. The timer also ends a wait, so no call sleeps on a signal for much longer than
 * it takes to prepare.
 */
#ifndef JENNY_RESPITE_H
#define JENNY_RESPITE_H

#include "monitor/thread.h"
#include "syscall/call.h"

/* A call is known by its stack pointer, which differs from that of any handler in between. */
static inline struct restarts *restarts_at(struct thread *thread, unsigned long rsp)
{
	return &thread->signals.restarts[rsp * 0x9e3779b97f4a7c15 >> (64 - RESTARTS_BITS)];
}

/* Runs a call that has started over before. */
long respite_run(struct call *call, long (*run)(struct call *call));

/* For any other call that is to start over. */
void respite_note_restart(void);

/* For a thread that ends, and so never returns from its call. */
void respite_cancel(void);

/* From the real handler: the set that a signal with @info waits in. */
u64 *respite_sort(struct thread *thread, const struct signal_info *info);

/* No domain can give a timer this signal. */
static inline bool respite_is_timer(const struct signal_info *info)
{
	return info->signal == SIGSYS && info->code == SI_TIMER;
}

#endif
