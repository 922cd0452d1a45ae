/* A call that the supervisor makes must come out as if its caller had made it. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "filters/policy/place.h"
#include "supervisor/server/job.h"

/* The base rules ask for this only from a mount that holds nothing but data. */
#define ON_ORDINARY_MOUNT (RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS)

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

	if (fd < 0 || (how->resolve & ON_ORDINARY_MOUNT) == ON_ORDINARY_MOUNT ||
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

struct renumbered {
	const struct call *call;
	int number;
	long result;
};

static void *run_renumbered(void *data)
{
	struct renumbered *task = data;
	const unsigned long *arg = task->call->arg;

	task->result = sys(unshare, CLONE_FILES) ?: sys(dup2, arg[0], task->number);
	if (task->result >= 0)
		task->result = raw_syscall(task->number, (long)arg[1], (long)arg[2], 0, 0, 0,
					   task->call->nr);
	return NULL;
}

/* The kernel keeps the descriptor's number for its signals, so a thread with a table of its own. */
static long make_renumbered(const struct call *call)
{
	struct renumbered task = { call, (int)job->data.args[0], -ENOMEM };
	pthread_t thread;

	if (!pthread_create(&thread, NULL, run_renumbered, &task))
		pthread_join(thread, NULL);
	return task.result;
}

static bool may_grow_file(const struct call *call)
{
	struct stat file;

	switch (call->nr) {
	case NR_truncate:
	case NR_ftruncate:
	case NR_fallocate:
	case NR_copy_file_range:
		return true;
	case NR_write:
	case NR_writev:
	case NR_pwrite64:
	case NR_pwritev:
	case NR_pwritev2:
	case NR_sendfile:
	case NR_splice:
		return !fstat((int)call->arg[call->nr == NR_splice ? 2 : 0], &file) &&
		       S_ISREG(file.st_mode);
	default:
		return false;
	}
}

/* All workers share one limit on the size of files, so those that need another one take turns. */
static long make_within_limit(const struct call *call)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
	struct rlimit own, callers;
	long result;

	result = limits_read(RLIMIT_FSIZE, &callers);
	if (result)
		return result;
	pthread_rwlock_rdlock(&lock);
	getrlimit(RLIMIT_FSIZE, &own);
	if (own.rlim_cur == callers.rlim_cur) {
		result = make_raw(call);
	} else {
		pthread_rwlock_unlock(&lock);
		pthread_rwlock_wrlock(&lock);
		callers = (struct rlimit){ min(callers.rlim_cur, own.rlim_max), own.rlim_max };
		result = sys(setrlimit, RLIMIT_FSIZE, &callers) ?: make_raw(call);
		setrlimit(RLIMIT_FSIZE, &own);
	}
	pthread_rwlock_unlock(&lock);
	if (result == -EFBIG && callers.rlim_cur != RLIM_INFINITY)
		reach_signal_caller(SIGXFSZ);
	return result;
}

/* It would give the supervisor's signals. */
static bool reads_signals(const struct call *call)
{
	char name[PATH_MAX];

	return (call->nr == NR_read || call->nr == NR_readv || call->nr == NR_preadv2) &&
	       local_name((int)call->arg[0], name) > 0 && !strcmp(name, "anon_inode:[signalfd]");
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
	if (call.nr == NR_fcntl && call_sets_async(given))
		call.arg[2] = given->arg[2];
	if (is_likely_to_wait(call.nr))
		serve_step_aside();
	if (carries_message(call.nr))
		result = message_pass(&call, make_raw);
	else if (call_sets_async(&call))
		result = make_renumbered(&call);
	else if (call.nr == NR_prlimit64 && (int)call.arg[0] == job->task->family->pid)
		result = limits_change(&call);
	else if (reads_signals(&call))
		result = deny(&call, ENOTSUP, "without keys, no filter can read a signalfd");
	else
		result = may_grow_file(&call) ? make_within_limit(&call) : make_raw(&call);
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
