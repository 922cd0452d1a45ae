/* Keeps signals, scheduling and limits inside the jail. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "filters/policy/caller.h"
#include "filters/policy/jail.h"
#include "monitor/fd.h"
#include "syscall/args.h"

#define ANCESTORS_MAX 256
#define TEXT_SIZE 1024
#define IOPRIO_OF_PROCESS 1
#define SET_SOCKET_OWNER 0x8901

/* Of Linux 6.9. */
#define PIDFD_OF_THREAD O_EXCL
#define SIGNAL_TO_THREAD 1
#define SIGNAL_TO_PROCESS 2
#define SIGNAL_TO_GROUP 4

void processes_watch(struct jail *jail)
{
	static const u16 always[] = {
		NR_setrlimit,
		NR_prlimit64,
		NR_setpriority,
		NR_ioprio_set,
		NR_sched_setparam,
		NR_sched_setattr,
		NR_sched_setscheduler,
		NR_sched_setaffinity,
		NR_migrate_pages,
		NR_move_pages,
		NR_pidfd_open,
		NR_kill,
		NR_tkill,
		NR_rt_sigqueueinfo,
		NR_rt_tgsigqueueinfo,
		NR_tgkill,
		NR_pidfd_send_signal,
		NR_setpgid,
		NR_fcntl,
		NR_ioctl,
	};

	if (!(jail->policy->flags & POLICY_PROCESSES))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		jail->watches[always[i]] |= WATCH_PROCESSES;
}

/* The start of a file, or "". */
static void read_text(const char *path, char text[TEXT_SIZE])
{
	long fd = fd_hold(sys(open, path, O_RDONLY | O_CLOEXEC));

	memset(text, 0, TEXT_SIZE);
	if (fd < 0)
		return;
	sys(pread64, fd, text, TEXT_SIZE - 1, 0);
	fd_release((int)fd);
}

/* A number from a file in /proc that has "@field:\t" lines, or 0. */
static int read_field(const char *path, const char *field)
{
	char text[TEXT_SIZE];

	read_text(path, text);
	for (const char *at = text; (at = strchr(at, '\n'));) {
		if (starts_with(++at, field)) {
			at += strlen(field);
			return (int)parse_number(&at, 10);
		}
	}
	return 0;
}

static int read_status(int pid, const char *field)
{
	char path[32];

	format(path, sizeof(path), "/proc/%d/status", pid);
	return read_field(path, field);
}

/* The innermost jail's processes are in all the others too. */
static const struct jail *innermost(const struct query *query)
{
	int level = 0;

	while (!(query->jails[level]->policy->flags & POLICY_PROCESSES))
		level++;
	return query->jails[level];
}

static bool is_scoped(const struct query *query)
{
	return innermost(query)->policy->stamp & STAMP_SCOPED;
}

static bool is_supervised(const struct query *query)
{
	return innermost(query)->policy->stamp & STAMP_SUPERVISED;
}

static bool exists(int id)
{
	return sys(kill, id, 0) != -ESRCH;
}

/* Without Landlock it goes by descent, and an orphan is out of reach. */
static bool is_inside(const struct query *query, int id)
{
	int own = caller_identify(query->call).pid;

	if (is_scoped(query))
		return caller_reaches(query->call, id);
	id = read_status(id, "Tgid:\t");
	for (int i = 0; id > 0 && i < ANCESTORS_MAX; i++, id = read_status(id, "PPid:\t"))
		if (id == own || id == innermost(query)->first_pid)
			return true;
	return false;
}

static long refuse_outside(const struct query *query)
{
	return report_refusal(query, POLICY_PROCESSES, EPERM,
			      "reaching a process outside the jail");
}

static bool is_own(const struct query *query, int id)
{
	struct caller caller = caller_identify(query->call);

	return id == caller.pid || id == caller.tid;
}

/* An id that is free now could be an outsider's when the call is made. */
static long run_on(const struct query *query, int id)
{
	if (id <= 0 || is_own(query, id))
		return caller_continue(query->call);
	if (!exists(id))
		return -ESRCH;
	return is_inside(query, id) ? caller_continue(query->call) : refuse_outside(query);
}

/* The caller, or one of its children. */
static bool has_member_near(const struct query *query, int group)
{
	struct caller caller = caller_identify(query->call);
	char path[48], text[TEXT_SIZE];

	format(path, sizeof(path), "/proc/%d/task/%d/children", caller.pid, caller.tid);
	read_text(path, text);
	for (const char *at = text; strchr(at, ' '); at++)
		if (sys(getpgid, parse_number(&at, 10)) == group)
			return true;
	return sys(getpgid, caller.pid) == group;
}

