/*
 * The base rules without keys. Those on memory, signals and the owners of descriptors keep domains
 * apart, and here there is one. The others keep a program from reaching past its supervisor.
 */
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>

#include "filters/base/rules.h"
#include "filters/policy/jail.h"
#include "supervisor/server/job.h"

#define FILTER_FLAGS                                                                               \
	(SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW)

static bool opens(long nr)
{
	return nr == NR_open || nr == NR_openat || nr == NR_openat2 || nr == NR_creat ||
	       nr == NR_mknod || nr == NR_mknodat;
}

/* The supervisor must hear of these, or it would act with the wrong ids or in the wrong place. */
static bool changes_context(long nr)
{
	return ids_may_change(nr) ? config.privileged :
				    nr == NR_umask || nr == NR_chdir || nr == NR_fchdir;
}

static long run_clone(struct call *call)
{
	unsigned long shared = call->arg[0] & CLONE_SHARED;

	if (call->arg[0] & NAMESPACE_FLAGS & ~CSIGNAL)
		return deny(call, EPERM, "a namespace changes what paths and ids mean");
	if ((call->arg[0] & CLONE_UNTRACED) || (shared && shared != CLONE_SHARED))
		return deny(call, EINVAL, "a child must be a plain thread or a plain process");
	return make_call(call);
}

static long run_close_range(struct call *call)
{
	if (call->arg[2] & CLOSE_RANGE_UNSHARE)
		return deny(call, EINVAL, "all threads must share one descriptor table");
	return make_call(call);
}

/* A further filter can only refuse more. */
static long run_seccomp(struct call *call)
{
	if ((u32)call->arg[0] != SECCOMP_SET_MODE_FILTER || ((u32)call->arg[1] & ~FILTER_FLAGS))
		return deny(call, EINVAL, "a process can have one listener only");
	return make_call(call);
}

/* The supervisor could not read a process that is not dumpable. */
static long run_prctl(struct call *call)
{
	struct family *family = job->task->family;

	switch ((int)call->arg[0]) {
	case PR_GET_DUMPABLE:
		return !READ_ONCE(family->believes_undumpable);
	case PR_SET_DUMPABLE:
		if (call->arg[1] > 1)
			return -EINVAL;
		WRITE_ONCE(family->believes_undumpable, !call->arg[1]);
		return 0;
	case PR_SET_SECCOMP:
		return make_call(call);
	default:
		return rule_prctl(call);
	}
}

static long (*const own_rules[SYSCALL_COUNT])(struct call *call) = {
	[NR_clone] = run_clone,	       [NR_close_range] = run_close_range,
	[NR_seccomp] = run_seccomp,    [NR_prctl] = run_prctl,
	[NR_unshare] = rule_unshare,   [NR_socket] = rule_socket,
	[NR_adjtimex] = rule_adjtimex, [NR_clock_adjtime] = rule_clock_adjtime,
};

/* Only the monitor has reason to refuse rseq, and libc cannot do without it once it has had it. */
static bool is_refused(long nr)
{
	u8 rule = syscall_find(nr)->rule;

	return (rule == RULE_UNKNOWN || rule == RULE_DENY) && nr != NR_rseq && nr != NR_seccomp;
}

bool base_watches(long nr)
{
	return is_refused(nr) || own_rules[nr] || opens(nr) || changes_context(nr) ||
	       reach_watches(nr);
}

static bool has_kind(long nr, u8 kind)
{
	for (int i = 0; i < 6; i++)
		if (syscall_table[nr].arg[i].kind == kind)
			return true;
	return false;
}

/* This is how libc makes fstat(). */
static bool names_no_path(const struct call *call)
{
	const char *path = (const char *)call->arg[1];

	return (call->nr == NR_newfstatat || call->nr == NR_statx) &&
	       (int)call->arg[0] != AT_FDCWD && (!path || ((call->copied & BIT(1)) && !*path));
}

/* A path means something else to the supervisor, so the policy filter resolves it, with no jail. */
static long resolve_and_make(struct call *call)
{
	const struct query query = query_make(call, NULL, 0);
	long nr = call->nr, result;

	if (call_may_continue(call) && !opens(nr))
		return -EJUSTRETURN;
	if ((has_kind(nr, ARG_PATH) && !names_no_path(call)) || nr == NR_getcwd)
		return files_run(&query);
	if (job->routed || !(has_kind(nr, ARG_SOCKADDR) || nr == NR_sendmsg || nr == NR_sendmmsg))
		return make_call(call);
	job->routed = true;
	result = network_run(&query);
	job->routed = false;
	return result;
}

long syscall_run(struct call *call)
{
	const struct syscall_desc *desc = syscall_find(call->nr);
	struct call own = *call;

	if (is_refused(call->nr))
		return deny(call, desc->error ?: ENOSYS, "the base rules never allow this call");
	if (call->nr == NR_execve || call->nr == NR_execveat)
		return exec_run(&own);
	if (own_rules[call->nr])
		return own_rules[call->nr](&own);
	return reach_watches(call->nr) ? reach_run(&own) : resolve_and_make(&own);
}
