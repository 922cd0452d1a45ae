/* Per-thread state, which the GS base points at. */
#ifndef JENNY_THREAD_H
#define JENNY_THREAD_H

#include "base/base.h"
#include "gate/layout.h"
#include "monitor/domain.h"
#include "monitor/sigstate.h"

/* Room for the copied arguments of one call, and of the calls that its filters make. */
#define ARGS_SIZE (256 * 1024UL)

struct regs {
	unsigned long r8, r9, r10, r11, r12, r13, r14, r15;
	unsigned long rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags;
};

/*
 * Where the gates park the registers that WRPKRU needs. It carries the running domain's key:
 * no other domain sees them, and the monitor treats all of it as hostile.
 */
struct scratch {
	unsigned long rax, rcx, rdx, status;
	unsigned long rip, cs, flags, rsp, ss;
};

/* What the threads of one process share. A vfork child shares memory, but has its own. */
struct process {
	int pid;
	int threads;
	struct fd_table *fds;
	struct signal_action actions[SIGNAL_COUNT + 1];
};

struct thread {
	/* Every domain can read this page. */
	u8 selector; /* open only while the monitor is in control of this thread */
	u64 pending; /* signals that wait for the monitor's exit */
	struct domain *domain;
	struct scratch *scratch;
	struct thread *self;

	/* The domain's registers while the monitor runs. Its vector registers stay live. */
	struct regs regs __attribute__((aligned(PAGE_SIZE)));
	unsigned long stack;
	unsigned long altstack, altstack_size;
	struct process *process;
	struct thread *next, *previous;
	int tid;
	int locks_held;
	char *args; /* ARGS_SIZE bytes under KEY_ARGS */
	size_t args_used;
	unsigned long clear_tid, robust_list;
	struct signal_state signals;
};

_Static_assert(offsetof(struct thread, pending) == THREAD_PENDING, "layout.h");
_Static_assert(offsetof(struct thread, domain) == THREAD_DOMAIN, "layout.h");
_Static_assert(offsetof(struct thread, scratch) == THREAD_SCRATCH, "layout.h");
_Static_assert(offsetof(struct thread, self) == THREAD_SELF, "layout.h");
_Static_assert(offsetof(struct thread, regs) == THREAD_REGS, "layout.h");
_Static_assert(offsetof(struct thread, stack) == THREAD_STACK, "layout.h");
_Static_assert(offsetof(struct thread, altstack) == THREAD_ALTSTACK, "layout.h");
_Static_assert(offsetof(struct thread, altstack_size) == THREAD_ALTSTACK_SIZE, "layout.h");
_Static_assert(offsetof(struct regs, flags) == REGS_FLAGS, "layout.h");
_Static_assert(offsetof(struct scratch, rip) == SCRATCH_RIP, "layout.h");

static inline struct thread *current(void)
{
	return *(struct thread *const __seg_gs *)THREAD_SELF;
}

#endif
