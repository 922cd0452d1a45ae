/* The calls that name signals or masks. The kernel never sees a reserved signal in a mask. */
#include <linux/magic.h>
#include <sys/statfs.h>

#include "mechanism/mechanism.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "signal/signal.h"
#include "syscall/table.h"

/* Stores a result through an argument that may be NULL. */
static long store_optional(const struct call *call, int i, const void *from, size_t size)
{
	return call->arg[i] ? call_write_arg(call, i, from, size) : 0;
}

long rule_rt_sigaction(struct call *call)
{
	struct kernel_sigaction action, old;
	int signal = (int)call->arg[0];
	long error;

	if (call->arg[3] != sizeof(u64))
		return -EINVAL;
	if (call->arg[1] && call_read_arg(call, 1, &action, sizeof(action)))
		return -EFAULT;
	if (signal < 1 || signal > SIGNAL_COUNT)
		return -EINVAL;
	error = signal_set_action(call, signal, call->arg[1] ? &action : NULL, &old);
	return error ?: store_optional(call, 2, &old, sizeof(old));
}

long rule_rt_sigprocmask(struct call *call)
{
	u64 old = current()->signals.mask, set;
	int how = (int)call->arg[0];

	if (call->arg[3] != sizeof(set))
		return -EINVAL;
	if (call->arg[1]) {
		if (call_read_arg(call, 1, &set, sizeof(set)))
			return -EFAULT;
		if (how == SIG_BLOCK)
			set |= old;
		else if (how == SIG_UNBLOCK)
			set = old & ~set;
		else if (how != SIG_SETMASK)
			return -EINVAL;
		if (signal_set_mask(signal_permitted_mask(call->domain, set)))
			return -ERESTART_CALL;
	}
	return store_optional(call, 2, &old, sizeof(old));
}

long rule_rt_sigpending(struct call *call)
{
	const struct signal_state *signals = &current()->signals;
	u64 set = 0;

	if (call->arg[1] > sizeof(set))
		return -EINVAL;
	sys(rt_sigpending, &set, sizeof(set));
	set = (set | signals->held) & signals->mask;
	return call_write_arg(call, 0, &set, call->arg[1]);
}

long rule_sigaltstack(struct call *call)
{
	stack_t stack, old = signal_get_altstack();
	long error = 0;

	if (call->arg[0])
		error = call_read_arg(call, 0, &stack, sizeof(stack)) ?:
									signal_set_altstack(&stack);
	return error ?: store_optional(call, 1, &old, sizeof(old));
}

/* Makes the call with a copy of @data as argument @i. It has no nested pointers of a domain's. */
static long call_with(const struct call *call, int i, const void *data, size_t size)
{
	const struct arg_desc *args = syscall_table[call->nr].arg;
	struct call made = *call;
	void *copy = call_alloc(size);

	if (!copy)
		return -ENOMEM;
	made.arg[i] = (unsigned long)memcpy(copy, data, size);
	made.copied |= BIT(i);
	for (int n = 0; n < 6; n++)
		if (args[n].kind >= ARG_ADDRESS && !(made.copied & BIT(n)) &&
		    touches_window(made.arg[n], 1))
			return -EFAULT;
	return caller_syscall(&made);
}

/* Returns -EINTR if the new mask lets a held signal through. */
static long begin_wait(const struct call *call, u64 *mask)
{
	struct signal_state *signals = &current()->signals;

	signals->wait_mask = signal_permitted_mask(call->domain, *mask) & ~SIGNALS_UNBLOCKABLE;
	*mask = (signals->wait_mask | signals->parked) & ~SIGNALS_RESERVED;
	return signals->held & ~signals->wait_mask ? -EINTR : 0;
}

/* A handler that ends the wait starts from the wait's mask, and returns to the one before. */
static long end_wait(long result)
{
	current()->signals.waiting = result == -EINTR;
	return result;
}

static long wait_with_mask(const struct call *call, int i)
{
	u64 mask;

	if (!call->arg[i])
		return caller_syscall(call);
	if (call->arg[i + 1] != sizeof(mask))
		return -EINVAL;
	if (call_read_arg(call, i, &mask, sizeof(mask)))
		return -EFAULT;
	return end_wait(begin_wait(call, &mask) ?: call_with(call, i, &mask, sizeof(mask)));
}

long rule_rt_sigsuspend(struct call *call)
{
	return wait_with_mask(call, 0);
}

