/*
 * The workers. One at a time receives, and keeps that role while it serves a call, so that a
 * call costs no wake-up but the kernel's. A watchdog hands the role on if the call takes long, or
 * if others queue up behind it. A worker that has lost the role helps until the queue is empty.
 */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "monitor/thread.h"
#include "supervisor/server/job.h"
#include "supervisor/server/keeper.h"

/* Linux 6.6. Without it, calls only take longer. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, u64)
#define NOTIF_SYNC_WAKE_UP 1

#define STACK_SIZE (1024 * 1024UL)
#define WATCHDOG_MICROSECONDS 4000
#define IDLE_MAX 8

__thread struct job *job;
int listener;

static pthread_mutex_t role_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t role_free = PTHREAD_COND_INITIALIZER,
		      watchdog_needed = PTHREAD_COND_INITIALIZER;
static bool role_taken, watchdog_asleep;
static int idle, helpers, helpers_max;

/* Counts the calls that a receiver has begun and ended, so it is odd while one is being served. */
static u64 turn;
static __thread u64 own_turn;

static bool start_thread(void *(*run)(void *data))
{
	pthread_attr_t attributes;
	pthread_t thread;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	error = pthread_create(&thread, &attributes, run, NULL);
	pthread_attr_destroy(&attributes);
	return !error;
}

static void *work(void *unused);

/* Whoever ends a turn decides who receives next. */
static bool end_turn(u64 which)
{
	return __atomic_compare_exchange_n(&turn, &which, which + 1, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

/* If no thread can be started, the role waits for the first worker that is done. */
static void hand_on(u64 which)
{
	if (!end_turn(which))
		return;
	pthread_mutex_lock(&role_lock);
	role_taken = false;
	if (idle)
		pthread_cond_signal(&role_free);
	else
		start_thread(work);
	pthread_mutex_unlock(&role_lock);
}

void serve_step_aside(void)
{
	if (own_turn)
		hand_on(own_turn);
	own_turn = 0;
}

static short poll_listener(void)
{
	struct pollfd state = { .fd = listener, .events = POLLIN };

	return poll(&state, 1, 0) > 0 ? state.revents : 0;
}

static bool needs_help(void)
{
	return READ_ONCE(helpers) < helpers_max && (poll_listener() & POLLIN);
}

static void *watch(void *unused)
{
	for (u64 seen = 0;; usleep(WATCHDOG_MICROSECONDS)) {
		u64 now = READ_ONCE(turn);

		if (now % 2 && (now == seen || needs_help()))
			hand_on(now);
		pthread_mutex_lock(&role_lock);
		__atomic_store_n(&watchdog_asleep, true, __ATOMIC_SEQ_CST);
		while (__atomic_load_n(&turn, __ATOMIC_SEQ_CST) == seen && !(seen % 2))
			pthread_cond_wait(&watchdog_needed, &role_lock);
		WRITE_ONCE(watchdog_asleep, false);
		pthread_mutex_unlock(&role_lock);
		seen = READ_ONCE(turn);
	}
	return unused;
}

static void begin_turn(void)
{
	own_turn = __atomic_add_fetch(&turn, 1, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&watchdog_asleep, __ATOMIC_SEQ_CST))
		return;
	pthread_mutex_lock(&role_lock);
	pthread_cond_signal(&watchdog_needed);
	pthread_mutex_unlock(&role_lock);
}

static bool is_request(const struct seccomp_data *call)
{
	return call->nr == NR_prctl && (int)call->args[0] == SUPERVISOR_OPTION;
}

/* With the task's lock. True if a job has begun. */
static bool accept_call(struct task *task, const struct seccomp_notif *note, struct job *new)
{
	bool passes = task->may_pass && same_call(&note->data, &task->errand);

	/* Another worker may have taken on a later call of this task already. */
	if (task->latest_id && (long)(note->id - task->latest_id) < 0)
		return false;
	if (task->dead || ((task->disturbed || task_is_held(task)) &&
			   ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &note->id)))
		return false;
	task->disturbed = false;
	task->latest_id = note->id;
	task_set_moving(task, false);
	if (passes && task->job && is_request(&note->data)) {
		task->parked = true;
		task->parked_id = note->id;
		pthread_cond_broadcast(&task->changed);
	} else if (passes && !(note->data.nr & NUMBER_TAG)) {
		task->may_pass = !answer_continue(task, note->id, &note->data);
	} else if (task->errand_state) {
		kill(task->tid, SIGKILL);
	} else if (!task_is_held(task)) {
		*new = (struct job){ .task = task, .id = note->id, .data = note->data, .gift = -1 };
		/* A tag of its own would get a program past a seccomp filter that it is under. */
		new->tagged =
			(new->data.nr &NUMBER_TAG) && same_call(&note->data, &task->redirected);
		new->data.nr &= new->tagged ? ~NUMBER_TAG : ~0;
		task->job = new;
		task->worker = pthread_self();
		task->call = note->data;
		return true;
	}
	return false;
}

