/*
 * Who makes a call. The kernel goes on with it only if the verdict rests on registers alone.
 * Otherwise the supervisor makes it, from its copies and on the very files that were judged.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "filters/policy/caller.h"
#include "filters/policy/place.h"
#include "supervisor/server/job.h"

static bool is_descriptor(u8 kind)
{
	return kind == ARG_FD || kind == ARG_DIRFD;
}

bool call_is_original(const struct call *call)
{
	const struct syscall_desc *desc = syscall_find(call->nr);
	unsigned long given[6];

	memcpy(given, job->data.args, sizeof(given));
	for (int i = 0; i < desc->count; i++)
		if (!(call->copied & BIT(i)) &&
		    syscall_value(desc, call->arg, i) != syscall_value(desc, given, i))
			return false;
	return call->nr == job->data.nr;
}

bool call_may_continue(const struct call *call)
{
	return !call->copied && !job->borrowed && !job->needs_result && call_is_original(call);
}

bool call_is_local(const struct call *call)
{
	const struct syscall_desc *desc = syscall_find(call->nr);
	bool names_file = false;

	switch (call->nr) {
	case NR_uname:
	case NR_sysinfo:
	case NR_getrandom:
	case NR_getcwd:
	case NR_time:
	case NR_gettimeofday:
	case NR_adjtimex:
	case NR_clock_adjtime:
	case NR_memfd_create:
	case NR_getrlimit:
	case NR_setrlimit:
	case NR_prlimit64:
		return true;
	case NR_fcntl:
		return (u32)call->arg[1] == F_SETOWN_EX && (call->copied & BIT(2));
	case NR_ioctl:
		return (u32)call->arg[1] - FIOSETOWN <= SIOCSPGRP - FIOSETOWN &&
		       (call->copied & BIT(2));
	/* These act on the calling thread, or keep a descriptor's number. */
	case NR_fchdir:
	case NR_epoll_ctl:
	case NR_epoll_pwait:
	case NR_epoll_pwait2:
	case NR_mq_notify:
		return false;
	default:
		break;
	}
	for (int i = 0; i < desc->count; i++) {
		u8 kind = args_describe(call, i).kind;

		if (kind == ARG_RULE_FD || kind == ARG_ADDRESS || kind == ARG_VARIES ||
		    kind == ARG_STRINGS)
			return false;
		names_file = names_file || is_descriptor(kind) || kind == ARG_PATH;
	}
	return names_file;
}

static long make_raw(const struct call *call)
{
	const unsigned long *arg = call->arg;
	long result;

	WRITE_ONCE(job->task->interruptible, true);
	result = raw_syscall((long)arg[0], (long)arg[1], (long)arg[2], (long)arg[3], (long)arg[4],
			     (long)arg[5], call->nr);
	WRITE_ONCE(job->task->interruptible, false);
	return result == -EINTR ? -ERESTART_CALL : result;
}

/* The kernel lets a process into its own entries of procfs, whatever its ids. */
static long open_checked(const struct call *call)
{
	const struct open_how *how = (const struct open_how *)call->arg[2];
	long fd = make_raw(call);
	char name[PATH_MAX];
	struct statfs mount;

	if (fd < 0 || (how->resolve & RESOLVE_NO_XDEV) ||
	    (!fstatfs((int)fd, &mount) && mount.f_type != PROC_SUPER_MAGIC) ||
	    (local_name((int)fd, name) > 0 && !reach_names_supervisor(name)))
		return fd;
	close((int)fd);
	return deny(call, EACCES, "the file is the supervisor's");
}

static bool has_changed_nothing(long nr, long result)
{
	switch (nr) {
	case NR_fstat:
	case NR_newfstatat:
	case NR_statx:
	case NR_statfs:
	case NR_access:
	case NR_faccessat:
	case NR_faccessat2:
	case NR_getxattr:
	case NR_listxattr:
	case NR_getsockname:
		return true;
	default:
		return result == -ENOENT || result == -EEXIST || result == -EAGAIN;
	}
}

