/* The calls between domains that a thread is in the middle of. They lie on its monitor stack. */
#ifndef JENNY_CROSSING_H
#define JENNY_CROSSING_H

#include "domain/dcall.h"
#include "monitor/thread.h"

struct crossing {
	unsigned long rsp, saved[6]; /* the caller's */
	u32 mxcsr;
	u16 x87_control;
	const struct dcall *dcall;
	struct visit *caller;
	const void *previous; /* what caller->left_by was */
	unsigned long callee_rsp;
};

_Static_assert(offsetof(struct crossing, mxcsr) == CROSSING_MXCSR, "layout.h");
_Static_assert(offsetof(struct crossing, dcall) == CROSSING_DCALL, "layout.h");
_Static_assert(offsetof(struct crossing, callee_rsp) == CROSSING_CALLEE_RSP, "layout.h");
_Static_assert(sizeof(struct crossing) == CROSSING_SIZE, "layout.h");

/* Leaves @thread with no call in progress. */
void crossing_reset(struct thread *thread, unsigned long stack_top);

/*
 * Runs @work, and then gives the interrupted domain its registers back. Meanwhile only its stack
 * pointer is the domain's, so no emulated call may be made for it.
 */
long crossing_set_aside(long (*work)(void *data), void *data);

/*
 * From such work: runs @function in a held visit. Returns 0, -EFAULT if it crashed, or -ELOOP.
 * @filter is what crossing_filter() gives meanwhile.
 */
long crossing_enter(struct visit *visit, unsigned long function, const void *filter,
		    const unsigned long arg[3]);

/* Both in one. */
long crossing_call(struct visit *visit, unsigned long function, const unsigned long arg[3]);

/* With domains_lock held: until that is released, @thread can return but start no call. */
void crossing_detain(struct thread *thread);

/* The filter that the monitor called last, if the current domain runs as that; else NULL. */
const void *crossing_filter(void);

/* The domain that called the current one, or NULL. */
struct domain *crossing_caller(void);

/*
 * Forgets the calls that the current domain has jumped out of, which may leave the running C
 * code no more stack than it has. Returns whether one more call fits. The caller must go on to
 * take domains_lock.
 */
bool crossing_reclaim(void);

/* Fails the call that the current domain is serving. Returns if it is the root, or serves none. */
void crossing_fault(const struct signal_info *info);

/* Ends the latest call with @error, or with none if the monitor made it. */
_Noreturn void crossing_abandon(int error);

/* Whether the monitor made the latest call. */
bool crossing_is_nested(void);

/* How often this has been called during the latest call, up to 15. */
unsigned int crossing_tick(void);

/* Makes a return into a guest that has failed fault at once. */
void crossing_cut_off_failed(void);

/* A thread ends only with the consent of every domain that waits for a call on it. */
bool crossing_may_end_thread(void);

/* Sets the current errno of @visit, and keeps it for jenny_dcall_failed(). */
void crossing_report(struct visit *visit, unsigned long fs, int error);

#endif