/* No process here can join an outsider's group, so one member speaks for all. */
static long run_on_members(const struct query *query, int group)
{
	if (group <= 0 || group == innermost(query)->policy->first_group)
		return refuse_outside(query);
	if (exists(group))
		return run_on(query, group);
	if (!exists(-group))
		return -ESRCH;
	return has_member_near(query, group) ? caller_continue(query->call) : refuse_outside(query);
}

/* Landlock picks a group's members one by one. */
static long run_on_group(const struct query *query, int group)
{
	return is_scoped(query) ? caller_continue(query->call) : run_on_members(query, group);
}

/* A terminal signals whole groups by itself, past Landlock. Shells go back to the first one. */
static long run_towards_group(const struct query *query, int group)
{
	if (group <= 0 || group == innermost(query)->policy->first_group)
		return caller_continue(query->call);
	return run_on_members(query, group);
}

static long run_on_owner(const struct query *query, int id)
{
	return id >= 0 ? run_on(query, id) : run_on_group(query, (int)-(long)id);
}

static bool names_two_ids(long nr)
{
	return nr == NR_tgkill || nr == NR_rt_tgsigqueueinfo;
}

static long send_by_pidfd(const struct call *given, long fd, int scope)
{
	int i = 1 + names_two_ids(given->nr);
	struct call call = { .domain = given->domain,
			     .nr = NR_pidfd_send_signal,
			     .arg = { fd, given->arg[i], 0, scope } };
	siginfo_t *info = (siginfo_t *)given->arg[i + 1];

	if (given->nr != NR_rt_sigqueueinfo && given->nr != NR_rt_tgsigqueueinfo)
		return caller_act(&call);
	/* Only the kernel reports faults. */
	if (info->si_code > 0)
		return -EPERM;
	info->si_signo = (int)given->arg[i];
	call.arg[2] = (unsigned long)info;
	call.copied = BIT(2);
	return caller_act(&call);
}

/*
 * The call is judged and made with no signal, while a pidfd is held. Then the signal goes by that,
 * which cannot come to mean an outsider. A group whose leader is gone has none.
 */
static long send_judged(const struct query *query, int id, int scope)
{
	struct call *call = query->call, trial = *call;
	struct query tried = query_make(&trial, query->jails, query->count);
	int i = 1 + names_two_ids(call->nr);
	long fd = fd_hold(sys(pidfd_open, id, PIDFD_OF_THREAD)), result;

	if (fd == -ESRCH || fd == -ENOENT || fd == -EINVAL)
		return scope == SIGNAL_TO_GROUP ? run_on_members(query, id) : -ESRCH;
	if (fd < 0)
		return fd;
	trial.arg[i] = 0;
	result = scope == SIGNAL_TO_GROUP ? run_on_members(&tried, id) : run_on(&tried, id);
	result = result ?: send_by_pidfd(call, fd, scope);
	fd_release((int)fd);
	return result;
}

/* Landlock judges the process that gets the signal, so only a refusal needs a second look. */
static long send_scoped(const struct query *query, int id)
{
	long result = caller_continue(query->call);

	return result == -EPERM && id > 0 && !caller_reaches(query->call, id) ?
		       refuse_outside(query) :
		       result;
}

static long run_signal(const struct query *query)
{
	struct call *call = query->call;
	int id = (int)call->arg[0], i = 1 + names_two_ids(call->nr);
	bool queues = call->nr == NR_rt_sigqueueinfo || call->nr == NR_rt_tgsigqueueinfo;
	bool to_process = call->nr == NR_kill || call->nr == NR_rt_sigqueueinfo;
	long error;

	if (is_scoped(query))
		return is_supervised(query) ? run_on(query, id) : send_scoped(query, id);
	if (is_own(query, id) || (int)call->arg[i - 1] <= 0)
		return caller_continue(call);
	error = queues ? args_stabilize(call, i + 1, sizeof(siginfo_t)) : 0;
	if (error || (queues && !call->arg[i + 1]))
		return error ?: -EFAULT;
	return send_judged(query, (int)call->arg[i - 1],
			   to_process ? SIGNAL_TO_PROCESS : SIGNAL_TO_THREAD);
}

/* The call names the group that was judged, as another thread may leave that. */
static long run_kill(const struct query *query)
{
	struct call call = *query->call;
	struct query named = query_make(&call, query->jails, query->count);
	int id = (int)call.arg[0];

	if (is_scoped(query) || id > 0)
		return run_signal(query);
	id = id ?: (int)-sys(getpgid, caller_identify(&call).pid);
	call.arg[0] = id;
	return id < -1 ? send_judged(&named, (int)-(long)id, SIGNAL_TO_GROUP) :
			 refuse_outside(query);
}