static bool is_likely_to_wait(long nr)
{
	return nr == NR_read || nr == NR_accept || nr == NR_accept4 || nr == NR_recvfrom ||
	       nr == NR_recvmsg || nr == NR_recvmmsg;
}

static bool wants_sigpipe(const struct call *call)
{
	if (call->nr == NR_sendto || call->nr == NR_sendmmsg)
		return !(call->arg[3] & MSG_NOSIGNAL);
	return call->nr != NR_sendmsg || !(call->arg[2] & MSG_NOSIGNAL);
}

static long make_captured(const struct call *given)
{
	const struct syscall_desc *desc = syscall_find(given->nr);
	struct call call = *given;
	long result;

	/* No pointer of the caller's may be followed here. */
	for (int i = 0; i < 6; i++)
		if (desc->arg[i].kind >= ARG_ADDRESS && !(call.copied & BIT(i)))
			call.arg[i] = 0;
	if (is_likely_to_wait(call.nr))
		serve_step_aside();
	if (carries_message(call.nr))
		result = message_pass(&call, make_raw);
	else
		result = make_raw(&call);
	job->acted = job->acted || !has_changed_nothing(call.nr, result);
	if (result == -EPIPE && wants_sigpipe(&call))
		reach_signal_caller(SIGPIPE);
	return result;
}

long make_locally(struct call *call)
{
	struct args_snapshot snapshot;
	long error;

	if (call->nr == NR_openat2)
		return open_checked(call);
	/* Those of its requests that get here all take an int. */
	error = call->nr == NR_ioctl ? args_stabilize(call, 2, sizeof(int)) : 0;
	error = error ?: args_capture(call, &snapshot);
	return error ?: args_finish(call, &snapshot, make_captured(call));
}

static long change_limit(struct call *call)
{
	struct call limit = *call;

	if (call->nr != NR_prlimit64) {
		int i = call->nr == NR_setrlimit ? 2 : 3;

		if (!call->arg[1])
			return -EFAULT;
		limit = (struct call){ .domain = call->domain,
				       .nr = NR_prlimit64,
				       .arg = { 0, call->arg[0] },
				       .copied = call->copied & BIT(1) ? BIT(i) : 0 };
		limit.arg[i] = call->arg[1];
	}
	limit.arg[0] = (int)limit.arg[0] ?: job->task->family->pid;
	return make_locally(&limit);
}

static long make_with_borrowed(const struct call *given)
{
	const struct syscall_desc *desc = syscall_find(given->nr);
	struct call call = *given;
	int borrowed[6], count = 0;
	long result = 0;

	for (int i = 0; i < desc->count && !result; i++) {
		if (!is_descriptor(desc->arg[i].kind))
			continue;
		result = caller_borrow(&call, (int)call.arg[i], &borrowed[count]);
		call.arg[i] = borrowed[count++];
	}
	result = result ?: make_locally(&call);
	while (count)
		caller_return(borrowed[--count]);
	if (result < 0 || !(desc->flags & SYSCALL_NEW_FD))
		return result;
	return caller_give(&call, (int)result, fcntl((int)result, F_GETFD) & FD_CLOEXEC);
}

/* No verdict rests on a copy here, as enforce_check() has made sure. */
static long make_in_caller(const struct call *call)
{
	bool is_original = call_is_original(call);

	if (is_original && !job->needs_result)
		return -EJUSTRETURN;
	if (call->copied)
		return deny(call, ENOTSUP, "without keys, only the kernel can make this call");
	return errand_run(call->nr, call->arg, true);
}

long make_call(struct call *call)
{
	if (call_may_continue(call))
		return -EJUSTRETURN;
	if (call->nr == NR_getrlimit || call->nr == NR_setrlimit || call->nr == NR_prlimit64)
		return change_limit(call);
	return call_is_local(call) ? make_with_borrowed(call) : make_in_caller(call);
}

/* For the base rules. They open files and make nodes only for the policy filter. */
long caller_syscall(const struct call *call)
{
	struct call own = *call;

	if (call->nr == NR_openat2 || call->nr == NR_mknod || call->nr == NR_mknodat)
		return make_locally(&own);
	return make_call(&own);
}
