/* New threads and processes. None runs domain code before its syscalls are caught. */
#include <asm/prctl.h>
#include <linux/sched.h>

#include "code/code.h"
#include "domain/guest.h"
#include "domain/visit.h"
#include "filters/policy/bind.h"
#include "gate/gate.h"
#include "mechanism/mechanism.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "process/exec.h"
#include "process/threads.h"
#include "signal/signal.h"
#include "syscall/table.h"

#define THREAD_SHAPE (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)
#define VFORK_SHAPE (CLONE_VM | CLONE_VFORK)
/* The kernel would follow these pointers with the monitor's rights. */
#define EMULATED (CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_SETTLS)
#define OPTIONS (EMULATED | CSIGNAL | CLONE_PIDFD | CLONE_SYSVSEM | CLONE_IO | CLONE_DETACHED)
#define NAMESPACES                                                                                 \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |             \
	 CLONE_NEWPID | CLONE_NEWNET)

/* Lies on the child's stack. */
struct birth {
	struct call call;
	struct thread *thread;
	unsigned long flags, stack, parent_tid, child_tid, tls;
	int pidfd; /* of a fork */
} __attribute__((aligned(16)));

void clone_child(const struct birth *birth);

static void store_id(const struct birth *birth, unsigned long flag, unsigned long address, int id)
{
	if (birth->flags & flag)
		caller_write(&birth->call, address, &id, sizeof(id));
}

static void enter_child(const struct birth *birth)
{
	struct thread *thread = current();

	if (!(birth->flags & CLONE_THREAD))
		policy_enter_process(&birth->call);
	signal_restore_mask();
	thread->regs.rax = 0;
	thread->regs.rsp = birth->stack ?: thread->regs.rsp;
	thread->visit->clear_tid = birth->flags & CLONE_CHILD_CLEARTID ? birth->child_tid : 0;
	if (birth->flags & CLONE_SETTLS)
		sys(arch_prctl, ARCH_SET_FS, birth->tls);
	store_id(birth, CLONE_CHILD_SETTID, birth->child_tid, thread->tid);
}

/* All signals are blocked, and GS is still the parent's. */
void clone_child(const struct birth *birth)
{
	struct thread *thread = birth->thread;

	thread_adopt(thread);
	if (!(birth->flags & CLONE_THREAD))
		thread->process->pid = thread->tid;
	if (birth->flags & CLONE_VFORK)
		fd_table_after_fork(thread->process->fds);
	mechanism_arm();
	enter_child(birth);
	if (birth->flags & CLONE_VFORK)
		store_id(birth, CLONE_PARENT_SETTID, birth->parent_tid, thread->tid);
	/* The id is stored before the child runs, or its exit could be overwritten. */
	lock(&thread->starting);
	unlock(&thread->starting);
}

static long finish_parent(const struct birth *birth, long id, int pidfd)
{
	signal_restore_mask();
	if (id < 0)
		return id;
	store_id(birth, CLONE_PARENT_SETTID, birth->parent_tid, (int)id);
	if (birth->flags & CLONE_PIDFD)
		store_id(birth, CLONE_PIDFD, birth->parent_tid,
			 (int)fd_adopt(birth->call.domain, pidfd));
	return id;
}

static struct thread *child_of(const struct thread *parent, struct process *process)
{
	struct thread *child = thread_alloc(process);

	if (!child)
		return NULL;
	child->regs = parent->regs;
	child->exact_exit = true;
	child->signals.mask = parent->signals.mask;
	child->signals.kernel_mask_stale = true;
	child->signals.xfeatures = parent->signals.xfeatures;
	child->signals.xsave_size = parent->signals.xsave_size;
	return child;
}

static long start_child(struct birth *birth, struct thread *child, int *pidfd)
{
	struct birth *copy = (struct birth *)child->stack - 1;

	birth->thread = child;
	*copy = *birth;
	if (signal_block_all())
		return -ERESTART_CALL;
	return gate_clone(birth->flags & ~EMULATED, (unsigned long)copy, pidfd, copy);
}

static long clone_thread(struct birth *birth)
{
	struct process *process = current()->process;
	struct thread *child = child_of(current(), process);
	int pidfd = -1;
	long id;

	if (!child)
		return -EAGAIN;
	if (visit_start_in(child, birth->call.domain)) {
		thread_retire(child);
		return -EAGAIN;
	}
	/* The host's handlers have no TLS on it. */
	if (child->born_in)
		child->signals.mask = ~SIGNALS_UNBLOCKABLE;
	__atomic_add_fetch(&process->threads, 1, __ATOMIC_SEQ_CST);
	lock(&child->starting);
	id = start_child(birth, child, &pidfd);
	if (id > 0)
		mechanism_await_thread(child);
	id = finish_parent(birth, id, pidfd);
	unlock(&child->starting);
	if (id < 0) {
		__atomic_sub_fetch(&process->threads, 1, __ATOMIC_SEQ_CST);
		thread_retire(child);
	}
	return id;
}

