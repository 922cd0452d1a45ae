/*
 * The real signal handler: works out what was interrupted. It runs on the alternate stack,
 * may itself be interrupted, and takes no lock.
 */
#include <linux/audit.h>

#include "code/code.h"
#include "domain/key.h"
#include "engine/engine.h"
#include "gate/gate.h"
#include "mechanism/mechanism.h"
#include "monitor/upcalls.h"
#include "process/deliver.h"
#include "signal/frame.h"
#include "signal/respite.h"
#include "signal/signal.h"

#define SYS_USER_DISPATCH 2

bool interrupt_enter(struct frame *frame, u8 selector);
bool interrupt_handle(void);

/* Domains cannot send a reserved signal with a positive code: only the CPU and kernel do. */
static bool is_fault(const struct signal_info *info)
{
	return signal_is_reserved(info->signal) && info->code > 0;
}

static bool is_trapped_call(const struct signal_info *info)
{
	return info->signal == SIGSYS && info->code == SYS_USER_DISPATCH;
}

/* A kick takes the one slot that no signal can need. */
static void enqueue(struct thread *thread, const struct signal_info *info)
{
	bool is_kick = (info->signal == SIGSYS && info->code == SI_KICK) || respite_is_timer(info);
	int slot = is_kick ? SIGKILL : info->signal;

	thread->signals.queue[slot] = *info;
	__atomic_fetch_or(respite_sort(thread, info), SIGNAL_BIT(slot), __ATOMIC_RELEASE);
}

static _Noreturn void die_in_monitor(const struct frame *frame)
{
	fatal("stopped: signal %d inside the monitor at 0x%lx; the program has misused a gate",
	      frame->info.signal, frame->context.regs.rip);
}

/* Edits the kernel's frame, from which the monitor goes on. */
static void resume_monitor(struct thread *thread, struct frame *frame)
{
	struct xsave_note *note = (void *)(frame->context.vectors + XSAVE_NOTE_OFFSET);
	unsigned long *rip = &frame->context.regs.rip;

	/* On AMD, the first releases of Linux 6.12 mark PKRU as absent, which opens every key. */
	note->header[0] |= XFEATURE_PKRU;
	/* A domain has left an x87 exception pending, for whoever wipes those registers. */
	if (is_fault(&frame->info) && frame->info.signal == SIGFPE &&
	    in_gate(*rip, gate_dcall, gate_dcall_end)) {
		((struct _fpstate *)frame->context.vectors)->swd = 0;
		return;
	}
	if (is_fault(&frame->info)) {
		if (!in_gate(*rip, gate_access, gate_access_end))
			die_in_monitor(frame);
		*rip = (unsigned long)gate_access_fault;
		return;
	}
	enqueue(thread, &frame->info);
	frame->context.mask |= ~SIGNALS_RESERVED;
	thread->signals.kernel_mask_stale = true;
	if (in_gate(*rip, gate_call_check, gate_call_returned)) {
		/* RCX is zero until the syscall instruction has run. */
		thread->signals.call_was_cut |= frame->context.regs.rcx != 0;
		*rip = (unsigned long)gate_call_restart;
	} else if (in_gate(*rip, gate_exit, gate_exit_closed)) {
		*rip = (unsigned long)gate_resume;
	}
}

/*
 * Turns registers from inside the syscall gate into the domain's, from before the call or
 * after it. A domain may have jumped here, so nothing but its own values goes into them.
 */
static void leave_syscall_gate(struct thread *thread, struct regs *regs)
{
	const struct scratch *scratch = thread->scratch;
	unsigned long rip = regs->rip, nr = regs->rax;

	regs->rip = regs->rcx;
	if (rip >= (unsigned long)gate_syscall_parked) {
		nr = scratch->rax;
		regs->rdx = scratch->rdx;
		regs->rip = scratch->rip;
	}
	if (rip >= (unsigned long)gate_syscall_flags_parked)
		regs->flags = flags_with_status(regs->flags, scratch->status);
	if (rip < (unsigned long)gate_syscall_returned)
		regs_rewind(regs, (long)nr);
	else if (rip > (unsigned long)gate_syscall_returned)
		regs->rax = regs->r11;
	/* After the slow path, what stands for the number is the result. */
	if (rip >= (unsigned long)gate_syscall_returned && regs->rax == -(unsigned long)EINTR &&
	    (u32)nr < SYSCALL_COUNT)
		thread->interrupted_call = (u32)nr;
	regs->rcx = regs->r11 = 0;
}

