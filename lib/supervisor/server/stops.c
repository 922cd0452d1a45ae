/*
 * A signal takes a thread out of its wait for an answer. It then stops here before any handler
 * runs, and stays until its worker has a result for its registers. Errands start from such a stop.
 */
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "supervisor/server/job.h"
#include "supervisor/server/keeper.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define SYSCALL_LENGTH 2

static struct seccomp_data call_in(const struct user_regs_struct *regs)
{
	return (struct seccomp_data){
		.nr = (int)regs->orig_rax,
		.instruction_pointer = regs->rip,
		.args = { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
	};
}

/* Leaves the task after @call with @result, or before it. */
static void place(const struct task *task, const struct seccomp_data *call, bool after, long result)
{
	struct user_regs_struct regs;

	if (ptrace(PTRACE_GETREGS, task->tid, 0, &regs))
		return;
	regs.rdi = call->args[0];
	regs.rsi = call->args[1];
	regs.rdx = call->args[2];
	regs.r10 = call->args[3];
	regs.r8 = call->args[4];
	regs.r9 = call->args[5];
	regs.orig_rax = after ? call->nr & ~NUMBER_TAG : -1;
	regs.rax = after ? result : call->nr & ~NUMBER_TAG;
	regs.rip = task->call.instruction_pointer - (after ? 0 : SYSCALL_LENGTH);
	ptrace(PTRACE_SETREGS, task->tid, 0, &regs);
}

static void set_masked(struct task *task, bool masked)
{
	const u64 all = ~0UL;

	if (masked == task->masked)
		return;
	if (masked)
		ptrace(PTRACE_GETSIGMASK, task->tid, sizeof(all), &task->mask);
	ptrace(PTRACE_SETSIGMASK, task->tid, sizeof(all), masked ? &all : &task->mask);
	task->masked = masked;
}

void stop_resume(const struct task *task, int signal)
{
	ptrace(task->errand_state ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, 0, (long)signal);
}

static int signal_of(int status)
{
	return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

static void go_on(const struct task *task, int status)
{
	if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
		ptrace(PTRACE_LISTEN, task->tid, 0, 0);
	else
		stop_resume(task, signal_of(status));
}

/* The kernel queues a signal again if it is passed on while it is blocked. */
static void launch(struct task *task, int status)
{
	set_masked(task, true);
	place(task, &task->errand, false, 0);
	task->errand_state = ERRAND_LAUNCHED;
	stop_resume(task, signal_of(status));
}

/* The kernel acts on a restart code, and on a group's stop, only on the way to a signal. */
static void release(struct task *task, int status)
{
	set_masked(task, false);
	place(task, &task->call, task->request == TASK_RELEASE, task->result);
	task->errand = task->call;
	task->may_pass = task->request == TASK_REPEAT;
	if (WSTOPSIG(status) == SYSCALL_STOP)
		ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
	go_on(task, status);
}

void stop_advance(struct task *task)
{
	int status = task->stop;

	if (task->request == TASK_IDLE)
		return;
	if (!status) {
		ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
		return;
	}
	task->stop = 0;
	if (task->request == TASK_LAUNCH)
		launch(task, status);
	else
		release(task, status);
	task->request = TASK_IDLE;
	pthread_cond_broadcast(&task->changed);
}

/* Other threads can change the code that it runs, but only the errand itself may pass. */
static void take_errand_stop(struct task *task, int status)
{
	struct user_regs_struct regs;
	struct seccomp_data call;

	if (ptrace(PTRACE_GETREGS, task->tid, 0, &regs))
		return;
	call = call_in(&regs);
	if (task->errand_state == ERRAND_LAUNCHED && !same_call(&call, &task->errand)) {
		kill(task->tid, SIGKILL);
		return;
	}
	if (task->errand_state == ERRAND_LAUNCHED) {
		task->errand_state = ERRAND_ENTERED;
		task->may_pass = true;
		set_masked(task, !task->unmask_errand);
		stop_resume(task, 0);
		return;
	}
	task->result = (long)regs.rax;
	task->errand_state = ERRAND_NONE;
	task->stop = status;
	pthread_cond_broadcast(&task->changed);
}

/* An inner filter has asked for the call. With another number, the outer one does too. */
static void redirect(struct task *task)
{
	struct user_regs_struct regs;
	struct seccomp_data call;

	if (ptrace(PTRACE_GETREGS, task->tid, 0, &regs))
		return;
	call = call_in(&regs);
	if (task->may_pass && same_call(&call, &task->errand)) {
		task->may_pass = false;
	} else {
		task->redirected = call;
		ptrace(PTRACE_POKEUSER, task->tid, offsetof(struct user, regs.orig_rax),
		       regs.orig_rax | NUMBER_TAG);
	}
	stop_resume(task, 0);
}

/* A call that has not begun must not fail with EINTR. */
static void check_interrupted(const struct task *task)
{
	struct user_regs_struct regs;
	struct seccomp_data call;

	if (ptrace(PTRACE_GETREGS, task->tid, 0, &regs) || (long)regs.orig_rax < 0 ||
	    (long)regs.rax != -RESTART_OR_FAIL)
		return;
	call = call_in(&regs);
	if (!(task->may_be_cut_short && same_call(&call, &task->call) &&
	      call.instruction_pointer == task->call.instruction_pointer) &&
	    program_notifies(&call))
		regs.rax = -RESTART_ALWAYS;
	regs.orig_rax &= ~NUMBER_TAG;
	ptrace(PTRACE_SETREGS, task->tid, 0, &regs);
}

bool stop_take(struct task *task, int status)
{
	if (status >> 16 == PTRACE_EVENT_SECCOMP) {
		redirect(task);
		/* Any stop uses up an interruption. */
		stop_advance(task);
	} else if (task->errand_state && WSTOPSIG(status) == SYSCALL_STOP) {
		take_errand_stop(task, status);
	} else if (task->errand_state) {
		go_on(task, status);
	} else if (!task_is_held(task)) {
		check_interrupted(task);
		go_on(task, status);
	} else {
		task->stop = status;
		stop_advance(task);
		return task->stop;
	}
	return false;
}