static long run_vfork_child(struct birth *birth, struct process *process)
{
	struct thread *parent = current();
	struct thread *child = child_of(parent, process);
	int pidfd = -1;
	long id;

	if (!child)
		return -ENOMEM;
	visit_borrow_all(child, parent);
	WRITE_ONCE(parent->asleep, true);
	__atomic_add_fetch(&vfork_children, 1, __ATOMIC_SEQ_CST);
	id = start_child(birth, child, &pidfd);
	__atomic_sub_fetch(&vfork_children, 1, __ATOMIC_SEQ_CST);
	__atomic_store_n(&parent->asleep, false, __ATOMIC_SEQ_CST);
	WRITE_ONCE(child->crossing, false);
	if (child->locks_held)
		fatal("stopped: a vfork child was killed inside the monitor, whose state it shares");
	birth->flags &= ~CLONE_PARENT_SETTID;
	id = finish_parent(birth, id, pidfd);
	/* An exec leaves the id in use, but the child has let go of this memory. */
	child->tid = 0;
	exec_clean_up(child);
	thread_retire(child);
	/* What the child has come to filter, it has filtered for itself alone. */
	mechanism_filter_calls(root_domain);
	return id;
}

/* The child shares memory, but has handlers and descriptors of its own. */
static long clone_vfork(struct birth *birth)
{
	struct process *process = heap_alloc(sizeof(*process));
	long id = -ENOMEM;

	if (!process)
		return id;
	process->threads = 1;
	process->vforked = true;
	process->catches_fatal = current()->process->catches_fatal;
	process->file_limit_slack = current()->process->file_limit_slack;
	memcpy(process->traced, current()->process->traced, sizeof(process->traced));
	process->fds = fd_table_create(current()->process->fds);
	for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
		process->actions[signal] = signal_get_action(signal);
	if (process->fds) {
		id = run_vfork_child(birth, process);
		fd_table_free(process->fds);
	}
	heap_free(process->displaced, sizeof(process->actions));
	heap_free(process, sizeof(*process));
	return id;
}

static long fork_now(void *data)
{
	struct birth *birth = data;
	struct thread *thread = current();
	struct process *process = thread->process;
	long id;

	if (signal_block_all())
		return -ERESTART_CALL;
	lock_all();
	id = sys(clone, birth->flags & ~EMULATED, 0, &birth->pidfd);
	unlock_all();
	if (id)
		return id;

	visit_keep_borrowed(thread);
	thread_forget_others();
	vfork_children = 0;
	process->pid = thread->tid = (int)sys(gettid);
	process->threads = 1;
	fd_table_after_fork(process->fds);
	thread->signals.held = thread->signals.parked = thread->signals.late = 0;
	process->vforked = false;
	for_each_visit(visit, thread)
		visit->robust_list = 0;
	/* A vfork child may not have all of the filters that its parent has. */
	mechanism_filter_calls(root_domain);
	mechanism_arm();
	return 0;
}

static long clone_fork(struct birth *birth)
{
	long id = plugin_fork(fork_now, birth);

	if (id)
		return finish_parent(birth, id, birth->pidfd);
	enter_child(birth);
	return 0;
}

static long clone_any(struct birth *birth)
{
	const struct call *call = &birth->call;
	unsigned long flags = birth->flags, shape = flags & ~OPTIONS;

	if (((flags & CLONE_PIDFD) && (flags & CLONE_PARENT_SETTID)) ||
	    (flags & CSIGNAL) > SIGNAL_COUNT)
		return -EINVAL;
	if ((flags & CLONE_PIDFD) &&
	    caller_write(call, birth->parent_tid, &(int){ -1 }, sizeof(int)))
		return -EFAULT;
	/* What shares a vfork child's memory would outlive the state that its parent lends it. */
	if (current()->process->vforked && shape == THREAD_SHAPE)
		return deny(call, EPERM, "a vfork child must exec first; use fork() for it");
	if (current()->process->vforked && shape == VFORK_SHAPE) {
		birth->flags &= ~VFORK_SHAPE;
		shape = 0;
	}
	if (flags & NAMESPACES)
		return deny(call, EPERM, "namespaces would change what paths and ids mean");
	if (((flags & CLONE_SETTLS) && birth->tls >= USER_END) || call->domain != current()->domain)
		return -EPERM;
	if (signal_is_reserved((long)(flags & CSIGNAL)))
		return deny(call, EINVAL, "the exit signal is reserved; use SIGCHLD");
	if (shape == THREAD_SHAPE && call->domain->host != root_domain && !call->domain->guest)
		return deny(call, EPERM,
			    "only a domain that shares the program's libc can start threads");
	if (shape == THREAD_SHAPE)
		return clone_thread(birth);
	code_note_child();
	if (shape == VFORK_SHAPE)
		return clone_vfork(birth);
	if (!shape)
		return clone_fork(birth);
	return deny(call, EINVAL, "these flags make neither a thread, a fork nor a vfork");
}

long rule_clone(struct call *call)
{
	return clone_any(&(struct birth){
		.call = *call,
		.flags = (u32)call->arg[0],
		.stack = call->arg[1],
		.parent_tid = call->arg[2],
		.child_tid = call->arg[3],
		.tls = call->arg[4],
	});
}

long rule_fork(struct call *call)
{
	return clone_any(&(struct birth){ .call = *call, .flags = SIGCHLD });
}

long rule_vfork(struct call *call)
{
	return clone_any(&(struct birth){ .call = *call, .flags = VFORK_SHAPE | SIGCHLD });
}
