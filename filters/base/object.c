/* System V objects and timers. The kernel knows only the process, so owners are kept here. */
#include <sys/ipc.h>

#include "filters/base/rules.h"
#include "monitor/fd.h"
#include "monitor/lock.h"
#include "monitor/memory.h"
#include "monitor/sigstate.h"
#include "syscall/args.h"

#define BUCKETS 512U

/* What has no record belongs to the root domain. */
struct object {
	struct object *next;
	int kind, id, owner;
};

/* Held from an object's creation until its record exists. */
static DEFINE_LOCK(objects_lock, 1);
static struct object *objects[BUCKETS];

static struct object **find(int kind, int id)
{
	struct object **link = &objects[id % BUCKETS];

	while (*link && ((*link)->kind != kind || (*link)->id != id))
		link = &(*link)->next;
	return link;
}

static void erase(struct object **link)
{
	struct object *object = *link;

	if (object)
		*link = object->next;
	heap_free(object, sizeof(*object));
}

static void record(const struct call *call, int kind, int id)
{
	struct object *object;

	erase(find(kind, id));
	if (call->domain->id == DOMAIN_ROOT)
		return;
	object = heap_alloc(sizeof(*object));
	if (!object)
		fatal("out of memory; raise the process's memory limit");
	*object = (struct object){ objects[id % BUCKETS], kind, id, call->domain->id };
	objects[id % BUCKETS] = object;
}

bool object_owned(const struct call *call, int kind, int id)
{
	const struct object *object;
	int owner;

	if (domain_owns_all(call->domain))
		return true;
	lock(&objects_lock);
	object = *find(kind, id);
	owner = object ? object->owner : DOMAIN_ROOT;
	unlock(&objects_lock);
	return domain_owns(call->domain, owner);
}

static void forget_in_bucket(struct object **link, int id)
{
	while (*link) {
		if ((*link)->owner != id) {
			link = &(*link)->next;
			continue;
		}
		if ((*link)->kind == ARG_TIMER_ID)
			sys(timer_delete, (*link)->id);
		erase(link);
	}
}

void base_rules_forget_domain(int id)
{
	fd_forget_domain(id);
	lock(&objects_lock);
	for (size_t i = 0; i < BUCKETS; i++)
		forget_in_bucket(&objects[i], id);
	unlock(&objects_lock);
}

static long create(struct call *call, int kind)
{
	long id;

	/* The record stays in this process, so in any other the root would own the object. */
	if (!domain_governs(root_domain, call->domain))
		return deny(call, EACCES, "a fork of the program could reach it; use a memfd");
	lock(&objects_lock);
	id = caller_syscall(call);
	if (id >= 0)
		record(call, kind, (int)id);
	unlock(&objects_lock);
	return id;
}

/* Only IPC_EXCL tells a new object from one that was there. */
static long get(struct call *call, int kind, int flags_arg)
{
	unsigned long flags = call->arg[flags_arg];
	long id;

	if ((int)call->arg[0] == IPC_PRIVATE)
		return create(call, kind);
	do {
		if (flags & IPC_CREAT) {
			call->arg[flags_arg] = flags | IPC_EXCL;
			id = create(call, kind);
			if (id != -EEXIST || (flags & IPC_EXCL))
				return id;
		}
		call->arg[flags_arg] = flags & ~IPC_CREAT;
		id = caller_syscall(call);
	} while (id == -ENOENT && (flags & IPC_CREAT));
	if (id >= 0 && !object_owned(call, kind, (int)id))
		return deny(call, EACCES, "the key is another domain's");
	return id;
}

long rule_shmget(struct call *call)
{
	return get(call, ARG_SHM_ID, 2);
}

long rule_semget(struct call *call)
{
	return get(call, ARG_SEM_ID, 2);
}

long rule_msgget(struct call *call)
{
	return get(call, ARG_MSG_ID, 1);
}

static long destroy(struct call *call, int kind)
{
	long result;

	lock(&objects_lock);
	result = caller_syscall(call);
	if (!result)
		erase(find(kind, (int)call->arg[0]));
	unlock(&objects_lock);
	return result;
}

static long control(struct call *call, int kind, int command_arg)
{
	return (int)call->arg[command_arg] == IPC_RMID ? destroy(call, kind) : caller_syscall(call);
}

long rule_shmctl(struct call *call)
{
	return control(call, ARG_SHM_ID, 1);
}

long rule_semctl(struct call *call)
{
	return control(call, ARG_SEM_ID, 2);
}

long rule_msgctl(struct call *call)
{
	return control(call, ARG_MSG_ID, 1);
}

long rule_timer_create(struct call *call)
{
	struct args_snapshot snapshot;
	long result = args_capture_some(call, &snapshot, BIT(1) | BIT(2));
	const struct sigevent *event = (const struct sigevent *)call->arg[1];
	const int *id = (const int *)call->arg[2];

	if (result)
		return result;
	if (event && event->sigev_notify != SIGEV_NONE && signal_is_reserved(event->sigev_signo))
		return args_finish(call, &snapshot,
				   deny(call, EINVAL, "the monitor needs that signal"));
	lock(&objects_lock);
	result = caller_syscall(call);
	if (!result && id)
		record(call, ARG_TIMER_ID, *id);
	unlock(&objects_lock);
	return args_finish(call, &snapshot, result);
}

long rule_timer_delete(struct call *call)
{
	return destroy(call, ARG_TIMER_ID);
}

long rule_mq_notify(struct call *call)
{
	long error = call->arg[1] ? args_stabilize(call, 1, sizeof(struct sigevent)) : 0;
	const struct sigevent *event = (const struct sigevent *)call->arg[1];

	if (error || !event)
		return error ?: caller_syscall(call);
	/* In this form the signal is a netlink socket, and the value points at a cookie. */
	if (event->sigev_notify == SIGEV_THREAD) {
		if (touches_window((unsigned long)event->sigev_value.sival_ptr, 1))
			return -EFAULT;
		return call_using(call, event->sigev_signo);
	}
	if (event->sigev_notify != SIGEV_NONE && signal_is_reserved(event->sigev_signo))
		return deny(call, EINVAL, "the monitor needs that signal");
	return caller_syscall(call);
}
