// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The hook on syscall_user_dispatch(), which only tasks with dispatch armed reach. Whatever it
 * does not handle is left to that function, which blocks the call with SIGSYS.
 *
 * Nothing here sleeps. unregister_ftrace_function() waits for every task to sleep or to run in
 * user mode, so it also waits for the two functions that the hook returns through.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/compat.h>
#include <linux/ftrace.h>
#include <linux/prctl.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "delegate.h"

typedef bool dispatch_function(struct pt_regs *regs);

static notrace bool call_runs(struct pt_regs *regs)
{
	return false;
}

static notrace bool call_is_skipped(struct pt_regs *regs)
{
	return true;
}

/* The addresses are the caller's choice, and are read with its rights. A fault means no. */
static bool is_unfiltered(const struct pku_delegate_config *config, char __user *selector, u32 nr)
{
	u8 unfiltered;
	u64 base;

	return nr < config->table_size &&
	       !get_user(base, (u64 __user *)(selector + config->pointer_offset)) &&
	       !get_user(unfiltered, (u8 __user *)base + config->table_offset + nr) && unfiltered;
}

static void send_to_monitor(const struct pku_delegate_config *config, struct pt_regs *regs)
{
	bool steps_itself = regs->flags & X86_EFLAGS_TF && !test_thread_flag(TIF_FORCED_TF);

	regs->cx = regs->ip;
	regs->ip = steps_itself ? config->step_entry : config->entry;
	regs->ax = regs->orig_ax | PKU_DELEGATE_MARK;
	/* The thread is in no call, so a signal must not restart one. */
	regs->orig_ax = -1;
	/* Tracers and audit saw no entry, and get no exit. */
	current->syscall_dispatch.on_dispatch = true;
}

/* Returns what stands in for syscall_user_dispatch(), or NULL if that is to run. */
static dispatch_function *decide(const struct pku_delegate_config *config, struct pt_regs *regs)
{
	char __user *selector = current->syscall_dispatch.selector;
	char state;

	if (in_ia32_syscall() || !selector || get_user(state, selector))
		return NULL;
	if (state == SYSCALL_DISPATCH_FILTER_ALLOW)
		return call_runs;
	if (state != SYSCALL_DISPATCH_FILTER_BLOCK)
		return NULL;
	/* The kernel, too, takes the low half of the number. */
	if (is_unfiltered(config, selector, regs->orig_ax)) {
		current->thread.error_code = regs->orig_ax | PKU_DELEGATE_MARK;
		return call_runs;
	}
	send_to_monitor(config, regs);
	return call_is_skipped;
}

static void notrace on_dispatch(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
				struct ftrace_regs *hooked)
{
	const struct pku_delegate_config *config;
	dispatch_function *stand_in = NULL;

	rcu_read_lock();
	config = delegate_find(current->syscall_dispatch.offset);
	if (config) {
		pagefault_disable();
		stand_in = decide(config, current_pt_regs());
		pagefault_enable();
		if (!stand_in)
			current->thread.error_code = PKU_DELEGATE_UNDECIDED;
	}
	rcu_read_unlock();
	if (stand_in)
		instruction_pointer_set(ftrace_get_regs(hooked), (unsigned long)stand_in);
}

static struct ftrace_ops hook = {
	.func = on_dispatch,
	.flags = FTRACE_OPS_FL_SAVE_REGS | FTRACE_OPS_FL_IPMODIFY | FTRACE_OPS_FL_PERMANENT,
};

int delegate_hook(void)
{
	/* The parser writes to it. */
	unsigned char name[] = "syscall_user_dispatch";
	int error = ftrace_set_filter(&hook, name, sizeof(name) - 1, 1);

	if (!error)
		error = register_ftrace_function(&hook);
	if (error) {
		pr_err("cannot hook syscall dispatch (error %d); set kernel.ftrace_enabled=1\n",
		       error);
		ftrace_free_filter(&hook);
	}
	return error;
}

void delegate_unhook(void)
{
	unregister_ftrace_function(&hook);
	ftrace_free_filter(&hook);
}