static bool receive(struct job *new)
{
	struct seccomp_notif note = { 0 };
	struct task *task;
	bool accepted;

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &note)) {
		if (poll_listener() & POLLHUP)
			pause();
		return false;
	}
	task = task_find((int)note.pid);
	if (!task)
		return false;
	pthread_mutex_lock(&task->lock);
	accepted = accept_call(task, &note, new);
	pthread_mutex_unlock(&task->lock);
	if (!accepted)
		task_put(task);
	return accepted;
}

/* The filters would leave a message's data where it is, and the supervisor cannot reach that. */
static long run_message(struct call *call)
{
	struct args_snapshot snapshot;
	long error = args_capture(call, &snapshot);

	return error ?: args_finish(call, &snapshot, filter_run(call, call->domain->filters));
}

static long decide(void)
{
	struct call call = { .domain = (struct domain *)&job->rules->domain, .nr = job->data.nr };
	long error = ids_take_on();

	if (error)
		return error;
	if (is_request(&job->data))
		return request_serve();
	memcpy(call.arg, job->data.args, sizeof(call.arg));
	job->needs_result = job->rules->needs_result[call.nr];
	/* A filter may count the calls that it sees. */
	job->acted = job->needs_result;
	return carries_message(call.nr) ? run_message(&call) :
					  filter_run(&call, call.domain->filters);
}

static void serve(struct job *new)
{
	job = new;
	job->rules = READ_ONCE(job->task->family->rules);
	current()->args_used = 0;
	answer_finish((unsigned int)job->data.nr < SYSCALL_COUNT ? decide() : -ENOSYS);
	task_put(job->task);
	job = NULL;
}

static bool take_role(void)
{
	bool stays;

	pthread_mutex_lock(&role_lock);
	stays = !role_taken || idle < IDLE_MAX;
	idle++;
	while (stays && role_taken)
		pthread_cond_wait(&role_free, &role_lock);
	idle--;
	role_taken = true;
	pthread_mutex_unlock(&role_lock);
	return stays;
}

static void help(void)
{
	struct job new;

	own_turn = 0;
	if (__atomic_add_fetch(&helpers, 1, __ATOMIC_RELAXED) <= helpers_max)
		while (poll_listener() & POLLIN)
			if (receive(&new))
				serve(&new);
	__atomic_sub_fetch(&helpers, 1, __ATOMIC_RELAXED);
}

static void *work(void *unused)
{
	hosted_start_thread();
	while (take_role()) {
		struct job new;

		do {
			while (!receive(&new))
				;
			begin_turn();
			serve(&new);
		} while (own_turn && end_turn(own_turn));
		help();
	}
	hosted_end_thread();
	return unused;
}

void serve_start(void)
{
	cpu_set_t cpus;

	helpers_max = sched_getaffinity(0, sizeof(cpus), &cpus) ? 0 : CPU_COUNT(&cpus) - 1;
	ioctl(listener, NOTIF_SET_FLAGS, (unsigned long)NOTIF_SYNC_WAKE_UP);
	if (!start_thread(work) || !start_thread(watch))
		fatal("the supervisor cannot start a thread; raise the limit with ulimit -u");
}
