#include <stdlib.h>
#include <unistd.h>

#include "supervisor/server/task.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct task *table[1024];
static u64 directories;

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		fatal("the supervisor is out of memory; raise the memory limit");
	return memory;
}

bool same_call(const struct seccomp_data *a, const struct seccomp_data *b)
{
	return (a->nr & ~NUMBER_TAG) == (b->nr & ~NUMBER_TAG) &&
	       !memcmp(a->args, b->args, sizeof(a->args));
}

static struct task **slot_of(int tid)
{
	struct task **slot = &table[(unsigned int)tid % ARRAY_SIZE(table)];

	while (*slot && (*slot)->tid != tid)
		slot = &(*slot)->next;
	return slot;
}

void task_get(struct task *task)
{
	__atomic_add_fetch(&task->users, 1, __ATOMIC_RELAXED);
}

struct task *task_find(int tid)
{
	struct task *task;

	pthread_mutex_lock(&table_lock);
	task = *slot_of(tid);
	if (task)
		task_get(task);
	pthread_mutex_unlock(&table_lock);
	return task;
}

static void family_put(struct family *family)
{
	if (__atomic_sub_fetch(&family->users, 1, __ATOMIC_ACQ_REL))
		return;
	if (family->pidfd >= 0)
		close(family->pidfd);
	free(family);
}

void task_put(struct task *task)
{
	if (__atomic_sub_fetch(&task->users, 1, __ATOMIC_ACQ_REL))
		return;
	if (task->family)
		family_put(task->family);
	if (task->pidfd >= 0)
		close(task->pidfd);
	free(task->expected);
	free(task);
}

struct task *task_add(int tid)
{
	struct task *task = allocate(sizeof(*task));

	*task = (struct task){ .tid = tid,
			       .pidfd = -1,
			       .users = 1,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .changed = PTHREAD_COND_INITIALIZER,
			       .disturbed = true,
			       .redirected.nr = -1 };
	pthread_mutex_lock(&table_lock);
	*slot_of(tid) = task;
	pthread_mutex_unlock(&table_lock);
	return task;
}

void task_remove(struct task *task)
{
	pthread_mutex_lock(&table_lock);
	*slot_of(task->tid) = task->next;
	pthread_mutex_unlock(&table_lock);
	task_put(task);
}

void task_rename(struct task *task, int tid)
{
	pthread_mutex_lock(&table_lock);
	*slot_of(task->tid) = task->next;
	task->tid = tid;
	task->next = NULL;
	*slot_of(tid) = task;
	pthread_mutex_unlock(&table_lock);
	if (task->pidfd >= 0)
		close(task->pidfd);
	task->pidfd = -1;
}

void task_each(void (*visit)(struct task *task, void *data), void *data)
{
	pthread_mutex_lock(&table_lock);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		for (struct task *task = table[i]; task; task = task->next)
			visit(task, data);
	pthread_mutex_unlock(&table_lock);
}

static void forget_directory(struct family *family)
{
	WRITE_ONCE(family->directory, __atomic_add_fetch(&directories, 1, __ATOMIC_RELAXED));
}

struct family *family_create(int pid, const struct rules *rules, mode_t umask)
{
	struct family *family = allocate(sizeof(*family));

	*family = (struct family){ .pid = pid, .pidfd = -1, .rules = rules, .umask = umask };
	forget_directory(family);
	return family;
}

void family_join(struct family *family, struct task *task)
{
	__atomic_add_fetch(&family->users, 1, __ATOMIC_RELAXED);
	family->alive++;
	WRITE_ONCE(task->family, family);
}

void task_set_moving(struct task *task, bool moving)
{
	if (task->moving == moving)
		return;
	task->moving = moving;
	forget_directory(task->family);
	__atomic_add_fetch(&task->family->moving, moving ? 1 : -1, __ATOMIC_ACQ_REL);
}