static void leave_exit_gate(const struct scratch *scratch, struct regs *regs)
{
	regs->rax = scratch->rax;
	regs->rcx = scratch->rcx;
	regs->rdx = scratch->rdx;
	regs->rsp = scratch->rsp;
	regs->rip = scratch->rip;
	regs->flags = scratch->flags;
}

/* Makes the interrupted context the thread's. The frame is dead afterwards. */
static void adopt(struct thread *thread, const struct frame *frame)
{
	const struct frame_context *context = &frame->context;
	struct signal_state *signals = &thread->signals;
	int signal = frame->info.signal;

	if (!frame_adopt_vectors(frame, !signal_is_reserved(signal)))
		die_in_monitor(frame);
	signals->fault[0] = context->error;
	signals->fault[1] = context->vector;
	signals->fault[2] = context->address;
	signals->queue[0] = frame->info;
	signals->kernel_mask = context->mask;
	if (!signal_is_reserved(signal))
		signals->kernel_mask |=
			SIGNAL_BIT(signal) |
			(thread->process->actions[signal].sa.mask & ~SIGNALS_RESERVED);
	if (!is_fault(&frame->info))
		enqueue(thread, &frame->info);
	thread->regs = context->regs;
	thread->exact_exit = true;
}

/* Returns true if a domain was interrupted. Who that was follows from @selector, never PKRU. */
bool interrupt_enter(struct frame *frame, u8 selector)
{
	struct thread *thread = current();
	struct regs *regs = &frame->context.regs;
	unsigned long rip = regs->rip;
	bool fault = is_fault(&frame->info);
	bool in_syscall = in_gate(rip, gate_syscall, gate_syscall_end);
	bool in_exit = in_gate(rip, gate_exit_closed, gate_exit_end);
	bool stepped = frame->info.signal == SIGTRAP && rip == (unsigned long)gate_syscall;

	if (frame->context.cs != USER_CS)
		fatal("stopped: the program left 64-bit mode; only x86-64 code can be confined");
	if (in_gate(rip, gate_signal, gate_signal_open) && !fault) {
		enqueue(thread, &frame->info);
		thread->signals.kernel_mask_stale = true;
		gate_signal_restart(regs->rsp, selector);
	}
	if (selector == SELECTOR_OPEN && !in_syscall) {
		resume_monitor(thread, frame);
		return false;
	}
	/* Anywhere else in a gate, registers may hold what was read with the monitor's rights. */
	if (in_gate(rip, gate_begin, gate_end) && !stepped &&
	    !in_gate(rip, gate_dcall, gate_dcall_end) && !in_gate(rip, gate_xrstor, gate_start) &&
	    !in_gate(rip, gate_request, gate_request_end) && (fault || !(in_syscall || in_exit)))
		die_in_monitor(frame);
	adopt(thread, frame);
	if (in_syscall && !fault)
		leave_syscall_gate(thread, &thread->regs);
	else if (in_exit)
		leave_exit_gate(thread->scratch, &thread->regs);
	return true;
}

static void run_caught_call(struct regs *regs)
{
	code_note_trap(regs);
	current()->exact_exit = regs->flags & FLAGS_UNUSUAL;
	engine_run((u32)regs->rax);
}

static void run_trapped_call(struct regs *regs, const struct signal_info *info)
{
	u32 architecture = info->rest[0] >> 32;

	if (info->address != regs->rip)
		fatal("stopped: a syscall lost its return address; use the syscall instruction");
	if (architecture != AUDIT_ARCH_X86_64) {
		regs->rax = -ENOSYS;
		return;
	}
	run_caught_call(regs);
}

/* The kernel drops a trap's SIGSYS if a sent one is pending. The call has then not run. */
static void recover_merged_call(struct regs *regs)
{
	u16 instruction;

	if (mechanism_trapped_last(current()) && regs->rcx == regs->rip &&
	    !((regs->r11 ^ regs->flags) & ~FLAG_RF) &&
	    !domain_read(current()->domain, &instruction, regs->rip - 2, 2) &&
	    instruction == 0x050f)
		regs_rewind(regs, (long)regs->rax);
}

