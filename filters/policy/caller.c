/* The caller, when the filter runs in the monitor. */
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/resource.h>

#include "filters/policy/caller.h"
#include "loader/exe.h"
#include "monitor/fd.h"
#include "signal/signal.h"
#include "syscall/table.h"

struct caller caller_identify(const struct call *call)
{
	const struct thread *thread = current();

	return (struct caller){ thread->process->pid, thread->tid, call->domain->id,
				call->domain->serial - 1 };
}

int caller_borrow(const struct call *call, int fd, int *local)
{
	*local = fd;
	return fd_pin(call->domain, fd);
}

void caller_return(int local)
{
	fd_unpin(local);
}

long caller_give(const struct call *call, int local, bool close_on_exec)
{
	long fd;

	if (!close_on_exec)
		sys(fcntl, local, F_SETFD, 0);
	fd = fd_adopt(call->domain, local);
	fd_unpin(local);
	return fd;
}

static long read_link(struct call *call)
{
	return sys(readlink, call->arg[0], call->arg[1], call->arg[2]);
}

long caller_read_link(const struct call *call, const char *path, char *text)
{
	size_t args_used = current()->args_used;
	struct call inner = {
		.domain = call->domain,
		.nr = NR_readlink,
		.arg = { (unsigned long)path, (unsigned long)text, PATH_MAX },
		.copied = BIT(0) | BIT(1),
	};
	long length = exe_watches(inner.nr) ? exe_run(&inner, read_link) : read_link(&inner);

	current()->args_used = args_used;
	return length;
}

/* The rule makes its own copies of the path and of @how. */
long caller_open(const struct call *call, int directory, const char *path, struct open_how how)
{
	return rule_openat2(&(struct call){
		.domain = call->domain,
		.nr = NR_openat2,
		.arg = { directory, (unsigned long)path, (unsigned long)&how, sizeof(how) },
		.copied = BIT(1) | BIT(2),
	});
}

/* The other base rules on these calls only keep links to descriptors out, as the filter has. */
long caller_act(struct call *call)
{
	switch (call->nr) {
	case NR_mknod:
		return rule_mknod(call);
	case NR_mknodat:
		return rule_mknodat(call);
	case NR_sendmsg:
	case NR_sendmmsg:
		return rule_sendmsg(call);
	default:
		return caller_syscall(call);
	}
}

long caller_access(int fd, unsigned long mode, u32 flags)
{
	return sys(faccessat2, fd, "", mode, flags | AT_EMPTY_PATH);
}

long caller_enter(const struct call *call, int directory)
{
	if (!domain_is_top(call->domain))
		return deny(call, EPERM, "only the top domain may change what the process shares");
	return rule_fchdir(
		&(struct call){ .domain = call->domain, .nr = NR_fchdir, .arg = { directory } });
}

long caller_continue(struct call *call)
{
	return syscall_run(call);
}

bool caller_reaches(const struct call *call, int id)
{
	(void)call;
	return sys(kill, id, 0) != -EPERM;
}

u64 caller_hard_limit(const struct call *call, int resource)
{
	struct rlimit limit;

	(void)call;
	if (sys(getrlimit, resource, &limit))
		return 0;
	return limit.rlim_max -
	       (resource == RLIMIT_FSIZE ? current()->process->file_limit_slack : 0);
}

long caller_terminate(const struct call *call)
{
	const unsigned long by_default[4] = { 0 }, mask = SIGNAL_BIT(SIGSYS);

	if (!domain_is_top(call->domain))
		return syscall_run(&(struct call){
			.domain = call->domain, .nr = NR_exit_group, .arg = { 128 + SIGSYS } });
	sys(rt_sigaction, SIGSYS, by_default, NULL, sizeof(mask));
	sys(rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof(mask));
	sys(tkill, current()->tid, SIGSYS);
	/* The first process of a pid namespace survives that. */
	return sys(exit_group, 128 + SIGSYS);
}
