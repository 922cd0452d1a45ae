/* Signal state as domains see it, in the kernel's layouts. */
#ifndef JENNY_SIGSTATE_H
#define JENNY_SIGSTATE_H

#include <signal.h>

#include "base/base.h"

#define SIGNAL_COUNT 64
#define XSAVE_AVX_SIZE 832
#define SIGNAL_BIT(signal) BIT((signal)-1)

/* The monitor needs these, so it always handles them and never lets them be blocked. */
#define SIGNALS_RESERVED                                                                           \
	(SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |      \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGFPE))

static inline bool signal_is_reserved(long signal)
{
	return signal > 0 && signal <= SIGNAL_COUNT && (SIGNALS_RESERVED & SIGNAL_BIT(signal));
}

struct kernel_sigaction {
	unsigned long handler, flags, restorer;
	u64 mask;
};

struct signal_action {
	struct kernel_sigaction sa;
	int owner;
	u64 serial; /* the owner's */
};

/* The part of a siginfo_t that the kernel keeps; it zeroes the rest. */
struct signal_info {
	int signal, error, code, padding;
	unsigned long address;
	unsigned long rest[3];
};

#define RESTARTS_BITS 3

/* The call that is made from @rsp has started over. */
struct restarts {
	unsigned long rsp;
	long respite; /* nanoseconds for its next try; zero until it has been timed */
};

struct signal_state {
	u64 mask; /* as the domain set it, reserved signals included */
	u64 wait_mask; /* replaces it during sigsuspend() and its like */
	u64 held; /* reserved signals that were sent while blocked */
	u64 parked; /* other domains' signals, while a filter runs */
	u64 kernel_mask; /* what is really blocked, unless kernel_mask_stale */
	bool kernel_mask_stale;
	bool waiting;

	/* See signal/respite.h. */
	bool call_was_cut; /* the call that starts over had already reached the kernel */
	u64 held_off; /* blocked until the respite ends */
	u64 late; /* reserved signals that were sent during it */
	int timer, timer_owner;
	struct restarts restarts[BIT(RESTARTS_BITS)];

	u64 xfeatures;
	u32 xsave_size;
	bool vectors_set_aside; /* the domain's are in vectors[], and the registers are initial */
	unsigned long fault[3]; /* the last fault's error code, vector and address */
	struct signal_info queue[SIGNAL_COUNT + 1]; /* by number; 0 is the latest to interrupt */
	char vectors[XSAVE_AVX_SIZE] __attribute__((aligned(64)));
};

#endif
