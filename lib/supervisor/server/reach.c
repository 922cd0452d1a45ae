/* Calls that aim at a process: never at the supervisor, and in a jail only at its members. */
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "filters/policy/caller.h"
#include "filters/policy/match.h"
#include "supervisor/server/job.h"

struct broadcast {
	int group; /* or -1 for everybody else */
	int signal;
	long result;
};

/* Any thread's id would do to signal the whole process. */
bool reach_is_supervisor(int id)
{
	return id > 0 && !sys(tgkill, supervisor_pid, id, 0);
}

bool reach_names_supervisor(const char *path)
{
	for (const char *at = path; (at = strchr(at, '/'));) {
		const char *digits = ++at;
		unsigned long id = parse_number(&at, 10);
		char parent[PATH_MAX] = { 0 };
		struct statfs mount;

		if (at == digits || at - digits > 9 || part_length(at) ||
		    !reach_is_supervisor((int)id) || digits - path >= PATH_MAX)
			continue;
		memcpy(parent, path, digits - path);
		if (strstr(parent, "/fd/") || strstr(parent, "/fdinfo/"))
			continue;
		if (statfs(parent, &mount) || mount.f_type == PROC_SUPER_MAGIC)
			return true;
	}
	return false;
}

void reach_signal_caller(int signal)
{
	struct task *task = job->task;

	pthread_mutex_lock(&task->lock);
	if (!task->dead)
		sys(tgkill, task->family->pid, task->tid, signal);
	pthread_mutex_unlock(&task->lock);
}

static bool is_inside(const struct task *task)
{
	const struct family *family = READ_ONCE(task->family);
	const struct rules *rules = family ? READ_ONCE(family->rules) : NULL;

	while (rules && job->rules->scope && rules != job->rules->scope)
		rules = rules->outer;
	return rules;
}

bool reach_is_member(int id)
{
	struct task *task = task_find(id);
	bool inside = task && is_inside(task);

	if (task)
		task_put(task);
	return inside;
}

/* Nothing can be done to a process that has ended, and its parent may well try. */
bool caller_reaches(const struct call *call, int id)
{
	char *status;
	bool ended;

	(void)call;
	if (reach_is_member(id) || sys(kill, id, 0) == -ESRCH)
		return true;
	status = status_read(id);
	ended = *status_field(status, "\nState:\t") == 'Z' &&
		starts_with(status_field(status, "\nThreads:\t"), "1\n");
	free(status);
	return ended;
}

/* An id that is free now could be a new worker's by the time that the kernel looks. */
static long run_on(struct call *call, int id)
{
	if (reach_is_supervisor(id))
		return deny(call, EPERM, "it aims at the supervisor");
	if (id > 0 && !reach_is_member(id) && sys(kill, id, 0) == -ESRCH)
		return -ESRCH;
	return make_call(call);
}

static void signal_member(struct task *task, void *data)
{
	struct broadcast *broadcast = data;
	long result;

	if (!is_inside(task) || task->tid != task->family->pid ||
	    (broadcast->group < 0 ? task->family == job->task->family :
				    getpgid(task->tid) != broadcast->group))
		return;
	result = sys(kill, task->tid, broadcast->signal);
	broadcast->result = broadcast->result ? result : 0;
}

static long run_kill(struct call *call)
{
	int id = (int)call->arg[0];
	struct broadcast broadcast = { id == -1 ? -1 : (int)-(long)id, (int)call->arg[1], -ESRCH };

	if (id > 0)
		return run_on(call, id);
	if (broadcast.group == getsid(0))
		return deny(call, EPERM, "it aims at the supervisor");
	if (id != -1 && !job->rules->scope)
		return make_call(call);
	if (id != -1 && broadcast.group <= 0)
		broadcast.group = id ? 0 : getpgid(job->task->family->pid);
	task_each(signal_member, &broadcast);
	job->acted = true;
	if (broadcast.result == -ESRCH && id != -1 && sys(kill, -broadcast.group, 0) != -ESRCH)
		return deny(call, EPERM, "the group lies outside the jail");
	return broadcast.result;
}

/* A group counts as inside if its leader is. */
static long set_owner(struct call *call, long id)
{
	if (id < 0 && (-id == getsid(0) || (job->rules->scope && !reach_is_member((int)-id))))
		return deny(call, EPERM, "the signals would leave the jail");
	return run_on(call, (int)max(id, 0));
}

static long run_control(struct call *call)
{
	const struct f_owner_ex *owner;
	long error;

	if (call->nr == NR_fcntl && (u32)call->arg[1] == F_SETOWN)
		return set_owner(call, (int)call->arg[2]);
	if (call->nr == NR_fcntl && (u32)call->arg[1] != F_SETOWN_EX)
		return make_call(call);
	if (call->nr == NR_ioctl && (u32)call->arg[1] != FIOSETOWN &&
	    (u32)call->arg[1] != SIOCSPGRP)
		return rule_ioctl(call);
	error = args_stabilize(call, 2, call->nr == NR_fcntl ? sizeof(*owner) : sizeof(int));
	if (error || call->nr == NR_ioctl)
		return error ?: set_owner(call, *(const int *)call->arg[2]);
	owner = (const struct f_owner_ex *)call->arg[2];
	return set_owner(call, owner->type == F_OWNER_PGRP ? -(long)owner->pid : owner->pid);
}

/* 0 if it is no pidfd. A folder in procfs would do as one, and has no such line. */
static int process_behind(int fd)
{
	char text[1024] = { 0 };
	int info;

	format(text, sizeof(text), "/proc/thread-self/fdinfo/%d", fd);
	info = open(text, O_RDONLY | O_CLOEXEC);
	if (read(info, text, sizeof(text) - 1) < 0)
		*text = '\0';
	caller_return(info);
	return (int)strtol(status_field(text, "\nPid:\t"), NULL, 10);
}

static long run_on_pidfd(const struct call *given)
{
	struct call call = *given;
	int local = -1, id;
	long result =
		(int)call.arg[0] < 0 ? -EBADF : caller_borrow(&call, (int)call.arg[0], &local);

	if (result)
		return result;
	id = process_behind(local);
	call.arg[0] = local;
	if (id <= 0)
		result = id ? -ESRCH : -EBADF;
	else if (reach_is_supervisor(id) ||
		 (job->rules->scope && (call.arg[3] || !caller_reaches(&call, id))))
		result = deny(&call, EPERM, "it aims at the supervisor, or out of the jail");
	else
		result = make_locally(&call);
	caller_return(local);
	return result;
}

bool reach_watches(long nr)
{
	return (syscall_find(nr)->flags & SYSCALL_SIGNALS) || nr == NR_pidfd_open ||
	       nr == NR_pidfd_send_signal || nr == NR_prlimit64 || nr == NR_sched_setaffinity ||
	       nr == NR_sched_setattr || nr == NR_sched_setscheduler || nr == NR_fcntl ||
	       nr == NR_ioctl;
}

long reach_run(struct call *call)
{
	switch (call->nr) {
	case NR_kill:
		return run_kill(call);
	case NR_fcntl:
	case NR_ioctl:
		return run_control(call);
	case NR_pidfd_send_signal:
		return run_on_pidfd(call);
	default:
		return run_on(call, (int)call->arg[0]);
	}
}
