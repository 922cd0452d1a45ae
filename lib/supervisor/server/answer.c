/* Results, descriptors and errands. Each works whether the caller still waits or has stopped. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisor/server/job.h"
#include "supervisor/server/keeper.h"

struct gift {
	int fd;
	bool close_on_exec;
	u32 flags;
};

/* Held for reading from a gift until the supervisor's copy of it is closed. */
static pthread_rwlock_t gifts_lock = PTHREAD_RWLOCK_INITIALIZER;

static bool respond(u64 id, long result, u32 flags)
{
	struct seccomp_notif_resp response = { .id = id, .val = result, .flags = flags };

	return !ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* Whether the kernel itself could fail the call with EINTR. */
static bool may_wait(long nr)
{
	switch (nr) {
	case NR_read ... NR_open:
	case NR_ioctl ... NR_writev:
	case NR_sendfile:
	case NR_connect ... NR_recvmsg:
	case NR_wait4:
	case NR_fcntl:
	case NR_flock:
	case NR_futex:
	case NR_mq_timedsend:
	case NR_mq_timedreceive:
	case NR_waitid:
	case NR_splice:
	case NR_tee:
	case NR_vmsplice:
	case NR_accept4:
	case NR_preadv:
	case NR_pwritev:
	case NR_recvmmsg:
	case NR_sendmmsg:
	case NR_preadv2:
	case NR_pwritev2:
	case NR_futex_waitv:
	case NR_futex_wait:
		return true;
	default:
		return false;
	}
}

bool answer_continue(struct task *task, u64 id, const struct seccomp_data *call)
{
	if (call->nr == NR_chdir || call->nr == NR_fchdir)
		task_set_moving(task, true);
	if (call->nr == NR_umask)
		WRITE_ONCE(task->family->umask, call->args[0] & 0777);
	if (ids_may_change(call->nr))
		task->ids = NULL;
	task->may_be_cut_short = may_wait(call->nr);
	return respond(id, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

/* An exec takes the task from its worker. */
static bool is_lost(const struct task *task)
{
	return task->dead || task->job != job;
}

bool answer_is_moot(void)
{
	bool lost;

	pthread_mutex_lock(&job->task->lock);
	lost = is_lost(job->task);
	pthread_mutex_unlock(&job->task->lock);
	return lost;
}

static bool still_waits(const struct task *task)
{
	return !is_lost(task) && !task->stop;
}

static void launch(struct task *task, long nr, const unsigned long args[6], bool unmasked)
{
	if (is_lost(task))
		return;
	task->errand.nr = (int)nr;
	memcpy(task->errand.args, args, sizeof(task->errand.args));
	task->unmask_errand = unmasked;
	task->parked = false;
	serve_step_aside();
	keeper_ask(task, TASK_LAUNCH);
	while (!is_lost(task) && task->request != TASK_IDLE)
		pthread_cond_wait(&task->changed, &task->lock);
}

static long await_errand(struct task *task)
{
	while (!is_lost(task) && task->errand_state)
		pthread_cond_wait(&task->changed, &task->lock);
	return is_lost(task) ? -EJUSTRETURN : task->result;
}

long errand_run(long nr, const unsigned long args[6], bool unmasked)
{
	bool is_awaited = job->rules->needs_result[nr];
	struct task *task = job->task;
	long result;

	pthread_mutex_lock(&task->lock);
	do {
		launch(task, nr, args, unmasked);
		result = await_errand(task);
	} while (result == -RESTART_OR_FAIL && !unmasked);
	if (!is_lost(task) && result <= -RESTART_OR_FAIL && is_error(result)) {
		bool has_begun = may_wait(nr) && !(is_awaited && task->may_pass);

		job->restart = result == -RESTART_OR_FAIL && !has_begun ? -RESTART_ALWAYS : result;
		result = -ERESTART_CALL;
	}
	/* The program's own seccomp filter has made this result up. */
	if (is_awaited && !is_lost(task) && task->may_pass && !is_error(result))
		result = -EPERM;
	task->may_pass = task->may_pass && is_lost(task);
	pthread_mutex_unlock(&task->lock);
	return result;
}

long errand_repeat(void)
{
	unsigned long args[6];

	return errand_run(job->data.nr, memcpy(args, job->data.args, sizeof(args)), true);
}

long errand_park(long (*use)(u64 id, void *data), void *data)
{
	const unsigned long args[6] = { SUPERVISOR_OPTION, SUPERVISOR_PARK };
	struct task *task = job->task;
	long result = -ENOENT, ending;

	pthread_mutex_lock(&task->lock);
	do {
		launch(task, NR_prctl, args, false);
		while (!is_lost(task) && task->errand_state && !task->parked)
			pthread_cond_wait(&task->changed, &task->lock);
		if (!is_lost(task) && task->parked) {
			result = use(task->parked_id, data);
			respond(task->parked_id, 0, 0);
		}
		ending = await_errand(task);
	} while (ending == -RESTART_OR_FAIL && result == -ENOENT);
	task->may_pass = task->may_pass && is_lost(task);
	pthread_mutex_unlock(&task->lock);
	return result;
}

long errand_map(size_t size)
{
	return errand(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* With the task's lock. -ENOENT if the notification is gone. */
static long add_descriptor(u64 id, void *data)
{
	const struct gift *gift = data;
	struct seccomp_notif_addfd add = { .id = id,
					   .flags = gift->flags,
					   .srcfd = gift->fd,
					   .newfd_flags = gift->close_on_exec ? O_CLOEXEC : 0 };
	long result;

	/* A kick in this call would answer it with 0. Any other syscall takes the kick first. */
	if (job->task->kicked)
		sys(getpid);
	job->task->kicked = false;
	result = sys(ioctl, listener, SECCOMP_IOCTL_NOTIF_ADDFD, &add);
	return result == -ESRCH ? -ENOENT : result;
}

static long give_plain(int fd, bool close_on_exec)
{
	struct gift gift = { fd, close_on_exec, 0 };
	long result;

	pthread_mutex_lock(&job->task->lock);
	result = still_waits(job->task) ? add_descriptor(job->id, &gift) : -ENOENT;
	pthread_mutex_unlock(&job->task->lock);
	return result == -ENOENT ? errand_park(add_descriptor, &gift) : result;
}

struct letter {
	struct msghdr header;
	char control[CMSG_SPACE(sizeof(int))];
};

/* Replaces the caller's socket @box with the descriptor that waits in it. */
static long collect(long box, bool close_on_exec)
{
	long page = errand_map(sizeof(struct letter)), result;
	struct letter letter = { .header = { .msg_control = (char *)page + sizeof(letter.header),
					     .msg_controllen = sizeof(letter.control) } };
	int fd;

	if (is_error(page))
		return page;
	result = job_write(page, &letter, sizeof(letter)) ?:
			 errand(recvmsg, box, page, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	result = result ?: job_read(&letter, page, sizeof(letter));
	errand(munmap, page, sizeof(letter));
	if (result || (letter.header.msg_flags & MSG_CTRUNC))
		return result ?: -EMFILE;
	memcpy(&fd, letter.control + CMSG_LEN(0), sizeof(fd));
	result = errand(dup3, fd, box, close_on_exec ? O_CLOEXEC : 0);
	errand(close, fd);
	return result;
}

/* The listener refuses to pass an O_PATH descriptor, but a socket carries it. */
static long give_by_socket(int fd, bool close_on_exec)
{
	struct letter letter = { .header = { .msg_control = letter.control,
					     .msg_controllen = sizeof(letter.control) } };
	struct cmsghdr *part = CMSG_FIRSTHDR(&letter.header);
	int ends[2] = { -1, -1 };
	long box = sys(socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends), result;

	if (box)
		return box;
	*part = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(part), &fd, sizeof(fd));
	box = sys(sendmsg, ends[0], &letter.header, 0) ?: give_plain(ends[1], true);
	close(ends[0]);
	close(ends[1]);
	result = box < 0 ? box : collect(box, close_on_exec);
	if (result < 0 && box >= 0)
		errand(close, box);
	return result;
}

long answer_give(int fd, bool close_on_exec)
{
	long result = fcntl(fd, F_GETFL) & O_PATH ? give_by_socket(fd, close_on_exec) :
						    give_plain(fd, close_on_exec);

	close(fd);
	job->acted = true;
	return result;
}

/* Passes the descriptor and ends the call in one step, which the kernel confirms. */
static long finish_with_gift(struct task *task, bool *done)
{
	struct gift gift = { job->gift, job->gift_closes_on_exec, SECCOMP_ADDFD_FLAG_SEND };
	long result;

	pthread_mutex_lock(&task->lock);
	pthread_rwlock_rdlock(&gifts_lock);
	result = still_waits(task) ? add_descriptor(job->id, &gift) : -ENOENT;
	*done = result >= 0;
	if (*done) {
		task->job = NULL;
		task->may_be_cut_short = false;
		close(gift.fd);
	}
	pthread_rwlock_unlock(&gifts_lock);
	pthread_mutex_unlock(&task->lock);
	return *done ? result : answer_give(gift.fd, gift.close_on_exec);
}

void answer_await_gifts(void)
{
	pthread_rwlock_wrlock(&gifts_lock);
	pthread_rwlock_unlock(&gifts_lock);
}

/*
 * With the task's lock. False if the result must go into its registers. The kernel drops an answer
 * that crosses a signal and tells nobody, and the call is then made again. A call that must not be
 * is therefore never answered this way.
 */
static bool finish_waiting(struct task *task, long result)
{
	if (!still_waits(task) || result == -ERESTART_CALL)
		return false;
	if (result == -EJUSTRETURN)
		return !job->tagged && answer_continue(task, job->id, &job->data);
	task->may_be_cut_short = false;
	return !job->acted && respond(job->id, result, 0);
}

void answer_finish(long result)
{
	struct task *task = job->task;
	bool done = false;

	job_end_loans();
	if (job->gift >= 0 && is_error(result))
		close(job->gift);
	else if (job->gift >= 0)
		result = finish_with_gift(task, &done);
	if (done)
		return;
	pthread_mutex_lock(&task->lock);
	if (!is_lost(task) && !finish_waiting(task, result)) {
		task->result = result == -ERESTART_CALL ? job->restart ?: -RESTART_OR_FAIL : result;
		task->may_be_cut_short = result == -ERESTART_CALL;
		keeper_ask(task, result == -EJUSTRETURN ? TASK_REPEAT : TASK_RELEASE);
	}
	if (task->job == job)
		task->job = NULL;
	pthread_mutex_unlock(&task->lock);
}
