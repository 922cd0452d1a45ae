/*
 * Who makes a call. The kernel goes on with it only if the verdict rests on registers alone.
 * Otherwise the supervisor makes it, from its copies and on the very files that were judged.
 */
#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "filters/policy/caller.h"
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
	return call->nr == job->data.nr && !job->impersonates;
}

bool call_may_continue(const struct call *call)
{
	return !call->copied && !job->borrowed && !job->needs_result && call_is_original(call);
}

bool call_sets_async(const struct call *call)
{
	if (call->nr == NR_fcntl)
		return (u32)call->arg[1] == F_SETFL && (call->arg[2] & O_ASYNC);
	return call->nr == NR_ioctl && (u32)call->arg[1] == FIOASYNC;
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
		return ((u32)call->arg[1] == F_SETOWN_EX && (call->copied & BIT(2))) ||
		       call_sets_async(call);
	case NR_ioctl:
		return ((u32)call->arg[1] - FIOSETOWN <= SIOCSPGRP - FIOSETOWN ||
			call_sets_async(call)) &&
		       (call->copied & BIT(2));
	/* These act on the calling thread, or keep a descriptor's number. */
	case NR_fchdir:
	case NR_epoll_ctl:
	case NR_epoll_wait:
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

/* Shows an observer what the kernel has written to the caller. */
static void refresh_copies(const struct call *call, long result)
{
	for (int i = 0; i < 6 && (result >= 0 || result == -EINTR); i++) {
		struct arg_desc desc = args_describe(call, i);
		long size;

		if (!(call->copied & BIT(i)) || !(desc.flags & ARG_OUT))
			continue;
		size = args_size(call, desc);
		if (desc.flags & ARG_COUNTED)
			size = min(size,
				   min(result, size) * desc.size +
					   (desc.kind == ARG_MESSAGE ? (long)sizeof(long) : 0));
		job_read((void *)call->arg[i], job->data.args[i], max(size, 0));
	}
}

/* No verdict of a policy's or a plugin's rests on a copy here; enforce_check() has made sure. */
static long make_in_caller(const struct call *call)
{
	bool is_original = call_is_original(call);
	long result;

	if (is_original && call->nr == NR_ioctl && (u32)call->arg[1] == TIOCSPGRP && call->copied)
		return terminal_set_group(*(const int *)call->arg[2]);
	/* This call leaves no registers to put a result in. */
	if (is_original && (!job->needs_result || call->nr == NR_rt_sigreturn))
		return -EJUSTRETURN;
	if (!call->copied)
		return errand_run(call->nr, call->arg, true);
	if (!is_original || !plugin_only_observes)
		return deny(call, ENOTSUP, "without keys, only the kernel can make this call");
	result = errand_repeat();
	refresh_copies(call, result);
	return result;
}

/* Then the call means to the kernel just what it would without a supervisor. */
static bool is_only_observed(const struct call *call)
{
	for (int i = 0; i < 6; i++) {
		u8 kind = args_describe(call, i).kind;

		if (kind >= ARG_IOVECS || kind == ARG_SOCKADDR_OUT)
			return false;
	}
	return !job->rules->is_judged[call->nr] && call_is_original(call);
}

long make_call(struct call *call)
{
	if (call_may_continue(call))
		return -EJUSTRETURN;
	if (is_only_observed(call) || !call_is_local(call))
		return make_in_caller(call);
	if (call->nr == NR_getrlimit || call->nr == NR_setrlimit || call->nr == NR_prlimit64)
		return change_limit(call);
	return make_with_borrowed(call);
}

/* For the base rules. They open files and make nodes only for the policy filter. */
long caller_syscall(const struct call *call)
{
	struct call own = *call;

	if (call->nr == NR_openat2 || call->nr == NR_mknod || call->nr == NR_mknodat)
		return make_locally(&own);
	return make_call(&own);
}
