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
	bool vforked;
	bool traced[SYSCALL_COUNT]; /* calls that its seccomp filters are known to stop */
	struct fd_table *fds;
	u64 file_limit_slack; /* see filters/base/limit.h */
	struct signal_action actions[SIGNAL_COUNT + 1];
	struct signal_action *displaced; /* by number: what ancestors took over; or NULL */
};

/* The gate copies these four from a visit to the thread in one move. */
#define PLACE_FIELDS                                                                               \
	struct domain *domain;                                                                     \
	struct scratch *scratch;                                                                   \
	struct visit *visit;                                                                       \
	const u8 *may_call

/* What one domain has on one thread. */
struct visit {
	PLACE_FIELDS;
	/* Its latest call out that has not returned, or else &idle_rsp. NULL before the first. */
	const void *left_by;
	unsigned long fs;
	unsigned long idle_rsp;
	char *mailbox; /* the end of its stack and TLS; NULL if it runs on the thread's own */
	u32 mailbox_used;
	u16 holds;
	bool borrowed; /* from the parent of a vfork child */
	u8 failure; /* the errno of its last failed dcall */
	stack_t altstack;
	unsigned long clear_tid, robust_list;
	struct context *context; /* in a guest, whose stack and TLS these are */
} __attribute__((aligned(32)));

struct thread {
	/* Every domain can read this page. */
	u8 selector; /* open only while the monitor is in control of this thread */
	bool crossing; /* between the check that it may enter a domain, and the entry */
	u64 pending; /* signals that wait for the monitor's exit */
	struct thread *self;
	const void *dcall_gate;
	PLACE_FIELDS;
	const void *xrstor_gate;

	/* The domain's registers while the monitor runs. Its vector registers stay live. */
	struct regs regs __attribute__((aligned(PAGE_SIZE)));
	unsigned long stack; /* the latest crossing; the monitor runs below it */
	unsigned long altstack, altstack_size;
	unsigned long stack_limit; /* a crossing below it needs a second look */
	struct process *process;
	struct thread *next, *previous;
	int tid; /* zero if it has not started, or is known to be gone */
	int retired_from; /* the pid that it had */
	struct lock starting;
	int locks_held;
	bool exact_exit; /* regs is more than the state after a syscall */
	bool rights_stale; /* it may still use a PKRU that has been replaced */
	bool asleep; /* in the monitor, with no domain's rights in hand */
	bool has_refreshed; /* a domain's calls, and has yet to await the filters */
	long interrupted_call; /* the call that just failed with EINTR, or -1 */
	unsigned long changes_seen;
	struct scratch *root_scratch;
	char *stack_base;
	char *args; /* ARGS_SIZE bytes under KEY_ARGS */
	size_t args_used;
	void *exec_pages; /* see exec_clean_up() */
	size_t exec_size;
	struct hold *holds;
	int filtering; /* how many filters are running */
	int guest_work; /* for guest_attend() */
	struct domain *failed_guest; /* whose other threads it has yet to tell */
	struct domain *born_in; /* the guest that started it; it can make no dcall */
	struct thread *lender; /* the parent of a vfork child */
	struct forking *forking;
	int visits_used;
	u64 error_owner; /* the serial of the domain that may read it */
	char error[ERROR_SIZE];
	struct signal_state signals;
	struct visit visits[DOMAIN_MAX + 1]; /* by domain; the last one is never made */
};

_Static_assert(offsetof(struct thread, crossing) == THREAD_CROSSING, "layout.h");
_Static_assert(offsetof(struct thread, dcall_gate) == THREAD_DCALL_GATE, "layout.h");
_Static_assert(offsetof(struct thread, visit) == THREAD_VISIT, "layout.h");
_Static_assert(offsetof(struct thread, may_call) == THREAD_MAY_CALL, "layout.h");
_Static_assert(offsetof(struct thread, stack_limit) == THREAD_STACK_LIMIT, "layout.h");
_Static_assert(offsetof(struct visit, left_by) == VISIT_LEFT_BY, "layout.h");
_Static_assert(offsetof(struct visit, fs) == VISIT_FS, "layout.h");
_Static_assert(offsetof(struct thread, pending) == THREAD_PENDING, "layout.h");
_Static_assert(offsetof(struct thread, domain) == THREAD_DOMAIN, "layout.h");
_Static_assert(offsetof(struct thread, scratch) == THREAD_SCRATCH, "layout.h");
_Static_assert(offsetof(struct thread, self) == THREAD_SELF, "layout.h");
_Static_assert(offsetof(struct thread, xrstor_gate) == THREAD_XRSTOR_GATE, "layout.h");
_Static_assert(offsetof(struct thread, regs) == THREAD_REGS, "layout.h");
_Static_assert(offsetof(struct thread, stack) == THREAD_STACK, "layout.h");
_Static_assert(offsetof(struct thread, altstack) == THREAD_ALTSTACK, "layout.h");
_Static_assert(offsetof(struct thread, altstack_size) == THREAD_ALTSTACK_SIZE, "layout.h");
_Static_assert(offsetof(struct regs, flags) == REGS_FLAGS, "layout.h");
_Static_assert(offsetof(struct scratch, rip) == SCRATCH_RIP, "layout.h");

/* Guards the list of the threads that share this memory. */
extern struct lock threads_lock;
extern struct thread *threads;

/* How many other processes share this memory. */
extern int vfork_children;

#define for_each_thread(thread)                                                                    \
	for (struct thread *thread = threads; (thread); (thread) = (thread)->next)

static inline struct thread *current(void)
{
	return *(struct thread *const __seg_gs *)THREAD_SELF;
}

#endif
