/* The caller, when the policy filter runs in the supervisor. */
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "filters/policy/caller.h"
#include "filters/policy/place.h"
#include "monitor/fd.h"
#include "supervisor/server/job.h"

#define PIDFD_OF_THREAD O_EXCL /* Linux 6.9 */
#define TERMINAL_OF_CALLER makedev(5, 0)

struct caller caller_identify(const struct call *call)
{
	(void)call;
	return job ? (struct caller){ job->task->family->pid, job->task->tid, 0, 0 } :
		     (struct caller){ 0 };
}

/* The leader's table is every thread's, unless the leader has ended. */
static long fetch(struct task *task, void *number)
{
	struct family *family = task->family;
	long fd = READ_ONCE(family->pidfd);
	int none = -1;

	if (fd < 0) {
		fd = sys(pidfd_open, family->pid, 0);
		if (fd < 0)
			return fd;
		if (!__atomic_compare_exchange_n(&family->pidfd, &none, (int)fd, false,
						 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			close((int)fd);
	}
	fd = sys(pidfd_getfd, READ_ONCE(family->pidfd), *(int *)number, 0);
	if ((fd != -EBADF && fd != -ESRCH) || task->tid == family->pid)
		return fd;
	if (task->pidfd < 0)
		task->pidfd = (int)sys(pidfd_open, task->tid, PIDFD_OF_THREAD);
	return task->pidfd < 0 ? fd : sys(pidfd_getfd, task->pidfd, *(int *)number, 0);
}

static long follow_directory(struct task *task, void *unused)
{
	char path[32];

	(void)unused;
	format(path, sizeof(path), "/proc/%d/cwd", task->tid);
	return sys(chdir, path);
}

static __thread bool directory_is_ordinary;

bool fd_is_ordinary(int fd)
{
	return fd == AT_FDCWD && directory_is_ordinary;
}

void fd_set_ordinary(int fd)
{
	directory_is_ordinary = directory_is_ordinary || fd == AT_FDCWD;
}

/* Each worker has a directory of its own. It moves once in a job at most, so names stay true. */
static int borrow_directory(void)
{
	static __thread u64 own;
	const struct family *family = job->task->family;
	bool moving = READ_ONCE(family->moving);
	u64 wanted = READ_ONCE(family->directory);
	long error = 0;

	if (!job->has_directory && (moving || own != wanted)) {
		error = ids_reach(follow_directory, NULL);
		own = error ? 0 : wanted;
		directory_is_ordinary = false;
	}
	job->has_directory = !error;
	return (int)error;
}

static bool is_argument(int fd)
{
	for (int i = 0; i < 6; i++)
		if ((int)job->data.args[i] == fd)
			return true;
	return false;
}

/* The file that one rule has judged must be the one that the call is made on. */
int caller_borrow(const struct call *call, int fd, int *local)
{
	(void)call;
	*local = fd;
	if (fd == AT_FDCWD)
		return borrow_directory();
	job->borrowed = true;
	for (int i = 0; i < job->loaned_count; i++) {
		*local = job->loaned[i].local;
		if (job->loaned[i].number == fd)
			return 0;
	}
	*local = (int)ids_reach(fetch, &fd);
	if (*local >= 0 && is_argument(fd))
		job->loaned[job->loaned_count++] = (struct loaned){ fd, *local };
	return min(*local, 0);
}

void caller_return(int local)
{
	for (int i = 0; job && i < job->loaned_count; i++)
		if (job->loaned[i].local == local)
			return;
	if (local >= 0)
		close(local);
}

void job_end_loans(void)
{
	while (job->loaned_count)
		close(job->loaned[--job->loaned_count].local);
}

long caller_give(const struct call *call, int local, bool close_on_exec)
{
	(void)call;
	if (job->keeps_files)
		return local;
	if (job->needs_result || job->gift >= 0)
		return answer_give(local, close_on_exec);
	job->gift = local;
	job->gift_closes_on_exec = close_on_exec;
	return 0;
}

static bool text_is(const char *text, long length, const char *wanted)
{
	return length == (long)strlen(wanted) && !memcmp(text, wanted, length);
}

long caller_read_link(const struct call *call, const char *path, char *text)
{
	struct caller caller = caller_identify(call);
	long length = sys(readlink, path, text, PATH_MAX);
	const char *name = basename(path);
	char own[32];

	if (length < 0 || !strcmp(name, "self") == !strcmp(name, "thread-self"))
		return length >= 0 && reach_names_supervisor(path) ? -EACCES : length;
	format(own, sizeof(own), "%d", supervisor_pid);
	if (text_is(text, length, own))
		return (long)format(text, PATH_MAX, "%d", caller.pid);
	format(own, sizeof(own), "%d/task/%d", supervisor_pid, (int)sys(gettid));
	if (text_is(text, length, own))
		return (long)format(text, PATH_MAX, "%d/task/%d", caller.pid, caller.tid);
	return length;
}

static long open_local(const struct call *call, int directory, const char *path,
		       struct open_how how)
{
	how.flags |= O_CLOEXEC | (how.flags & O_PATH ? 0 : O_NOCTTY);
	return rule_openat2(&(struct call){
		.domain = call->domain,
		.nr = NR_openat2,
		.arg = { directory, (unsigned long)path, (unsigned long)&how, sizeof(how) },
		.copied = BIT(1) | BIT(2),
	});
}

/* /dev/tty would be the supervisor's terminal, and it has none. */
static long open_terminal(const struct call *call, struct open_how how)
{
	char path[LOCAL_PATH_SIZE];

	if (!terminal_find(path))
		return -ENXIO;
	return open_local(call, AT_FDCWD, path,
			  (struct open_how){ .flags = how.flags & (O_ACCMODE | O_NONBLOCK) });
}

long caller_open(const struct call *call, int directory, const char *path, struct open_how how)
{
	long fd = open_local(call, directory, path, how);
	struct stat file;

	if (fd == -ENXIO && !fstatat(directory, path, &file, 0) && S_ISCHR(file.st_mode) &&
	    file.st_rdev == TERMINAL_OF_CALLER)
		fd = open_terminal(call, how);
	/* An exec that it does not see could find the file busy with the supervisor's copy. */
	if (fd >= 0 && !job->keeps_files && (how.flags & O_ACCMODE) && !exec_is_watched(job->rules))
		return answer_give((int)fd, how.flags & O_CLOEXEC);
	return fd < 0 ? fd : caller_give(call, (int)fd, how.flags & O_CLOEXEC);
}

long caller_act(struct call *call)
{
	if (call->nr == NR_mknod)
		return rule_mknod(call);
	return call->nr == NR_mknodat ? rule_mknodat(call) : make_locally(call);
}

bool job_path_leads_to(int directory, const char *path, int fd)
{
	struct stat wanted, found;
	int local = AT_FDCWD;
	bool same;

	if (*path != '/' && caller_borrow(NULL, directory, &local))
		return false;
	same = !fstat(fd, &wanted) && !fstatat(local, path, &found, AT_EMPTY_PATH) &&
	       wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino;
	caller_return(local);
	return same;
}

/* A program that changes the path meanwhile gains nothing: each call asks where it now is. */
long caller_enter(const struct call *call, int directory)
{
	char path[PATH_MAX];
	long fd, result;

	if (job->data.nr == NR_chdir && job->rules->level[NR_chdir] < LEVEL_STRICT &&
	    caller_read_string(NULL, path, job->data.args[0], sizeof(path)) > 0 &&
	    job_path_leads_to(AT_FDCWD, path, directory))
		return -EJUSTRETURN;
	(void)call;
	fd = sys(fcntl, directory, F_DUPFD_CLOEXEC, 0);
	fd = fd < 0 ? fd : answer_give((int)fd, true);
	if (fd < 0)
		return fd;
	result = errand(fchdir, fd);
	errand(close, fd);
	return result;
}

long caller_continue(struct call *call)
{
	return syscall_run(call);
}

/* The second signal is for a program that has put its handler back meanwhile. */
long caller_terminate(const struct call *call)
{
	const struct caller caller = caller_identify(call);
	long zeros = errand_map(PAGE_SIZE);

	errand(rt_sigaction, SIGSYS, zeros, 0, sizeof(u64));
	errand(tkill, caller.tid, SIGSYS);
	errand(rt_sigprocmask, SIG_SETMASK, zeros, 0, sizeof(u64));
	errand_run(NR_getpid, (const unsigned long[6]){ 0 }, false);
	reach_signal_caller(SIGKILL);
	return -EPERM;
}
