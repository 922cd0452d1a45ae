/* Births, execs and deaths. */
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "supervisor/server/job.h"
#include "supervisor/server/keeper.h"

#define KICK_NANOSECONDS 1000000
#define FOUNDLING_SECONDS 10

static pthread_mutex_t asking_lock = PTHREAD_MUTEX_INITIALIZER;
static struct task *asking, *to_kick;
static int foundlings;

void keeper_ask(struct task *task, enum task_request request)
{
	task->request = request;
	task_get(task);
	pthread_mutex_lock(&asking_lock);
	for (const struct task *each = asking; each && task; each = each->next_asking) {
		if (each == task) {
			task_put(task);
			task = NULL;
		}
	}
	if (task) {
		task->next_asking = asking;
		asking = task;
	}
	pthread_mutex_unlock(&asking_lock);
	sys(tkill, supervisor_pid, SIGNAL_ASK);
}

static void take_requests(void)
{
	for (;;) {
		struct task *task;

		pthread_mutex_lock(&asking_lock);
		task = asking;
		asking = task ? task->next_asking : NULL;
		pthread_mutex_unlock(&asking_lock);
		if (!task)
			return;
		pthread_mutex_lock(&task->lock);
		if (!task->dead)
			stop_advance(task);
		pthread_mutex_unlock(&task->lock);
		task_put(task);
	}
}

/* A signal may reach the worker just before it blocks, so it is sent again and again. */
static void start_kicking(struct task *task)
{
	if (task->on_kick_list)
		return;
	task_get(task);
	task->on_kick_list = true;
	task->next_kicked = to_kick;
	to_kick = task;
}

static void kick_workers(void)
{
	for (struct task **link = &to_kick, *task; (task = *link);) {
		pthread_mutex_lock(&task->lock);
		task->on_kick_list = task->job && (task->dead || task->stop);
		if (task->on_kick_list && READ_ONCE(task->interruptible)) {
			task->kicked = true;
			pthread_kill(task->worker, SIGNAL_KICK);
		}
		pthread_mutex_unlock(&task->lock);
		if (task->on_kick_list) {
			link = &task->next_kicked;
		} else {
			*link = task->next_kicked;
			task_put(task);
		}
	}
}

static void bury(struct task *task)
{
	struct family *family = task->family;

	pthread_mutex_lock(&task->lock);
	task->dead = true;
	task_set_moving(task, false);
	pthread_cond_broadcast(&task->changed);
	if (task->job)
		start_kicking(task);
	pthread_mutex_unlock(&task->lock);
	if (!family)
		foundlings--;
	else if (!--family->alive && family->counted_by)
		rules_count_process(family->counted_by, -1);
	task_remove(task);
}

/* The keeper alone removes tasks, so it needs no reference. */
static struct task *look_up(int tid)
{
	struct task *task = task_find(tid);

	if (task)
		task_put(task);
	return task;
}

static struct task *add_foundling(int tid)
{
	struct task *task = task_add(tid);

	task->found = time(NULL);
	foundlings++;
	return task;
}

/* A creator that is killed at the wrong moment never says whose rules its child is under. */
static void end_foundling(struct task *task, void *unused)
{
	(void)unused;
	if (!task->family && time(NULL) - task->found > FOUNDLING_SECONDS)
		kill(task->tid, SIGKILL);
}

static struct family *found_family(const struct family *parent, int pid)
{
	struct family *family = family_create(pid, READ_ONCE(parent->rules), parent->umask);

	family->believes_undumpable = parent->believes_undumpable;
	if (rules_count_process(family->rules, 1))
		family->counted_by = family->rules;
	else
		kill(pid, SIGKILL);
	return family;
}

static void adopt(const struct task *parent, int tid)
{
	struct task *child = look_up(tid);
	bool is_thread = sys(tgkill, parent->family->pid, tid, 0) != -ESRCH;
	int stop;

	if (!child && waitid(P_PID, tid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL))
		return;
	child = child ?: add_foundling(tid);
	if (child->family)
		return;
	foundlings--;
	pthread_mutex_lock(&child->lock);
	child->ids = parent->ids;
	family_join(is_thread ? parent->family : found_family(parent->family, tid), child);
	stop = child->stop;
	child->stop = 0;
	if (stop)
		stop_take(child, stop);
	pthread_mutex_unlock(&child->lock);
}

/* A thread that execs takes the id of its leader, whose death is never reported. */
static struct task *find_heir(struct task *leader, int former)
{
	struct task *task = former == leader->tid ? NULL : look_up(former);
	int tid = leader->tid;

	if (!task)
		return leader;
	bury(leader);
	pthread_mutex_lock(&task->lock);
	task_rename(task, tid);
	pthread_mutex_unlock(&task->lock);
	return task;
}

static void take_exec(struct task *task)
{
	struct family *family = task->family;

	if (!exec_is_expected(task)) {
		kill(task->tid, SIGKILL);
		return;
	}
	if (family->next_rules)
		WRITE_ONCE(family->rules, family->next_rules);
	family->next_rules = NULL;
	family->believes_undumpable = false;
	task->ids = NULL;
	task->job = NULL;
	task->errand_state = ERRAND_NONE;
	task->may_pass = false;
	pthread_cond_broadcast(&task->changed);
	stop_resume(task, 0);
}

static void take_stop(struct task *task, int status)
{
	int event = status >> 16;
	bool is_birth = event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE;
	unsigned long other = 0;

	if ((is_birth || event == PTRACE_EVENT_EXEC) &&
	    ptrace(PTRACE_GETEVENTMSG, task->tid, 0, &other))
		return;
	if (event == PTRACE_EVENT_EXEC)
		task = find_heir(task, (int)other);
	pthread_mutex_lock(&task->lock);
	task->disturbed = true;
	if (!task->family) {
		task->stop = status;
	} else if (is_birth) {
		adopt(task, (int)other);
		stop_resume(task, 0);
	} else if (event == PTRACE_EVENT_EXEC) {
		take_exec(task);
	} else if (stop_take(task, status)) {
		start_kicking(task);
	}
	pthread_mutex_unlock(&task->lock);
}

/* A task is buried before it is reaped, as its id is free from then on. */
static bool take_events(void)
{
	for (;;) {
		siginfo_t info = { 0 };
		struct task *task;
		int status;

		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD))
			return false;
		if (!info.si_pid)
			return true;
		task = look_up(info.si_pid) ?: add_foundling(info.si_pid);
		if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
			bury(task);
			waitpid(info.si_pid, NULL, __WALL | WNOHANG);
		} else if (waitpid(info.si_pid, &status, __WALL | WNOHANG) > 0) {
			if (WIFSTOPPED(status))
				take_stop(task, status);
			else
				bury(task);
		}
		take_requests();
	}
}

void keeper_run(void)
{
	const struct timespec soon = { 0, KICK_NANOSECONDS }, later = { 1, 0 };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGNAL_ASK);
	while (take_events()) {
		take_requests();
		kick_workers();
		if (sigtimedwait(&signals, NULL,
				 to_kick    ? &soon :
				 foundlings ? &later :
					      NULL) < 0 &&
		    foundlings)
			task_each(end_foundling, NULL);
	}
}
