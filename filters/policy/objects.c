/* Keeps IPC inside the jail. */
#include <sys/ipc.h>

#include "filters/policy/caller.h"
#include "filters/policy/jail.h"

/* System V objects that were made here, or before a fork: the kind above the id. */
static u64 objects[1024];

static int object_arg(long nr)
{
	u8 kind = syscall_table[nr].arg[0].kind;

	return kind >= ARG_SHM_ID && kind <= ARG_MSG_ID ? kind : 0;
}

static u64 object_word(int kind, long id)
{
	return (u64)kind << 32 | (u32)id;
}

static bool swap_object(u64 old, u64 new)
{
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		u64 expected = old;

		if (READ_ONCE(objects[i]) == old &&
		    __atomic_compare_exchange_n(&objects[i], &expected, new, false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return true;
	}
	return false;
}

bool processes_own_object(int kind, int id)
{
	return swap_object(object_word(kind, id), object_word(kind, id));
}

static long refuse_object(const struct query *query, int error)
{
	return report_refusal(query, POLICY_PROCESSES, error,
			      "an IPC object that this program did not make");
}

/* Only IPC_EXCL tells a new object from one that was there. */
static long get_object(const struct query *query, int kind, int flags_arg)
{
	struct call call = *query->call;
	unsigned long flags = call.arg[flags_arg];
	long id;

	if ((int)call.arg[0] == IPC_PRIVATE || (flags & IPC_CREAT)) {
		call.arg[flags_arg] |= IPC_EXCL;
		id = caller_continue(&call);
		if (id >= 0 && !swap_object(0, object_word(kind, id)))
			return -ENOSPC;
		if (id != -EEXIST || (flags & IPC_EXCL))
			return id;
	}
	call.arg[flags_arg] = flags & ~IPC_CREAT;
	id = caller_continue(&call);
	return id < 0 || processes_own_object(kind, (int)id) ? id : refuse_object(query, EACCES);
}

static long use_object(const struct query *query, int kind)
{
	struct call *call = query->call;
	bool controls = call->nr == NR_shmctl || call->nr == NR_semctl || call->nr == NR_msgctl;
	int id = (int)call->arg[0], command = (int)call->arg[call->nr == NR_semctl ? 2 : 1];
	long result;

	if (!processes_own_object(kind, id))
		return refuse_object(query, EINVAL);
	result = caller_continue(call);
	/* A segment can still be attached after its removal. */
	if (!result && controls && command == IPC_RMID && kind != ARG_SHM_ID)
		swap_object(object_word(kind, id), 0);
	return result;
}

/* Drops the records of segments that are gone. */
static void forget_segments(void)
{
	unsigned long description[14];

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		u64 word = READ_ONCE(objects[i]);

		if (word >> 32 == ARG_SHM_ID &&
		    sys(shmctl, (int)word, IPC_STAT, description) == -EINVAL)
			swap_object(word, 0);
	}
}

void objects_watch(struct jail *jail)
{
	for (long nr = 0; nr < SYSCALL_COUNT && (jail->policy->flags & POLICY_PROCESSES); nr++)
		if (object_arg(nr) || nr == NR_shmget || nr == NR_semget || nr == NR_msgget ||
		    nr == NR_mq_open || nr == NR_mq_unlink)
			jail->watches[nr] |= WATCH_OBJECTS;
}

long objects_run(const struct query *query)
{
	switch (query->call->nr) {
	case NR_shmget:
		forget_segments();
		return get_object(query, ARG_SHM_ID, 2);
	case NR_semget:
		return get_object(query, ARG_SEM_ID, 2);
	case NR_msgget:
		return get_object(query, ARG_MSG_ID, 1);
	case NR_mq_open:
	case NR_mq_unlink:
		return report_refusal(query, POLICY_PROCESSES, ENOSYS, "a POSIX message queue");
	default:
		return use_object(query, object_arg(query->call->nr));
	}
}
