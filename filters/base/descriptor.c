/* Calls that close, replace, create or control descriptors. */
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sys/wait.h>

#include "filters/base/rules.h"
#include "monitor/fd.h"
#include "monitor/thread.h"
#include "syscall/args.h"

#define F_DUPFD_QUERY 1027
#define F_CREATED_QUERY 1028

long call_using(struct call *call, int fd)
{
	long result;

	if (fd < 0 || fd_use(call->domain, fd))
		return -EBADF;
	result = caller_syscall(call);
	fd_unuse(fd);
	return result;
}

long rule_close(struct call *call)
{
	return fd_close(call->domain, (int)call->arg[0]);
}

long rule_close_range(struct call *call)
{
	unsigned int first = call->arg[0], last = call->arg[1], flags = call->arg[2];

	if (flags & CLOSE_RANGE_UNSHARE)
		return deny(call, EINVAL, "all threads must share one descriptor table");
	if (first > last || (flags & ~CLOSE_RANGE_CLOEXEC))
		return -EINVAL;
	if (flags && domain_owns_all(call->domain))
		return caller_syscall(call);
	for (unsigned int fd = first, limit = fd_limit(); fd <= last && fd < limit; fd++) {
		if (!fd_is_open((int)fd))
			continue;
		if (!flags) {
			fd_close(call->domain, (int)fd);
		} else if (!fd_use(call->domain, (int)fd)) {
			sys(fcntl, fd, F_SETFD, FD_CLOEXEC);
			fd_unuse((int)fd);
		}
	}
	/* A new process may hold descriptors that another thread was opening during the fork. */
	if (domain_owns_all(call->domain) && READ_ONCE(current()->process->threads) == 1)
		return sys(close_range, first, last, 0);
	return 0;
}

/* A number with no owner may be another domain's by now, so it must be taken, not replaced. */
static long dup_to_free(const struct call *call, int target, bool close_on_exec)
{
	long fd = sys(fcntl, call->arg[0], close_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, target);

	if (fd == target)
		return fd_adopt(call->domain, fd);
	if (fd >= 0)
		fd_close(NULL, (int)fd);
	return fd >= 0 ? -EBUSY : -EBADF;
}

static long replace(struct call *call, int flags)
{
	int target = (int)call->arg[1];
	long result;

	if ((int)call->arg[0] == target || target < 0 || (flags & ~O_CLOEXEC))
		return caller_syscall(call);
	while ((result = fd_lock(call->domain, target)) == -EBUSY) {
		if (READ_ONCE(current()->pending))
			return -ERESTART_CALL;
		fd_pause();
	}
	if (result == -ENOENT)
		return dup_to_free(call, target, flags);
	if (result)
		return result;
	result = caller_syscall(call);
	fd_unlock(call->domain, target, result >= 0);
	return result;
}

long rule_dup2(struct call *call)
{
	return replace(call, 0);
}

long rule_dup3(struct call *call)
{
	return replace(call, (int)call->arg[2]);
}

/* The numbers go to a copy first: in the caller's memory another thread could change them. */
static long make_pair(struct call *call, int i)
{
	struct call inner = *call;
	int *pair = call_alloc(2 * sizeof(int));
	long result;

	if (!pair)
		return -ENOMEM;
	inner.arg[i] = (unsigned long)pair;
	inner.copied |= BIT(i);
	inner.kernel_writes_copy = true;
	result = caller_syscall(&inner);
	if (result)
		return result;
	pair[0] = (int)fd_adopt(call->domain, pair[0]);
	pair[1] = (int)fd_adopt(call->domain, pair[1]);
	result = pair[0] < 0 || pair[1] < 0 ? -ENOMEM :
					      call_write_arg(call, i, pair, 2 * sizeof(int));
	if (result) {
		fd_close(call->domain, pair[0]);
		fd_close(call->domain, pair[1]);
	}
	return result;
}

long rule_pipe(struct call *call)
{
	return make_pair(call, 0);
}

long rule_pipe2(struct call *call)
{
	return make_pair(call, 0);
}

long rule_socketpair(struct call *call)
{
	return make_pair(call, 3);
}

static long set_signal_owner(struct call *call)
{
	long pid = (int)call->arg[2];

	if (domain_is_top(call->domain))
		return caller_syscall(call);
	if ((u32)call->arg[1] == F_SETOWN_EX) {
		long error = args_stabilize(call, 2, sizeof(struct f_owner_ex));
		const struct f_owner_ex *owner = (const struct f_owner_ex *)call->arg[2];

		if (error)
			return error;
		pid = owner->type == F_OWNER_PGRP ? -1 : owner->pid;
	}
	if (pid && pid != current()->process->pid && pid != current()->tid)
		return deny(call, EPERM,
			    "only the top domain may signal other threads and processes");
	return caller_syscall(call);
}

long rule_fcntl(struct call *call)
{
	switch ((u32)call->arg[1]) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
		return fd_adopt(call->domain, caller_syscall(call));
	case F_DUPFD_QUERY:
		return call_using(call, (int)call->arg[2]);
	case F_SETSIG:
		if (signal_is_reserved((int)call->arg[2]))
			return deny(call, EINVAL, "the monitor needs that signal");
		return caller_syscall(call);
	case F_SETOWN:
	case F_SETOWN_EX:
		return set_signal_owner(call);
	case F_GETFD ... F_SETLKW:
	case F_GETOWN:
	case F_GETSIG:
	case F_GETOWN_EX:
	case F_OFD_GETLK ... F_OFD_SETLKW:
	case F_SETLEASE ... F_NOTIFY:
	case F_CREATED_QUERY:
	case F_SETPIPE_SZ ... F_SET_RW_HINT:
		return caller_syscall(call);
	default:
		return deny(call, EINVAL, "unknown command");
	}
}

long rule_waitid(struct call *call)
{
	return (int)call->arg[0] == P_PIDFD ? call_using(call, (int)call->arg[1]) :
					      caller_syscall(call);
}

long rule_kcmp(struct call *call)
{
	return deny(call, EPERM, "it compares other domains' descriptors");
}
