/* Per-thread state, which the GS base points at. */
#ifndef JENNY_THREAD_H
#define JENNY_THREAD_H

#include "base/base.h"
#include "gate/layout.h"
#include "monitor/domain.h"
#include "monitor/lock.h"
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

/* scratch->status is AX after LAHF and SETO. */
static inline unsigned long status_of_flags(unsigned long flags)
{
	return (flags & 0xff) << 8 | (flags >> 11 & 1);
}

static inline unsigned long flags_with_status(unsigned long flags, unsigned long status)
{
	return (flags & ~0x8d5UL) | (status >> 8 & 0xd5) | (status & 1) << 11;
}

/* What the threads of one process share. A vfork child shares memory, but has its own. */
struct process {
	int pid;
	int threads;
	bool catches_fatal;
	struct fd_table *fds;
	u64 file_limit_slack; /* see loader/limit.h */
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
	int tid; /* zero if it has not started, or is known to be gone */
	int retired_from; /* the pid that it had */
	struct lock starting;
	int locks_held;
	bool exact_exit; /* regs is more than the state after a syscall */
	long interrupted_call; /* the call that just failed with EINTR, or -1 */
	struct scratch *root_scratch;
	char *stack_base;
	char *args; /* ARGS_SIZE bytes under KEY_ARGS */
	size_t args_used;
	unsigned long clear_tid, robust_list;
	void *exec_pages; /* see exec_clean_up() */
	size_t exec_size;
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

/* Sizes the signal stacks for frames of @frame_size bytes. */
void thread_init(size_t frame_size);

/* A thread that has not started yet, on the list. NULL if there is no memory. */
struct thread *thread_alloc(struct process *process);

/* Takes @thread off the list. Its pages are used again once the kernel says that it is gone. */
void thread_retire(struct thread *thread);

/* In a fork child: retires every other thread. */
void thread_forget_others(void);

/* Gives the calling thread @thread as its GS base and signal stack. */
void thread_adopt(struct thread *thread);

/* Guards the list of the threads that share this memory. */
extern struct lock threads_lock;
extern struct thread *threads;

#define for_each_thread(thread)                                                                    \
	for (struct thread *thread = threads; (thread); (thread) = (thread)->next)

/* Does what the kernel would for a thread that ends, with the rights of its domain. */
void thread_abandon_mutexes(struct thread *thread);

/* Marks the robust mutexes of every thread of this process, which is about to end. */
void process_abandon_mutexes(void);
bool process_holds_mutexes(void);

static inline struct thread *current(void)
{
	return *(struct thread *const __seg_gs *)THREAD_SELF;
}

#endif