/*
 * With the selector closed, the dcall gate holds only what the domain may see, and the domain
 * can run all of it but the step from a WRPKRU to the opening. That step starts over.
 * Returns true if the signal was only the gate's own business.
 */
static bool settle_dcall_gate(struct regs *regs, const struct signal_info *info)
{
	const char *raise =
		regs->rip < (unsigned long)gate_return_raise ? gate_dcall_raise : gate_return_raise;
	const char *open = raise == gate_dcall_raise ? gate_dcall_open : gate_return_open;

	if (info->signal == SIGILL && is_fault(info) &&
	    (regs->rip == (unsigned long)gate_dcall_poke ||
	     regs->rip == (unsigned long)gate_return_poke)) {
		regs->rip += 2;
		return true;
	}
	if (!in_gate(regs->rip, raise + 1, open) || (is_fault(info) && info->signal != SIGTRAP))
		return false;
	regs->rip = (unsigned long)raise;
	/* Single steps would never get past this point. */
	regs->flags &= ~FLAG_TF;
	return true;
}

static bool pop(struct regs *regs, unsigned long *to)
{
	regs->rsp += sizeof(*to);
	return !domain_read(current()->domain, to, regs->rsp - sizeof(*to), sizeof(*to));
}

static bool load_for_domain(const struct regs *regs, unsigned long operand)
{
	const struct thread *thread = current();

	frame_take_up_vectors();
	return !gate_load_vectors(operand,
				  (regs->rdx << 32 | (u32)regs->rax) & thread->signals.xfeatures,
				  READ_ONCE(thread->domain->pkru));
}

/* Does the rest of the XRSTOR gates with the domain's rights. False if that would fault. */
static bool finish_xrstor_gates(struct regs *regs)
{
	unsigned long rip = regs->rip;

	if (in_gate(rip, gate_xrstor, gate_xrstor_lazy) &&
	    ((in_gate(rip, gate_xrstor, gate_xrstor_loaded) && !load_for_domain(regs, regs->rdi)) ||
	     (in_gate(rip, gate_xrstor_rax_pushed, gate_xrstor_rax_popped) &&
	      !pop(regs, &regs->rax)) ||
	     (in_gate(rip, gate_xrstor_flags_pushed, gate_xrstor_flags_popped) &&
	      !pop(regs, &regs->flags)) ||
	     !pop(regs, &regs->rip)))
		return false;
	rip = regs->rip;
	if (!in_gate(rip, gate_xrstor_lazy, gate_start))
		return true;
	if (in_gate(rip, gate_lazy_pushed, gate_lazy_popped) && !pop(regs, &regs->rdi))
		return false;
	return pop(regs, &regs->rip) &&
	       (rip >= (unsigned long)gate_lazy_loaded || load_for_domain(regs, regs->rsp + 0x40));
}

/* The second half, on the monitor's stack. */
bool interrupt_handle(void)
{
	struct thread *thread = current();
	struct signal_info info = thread->signals.queue[0];
	struct regs *regs = &thread->regs;
	const unsigned long *fault = thread->signals.fault;

	if (settle_dcall_gate(regs, &info))
		return monitor_finish();
	if (!is_fault(&info)) {
		struct regs finished = *regs;

		if (finish_xrstor_gates(&finished))
			*regs = finished;
		recover_merged_call(regs);
		mechanism_note_signal(thread);
	} else if (is_trapped_call(&info)) {
		run_trapped_call(regs, &info);
	} else if (info.signal == SIGILL && code_pass_marked_site(regs)) {
		run_caught_call(regs);
	} else if (regs->rip == (unsigned long)gate_syscall) {
		/* A program that steps itself steps over the gate, as over the instruction. */
		regs->rip = regs->rcx;
		engine_run((u32)regs->rax);
	} else if (!code_handle_fault(regs, &info, fault[1] == VECTOR_PAGE_FAULT ? fault[0] : 0) &&
		   !(info.signal == SIGSEGV && keys_changed_lately())) {
		signal_force(&info);
	}
	return monitor_finish();
}
