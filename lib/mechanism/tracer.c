/*
 * The tracer's loop. It runs no filter and keeps no state: a stopped call goes ahead if the
 * thread's selector is open, and otherwise the thread resumes at the monitor's entry.
 */
#include <linux/audit.h>
#include <linux/prctl.h>
#include <linux/ptrace.h>
#include <linux/wait.h>
#include <sys/user.h>

#include "gate/gate.h"
#include "mechanism/tracer.h"
#include "monitor/frame.h"
#include "monitor/memory.h"
#include "monitor/thread.h"
#include "pku-user-delegate.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

typedef struct user_regs_struct tracee_regs;

/* A whole word, as the tracer reads one, and the image may end right after it. */
unsigned long tracer_on_guard;

static long peek(long tid, unsigned long address, unsigned long *word)
{
	return sys(ptrace, PTRACE_PEEKDATA, tid, address, word);
}

static long resume_with(long tid, const tracee_regs *regs, long request)
{
	return sys(ptrace, PTRACE_SETREGS, tid, 0, regs) ?: sys(ptrace, request, tid);
}

static long send_to_monitor(long tid, tracee_regs *regs)
{
	struct ptrace_syscall_info call = { 0 };
	long size = sys(ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);

	if (size < 0 || regs->cs != USER_CS)
		return size < 0 ? size : -EPERM;
	if (call.arch != AUDIT_ARCH_X86_64) {
		regs->rax = -ENOSYS;
		regs->orig_rax = -1;
		return resume_with(tid, regs, PTRACE_CONT);
	}
	regs->rcx = regs->rip;
	regs->rip = regs->eflags & FLAG_TF ? (unsigned long)gate_syscall_step : GATE_SYSCALL;
	regs->rax = regs->orig_rax | PKU_DELEGATE_MARK;
	regs->orig_rax = -1;
	return resume_with(tid, regs, PTRACE_CONT);
}

/*
 * Without CAP_SYS_PTRACE only a dumpable process can be read, and a change of ids ends that. So
 * the thread makes this prctl in place of its call, which waits in bits that prctl ignores.
 */
static long make_dumpable(long tid, tracee_regs *regs)
{
	regs->rcx = regs->rdi;
	regs->r11 = regs->rsi;
	regs->rdi = regs->orig_rax << 32 | PR_SET_DUMPABLE;
	regs->rsi = 1;
	regs->orig_rax = __NR_prctl;
	return resume_with(tid, regs, PTRACE_SYSCALL);
}

static long repeat_call(long tid, tracee_regs *regs)
{
	if (regs->rax)
		return -EPERM;
	regs->rax = regs->rdi >> 32;
	regs->rdi = regs->rcx;
	regs->rsi = regs->r11;
	regs->rip -= 2;
	regs->orig_rax = -1;
	return resume_with(tid, regs, PTRACE_CONT);
}

/* A domain can zero its GS base, but give it no other value. */
static long judge_call(long tid, tracee_regs *regs)
{
	bool has_state = touches_window(regs->gs_base, 1);
	unsigned long closed = SELECTOR_CLOSED;
	long error;

	/* The kernel kills a thread that is sent elsewhere from a vsyscall. Those read clocks. */
	if ((long)regs->rip < 0)
		return sys(ptrace, PTRACE_CONT, tid);
	error = peek(tid,
		     has_state ? regs->gs_base + THREAD_SELECTOR : (unsigned long)&tracer_on_guard,
		     &closed);
	if (error)
		return error == -EIO ? make_dumpable(tid, regs) : error;
	if (!(u8)closed)
		return sys(ptrace, PTRACE_CONT, tid);
	return has_state ? send_to_monitor(tid, regs) : -EPERM;
}

/*
 * Reserved signals are never blocked, and each stop gives a sender time for another, so frames
 * could pile up before the handler's first instruction. True if one of them has this signal.
 */
static bool is_stacked_already(long tid, const tracee_regs *regs)
{
	unsigned long rip = regs->rip, at = regs->rsp, signal = 0, code = 0;
	siginfo_t info = { 0 };

	if (rip != (unsigned long)gate_signal || sys(ptrace, PTRACE_GETSIGINFO, tid, 0, &info) ||
	    !signal_is_reserved(info.si_signo) || info.si_code > 0)
		return false;
	for (int depth = 0; depth < SIGNAL_COUNT && rip == (unsigned long)gate_signal; depth++) {
		const struct frame *frame = (const struct frame *)at;

		if (peek(tid, (unsigned long)&frame->info.signal, &signal) ||
		    peek(tid, (unsigned long)&frame->info.code, &code) ||
		    peek(tid, (unsigned long)&frame->context.regs.rip, &rip) ||
		    peek(tid, (unsigned long)&frame->context.regs.rsp, &at))
			return false;
		if ((int)signal == info.si_signo && (int)code == info.si_code)
			return true;
	}
	return false;
}

static long pass_signal(long tid, tracee_regs *regs, int signal)
{
	long error = 0;

	/* R11 is dead after a syscall, and tells the monitor which one was cut short. */
	if ((int)regs->orig_rax >= 0 && regs->rcx == regs->rip) {
		regs->r11 = regs->orig_rax | PKU_DELEGATE_MARK;
		error = sys(ptrace, PTRACE_SETREGS, tid, 0, regs);
	}
	return error ?:
		       sys(ptrace, PTRACE_CONT, tid, 0, is_stacked_already(tid, regs) ? 0 : signal);
}

static long handle_stop(long tid, int signal, int event)
{
	tracee_regs regs = { 0 };
	long error;

	/* Job control: the thread stays stopped until SIGCONT. */
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
		return sys(ptrace, PTRACE_LISTEN, tid);
	if (event && event != PTRACE_EVENT_SECCOMP)
		return sys(ptrace, PTRACE_CONT, tid);
	error = sys(ptrace, PTRACE_GETREGS, tid, 0, &regs);
	if (error)
		return error;
	if (event)
		return judge_call(tid, &regs);
	return signal == SYSCALL_STOP ? repeat_call(tid, &regs) : pass_signal(tid, &regs, signal);
}

void tracer_serve(void)
{
	for (;;) {
		int status = 0;
		long tid = sys(wait4, -1, &status, __WALL), error;

		if (tid < 0 && tid != -EINTR)
			sys(exit_group, 0);
		if (tid < 0 || (status & 0xff) != 0x7f)
			continue;
		error = handle_stop(tid, status >> 8 & 0xff, status >> 16);
		/* ESRCH: it is being killed already. PTRACE_KILL works whatever its ids are now. */
		if (error && error != -ESRCH)
			sys(ptrace, PTRACE_KILL, tid);
	}
}
