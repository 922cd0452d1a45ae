#include "engine/engine.h"
#include "code/code.h"
#include "domain/request.h"
#include "engine/filter.h"
#include "mechanism/mechanism.h"
#include "monitor/upcalls.h"
#include "signal/respite.h"
#include "signal/signal.h"
#include "syscall/table.h"

bool monitor_syscall(long nr);

static inline long run(struct call *call)
{
	if (call->nr >= REQUEST_BASE && call->nr < REQUEST_END)
		return request_run(call);
	return filter_run(call, READ_ONCE(call->domain->filters));
}

void engine_run(long nr)
{
	struct thread *thread = current();
	struct regs *regs = &thread->regs;
	size_t args_used = thread->args_used;
	struct call call = {
		.domain = thread->domain,
		.nr = nr,
		.arg = { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
	};
	long result;

	regs->rcx = regs->r11 = 0;
	if (unlikely(restarts_at(thread, regs->rsp)->rsp == regs->rsp)) {
		result = respite_run(&call, run);
	} else {
		result = run(&call);
		if (unlikely(result == -ERESTART_CALL))
			respite_note_restart();
	}
	thread->args_used = args_used;
	if (result == -ERESTART_CALL)
		regs_rewind(regs, nr);
	else if (result != -EJUSTRETURN)
		regs->rax = result;
	/*
	 * close() has let go of the descriptor even when it fails. A filter must return before
	 * the handler that interrupted its impersonation can run.
	 */
	if (result == -EINTR && nr != __NR_close && nr != REQUEST_impersonate)
		thread->interrupted_call = nr;
}

/* From the syscall gate, which has saved all registers but those in the scratch page. */
bool monitor_syscall(long nr)
{
	struct thread *thread = current();
	struct regs *regs = &thread->regs;

	regs->rdx = thread->scratch->rdx;
	regs->rip = thread->scratch->rip;
	regs->flags = flags_with_status(regs->flags, thread->scratch->status);
	thread->exact_exit = regs->flags & FLAGS_UNUSUAL;
	if (mechanism_caught_call(thread)) {
		regs->rax = nr;
		code_note_trap(regs);
	}
	engine_run(nr);
	return monitor_finish();
}
