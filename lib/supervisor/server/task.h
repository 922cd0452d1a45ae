/*
 * The confined threads. The keeper is the thread that traces them all. So it learns of each birth,
 * exec and death before the id can mean anything else, and of each signal before a handler runs.
 */
#ifndef JENNY_SUPERVISOR_TASK_H
#define JENNY_SUPERVISOR_TASK_H

#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/types.h>

#include "base/base.h"
#include "supervisor/protocol.h"

/* The kernel's codes: the first may become EINTR, and the second always restarts the call. */
#define RESTART_OR_FAIL 512
#define RESTART_ALWAYS 513

/* What the threads of a process share. */
struct family {
	int pid, pidfd;
	int users, alive; /* tasks */
	const struct rules *rules;
	const struct rules *next_rules; /* from the next exec on, or NULL */
	const struct rules *counted_by;
	mode_t umask;
	u64 directory; /* stands for its working directory while none of its tasks is moving */
	int moving;
	bool believes_undumpable;
};

enum task_request {
	TASK_IDLE,
	TASK_LAUNCH, /* make it run @errand */
	TASK_RELEASE, /* let it go on with @result */
	TASK_REPEAT, /* let it make its call again, and pass */
};

enum errand_state {
	ERRAND_NONE,
	ERRAND_LAUNCHED,
	ERRAND_ENTERED
};

struct task {
	int tid, pidfd;
	int users;
	struct task *next, *next_asking, *next_kicked;
	struct family *family; /* NULL until its creator has been heard from */
	time_t found;

	/* Guards the rest. While it is held and the task is not dead, @tid is still its id. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool dead;
	bool disturbed; /* a notification may have been withdrawn */
	bool moving;
	struct seccomp_data redirected; /* the latest call whose number the keeper has tagged */
	const struct ids *ids; /* NULL if they may have changed */
	struct expectation *expected; /* what its next exec may load */

	/* Its latest call. */
	struct seccomp_data call;
	u64 latest_id; /* notifications are numbered in order */
	long result;
	bool may_be_cut_short; /* it may be waiting, so a signal rightly interrupts it */

	/* While a worker has the call. */
	struct job *job;
	pthread_t worker;
	bool interruptible, kicked, on_kick_list;
	int stop; /* the wait status, while it is kept stopped for the worker */
	u8 request;

	/* A call that the worker has it make. */
	struct seccomp_data errand;
	u8 errand_state;
	bool may_pass; /* once: @errand has been decided already */
	bool masked, unmask_errand;
	u64 mask; /* its own, while @masked */
	bool parked;
	u64 parked_id;
};

/* With the task's lock: its call has no answer yet, so it must not run on. */
static inline bool task_is_held(const struct task *task)
{
	return task->job || task->request != TASK_IDLE;
}

/* These return a task that the caller must put, or NULL. */
struct task *task_find(int tid);
void task_get(struct task *task);
void task_put(struct task *task);

/* For the keeper; the table holds the reference. */
struct task *task_add(int tid);
void task_remove(struct task *task);
void task_rename(struct task *task, int tid);
void task_each(void (*visit)(struct task *task, void *data), void *data);

struct family *family_create(int pid, const struct rules *rules, mode_t umask);
void family_join(struct family *family, struct task *task);

/* With the task's lock: a change of its directory is about to begin, or is over. */
void task_set_moving(struct task *task, bool moving);

bool same_call(const struct seccomp_data *a, const struct seccomp_data *b);

void *allocate(size_t size);

#endif