long rule_ppoll(struct call *call)
{
	return wait_with_mask(call, 3);
}

long rule_epoll_pwait(struct call *call)
{
	return wait_with_mask(call, 4);
}

long rule_epoll_pwait2(struct call *call)
{
	return wait_with_mask(call, 4);
}

long rule_pselect6(struct call *call)
{
	unsigned long pack[2] = { 0 };
	struct call plain = *call;
	u64 *mask;

	if (call->arg[5] && call_read_arg(call, 5, pack, sizeof(pack)))
		return -EFAULT;
	if (!pack[0]) {
		plain.arg[5] = 0;
		return caller_syscall(&plain);
	}
	if (pack[1] != sizeof(*mask))
		return -EINVAL;
	mask = call_alloc(sizeof(*mask));
	if (!mask)
		return -ENOMEM;
	if (caller_read(call, mask, pack[0], sizeof(*mask)))
		return -EFAULT;
	pack[0] = (unsigned long)mask;
	return end_wait(begin_wait(call, mask) ?: call_with(call, 5, pack, sizeof(pack)));
}

static long read_wait_set(const struct call *call, int i, size_t size, u64 *set)
{
	if (size != sizeof(*set))
		return -EINVAL;
	if (call_read_arg(call, i, set, sizeof(*set)))
		return -EFAULT;
	*set &= ~signals_foreign_to(call->domain);
	return 0;
}

static long take_held(const struct call *call, int signal)
{
	struct signal_state *signals = &current()->signals;
	siginfo_t info = { 0 };

	signals->held &= ~SIGNAL_BIT(signal);
	memcpy(&info, &signals->queue[signal], sizeof(struct signal_info));
	return store_optional(call, 1, &info, sizeof(info)) ?: signal;
}

/* A reserved signal interrupts the wait and is held; the restarted call then takes it. */
long rule_rt_sigtimedwait(struct call *call)
{
	u64 held = current()->signals.held, set;
	long error = read_wait_set(call, 0, call->arg[3], &set);

	if (error)
		return error;
	if (set & held)
		return take_held(call, __builtin_ctzl(set & held) + 1);
	set &= ~SIGNALS_RESERVED;
	return call_with(call, 0, &set, sizeof(set));
}

long rule_signalfd4(struct call *call)
{
	u64 set;
	long error = read_wait_set(call, 1, call->arg[2], &set);

	if (error)
		return error;
	set &= ~SIGNALS_RESERVED;
	return call_with(call, 1, &set, sizeof(set));
}

long rule_signalfd(struct call *call)
{
	return rule_signalfd4(call);
}

/* The signal is argument @i, and its siginfo the next. */
static long send_with_info(const struct call *call, int i)
{
	siginfo_t info;

	if (!domain_is_top(call->domain))
		return deny(call, EPERM, "only the top domain may queue signals");
	if (!call->arg[i + 1])
		return caller_syscall(call);
	if (call_read_arg(call, i + 1, &info, sizeof(info)))
		return -EFAULT;
	if (signal_is_reserved((int)call->arg[i]) && info.si_code > 0)
		return deny(call, EPERM, "only the kernel reports faults; use a negative si_code");
	return call_with(call, i + 1, &info, sizeof(info));
}

long rule_rt_sigqueueinfo(struct call *call)
{
	return send_with_info(call, 1);
}

long rule_rt_tgsigqueueinfo(struct call *call)
{
	return send_with_info(call, 2);
}

/* Seccomp keeps the tracer's id out of other calls, but a folder in procfs is a pidfd too. */
long rule_pidfd_send_signal(struct call *call)
{
	int fd = (int)call->arg[0];
	struct statfs mount;
	long result;

	if (!config.tracer || fd < 0)
		return send_with_info(call, 1);
	if (fd_pin(call->domain, fd))
		return -EBADF;
	if (!sys(fstatfs, fd, &mount) && mount.f_type == PROC_SUPER_MAGIC)
		result = deny(call, EPERM,
			      "a folder in procfs could be the tracer's; use pidfd_open");
	else
		result = send_with_info(call, 1);
	fd_unpin(fd);
	return result;
}

/* It would resume a request that no filter has seen. */
long rule_restart_syscall(struct call *call)
{
	/* The kernel restarts a call that ran uncaught with the selector still closed. */
	if (!mechanism_traps_all())
		return caller_syscall(call);
	return deny(call, EINTR, "only the kernel restarts calls");
}
