/* What the monitor and hosted code exchange about a guest. */
#ifndef JENNY_GUEST_ABI_H
#define JENNY_GUEST_ABI_H

#include "base/base.h"

#define GUEST_PLAN_MAX BIT(28)
#define GUEST_THREADS_MAX 1024
#define GUEST_STACK_SIZE (8 * 1024 * 1024UL)
#define GUEST_GUARD_SIZE (64 * 1024UL)

/* A call fails when more ticks than this have found it running. */
#define GUEST_TICKS 8

/* How to start a guest. It holds no pointers, so that it can cross an exec. */
struct guest_plan {
	u64 memory_limit; /* zero for none */
	u32 threads; /* how many it may start for itself */
	u32 program_size;
	u32 file_size; /* if not zero, AT_EXECFD names a sealed file with these bytes */
	u32 text_size;
	/* The program, the file, then strings: the loader's one variable, a name, and any more. */
	char bytes[];
};

static inline size_t guest_plan_size(const struct guest_plan *plan)
{
	return sizeof(*plan) + plan->program_size + plan->file_size + plan->text_size;
}

enum guest_cause {
	GUEST_HEALTHY,
	GUEST_SIGNAL, /* a fault, or one that it sent itself */
	GUEST_EXIT,
	GUEST_TIME,
	GUEST_MEMORY,
	GUEST_MAPPINGS,
	GUEST_TRESPASS, /* a dcall that it may not make */
	GUEST_FORK,
	GUEST_NO_THREAD,
	GUEST_STOPPED,
	/* In a helper process only. */
	GUEST_LOST,
	GUEST_LEFT, /* by a jump out of a signal handler */
	GUEST_STAYED, /* with the parent of a fork */
};

#define GUEST_REFUSAL "the library has failed; see jenny_lib_error(), and reset it"

/* What a call into a guest that has failed sets errno to. */
static inline int guest_errno(int cause)
{
	return cause == GUEST_SIGNAL				? EFAULT :
	       cause == GUEST_TIME				? ETIMEDOUT :
	       cause == GUEST_MEMORY || cause == GUEST_MAPPINGS ? ENOMEM :
								  ECANCELED;
}

struct guest_failure {
	int cause;
	int value; /* the signal, or the exit status */
	bool is_fault;
	unsigned long rip, rsp, address; /* zero for a domain that has been released */
};

/* Either end may be the guest's, and that one must be wholly its own. */
struct guest_copy {
	unsigned long to, from, size;
	bool to_guest;
};

#endif