/* This would make the terminal's foreground group the descriptor's owner. */
static long run_async(const struct query *query)
{
	struct call *call = query->call;
	struct winsize size;
	long result;
	int local;

	if (is_scoped(query) && !is_supervised(query))
		return caller_continue(call);
	if ((int)call->arg[0] < 0 || caller_borrow(call, (int)call->arg[0], &local))
		return -EBADF;
	result = sys(ioctl, local, TIOCGWINSZ, &size) ? caller_continue(call) :
							refuse_outside(query);
	caller_return(local);
	return result;
}

/* A directory in /proc would do as a pidfd too; it has no such line. */
static long run_on_pidfd(const struct query *query)
{
	struct call call = *query->call;
	char path[48];
	int local, pid;
	long result;

	if (is_scoped(query))
		return caller_continue(query->call);
	if ((int)call.arg[0] < 0 || caller_borrow(&call, (int)call.arg[0], &local))
		return -EBADF;
	format(path, sizeof(path), "/proc/thread-self/fdinfo/%d", local);
	pid = read_field(path, "Pid:\t");
	result = pid && !call.arg[3] ? run_on(query, pid) : -ESRCH;
	caller_return(local);
	return result;
}

/* The signals for input and output go to a descriptor's owner. */
static long run_fcntl(const struct query *query)
{
	struct call *call = query->call;
	const struct f_owner_ex *owner;
	u32 command = call->arg[1];
	long error;

	if (command == F_SETOWN)
		return run_on_owner(query, (int)call->arg[2]);
	if (command == F_SETFL && (call->arg[2] & O_ASYNC))
		return run_async(query);
	if (command != F_SETOWN_EX)
		return caller_continue(call);
	error = args_stabilize(call, 2, sizeof(*owner));
	if (error)
		return error;
	owner = (const struct f_owner_ex *)call->arg[2];
	return owner->type == F_OWNER_PGRP && owner->pid ? run_on_group(query, owner->pid) :
							   run_on(query, owner->pid);
}

static long run_ioctl(const struct query *query)
{
	struct call *call = query->call;
	u32 request = call->arg[1];
	long error;
	int value;

	if (request != SET_SOCKET_OWNER && request != SIOCSPGRP && request != TIOCSPGRP &&
	    request != FIOASYNC)
		return files_run(query);
	error = args_stabilize(call, 2, sizeof(value));
	if (error)
		return error;
	value = *(const int *)call->arg[2];
	if (request == FIOASYNC)
		return value ? run_async(query) : caller_continue(call);
	return request == TIOCSPGRP ? run_towards_group(query, value) : run_on_owner(query, value);
}

static long run_limit(const struct query *query, int id, int i)
{
	struct call *call = query->call;
	struct args_snapshot snapshot;
	const struct rlimit *limit;
	long result = args_capture_some(call, &snapshot, BIT(i));

	if (result)
		return result;
	limit = (const struct rlimit *)call->arg[i];
	if (limit && (u32)call->arg[i - 1] < RLIM_NLIMITS &&
	    limit->rlim_max > caller_hard_limit(call, (int)call->arg[i - 1]))
		result = deny(call, EPERM, "no hard limit can be raised in the jail");
	else
		result = run_on(query, id);
	return args_finish(call, &snapshot, result);
}

long processes_run(const struct query *query)
{
	const struct call *call = query->call;
	int first = (int)call->arg[0], second = (int)call->arg[1];

	switch (call->nr) {
	case NR_setrlimit:
		return run_limit(query, 0, 1);
	case NR_prlimit64:
		return run_limit(query, first, 2);
	case NR_setpriority:
		return first == PRIO_PROCESS ? run_on(query, second) : refuse_outside(query);
	case NR_ioprio_set:
		return first == IOPRIO_OF_PROCESS ? run_on(query, second) : refuse_outside(query);
	case NR_kill:
		return run_kill(query);
	case NR_tkill:
	case NR_tgkill:
	case NR_rt_sigqueueinfo:
	case NR_rt_tgsigqueueinfo:
		return run_signal(query);
	case NR_pidfd_send_signal:
		return run_on_pidfd(query);
	case NR_setpgid:
		return run_towards_group(query, second);
	case NR_fcntl:
		return run_fcntl(query);
	case NR_ioctl:
		return run_ioctl(query);
	default:
		return run_on(query, first);
	}
}
