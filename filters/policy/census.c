/* Limits the number of processes, by a semaphore of which each holds a share. */
#include <linux/sched.h>
#include <sys/sem.h>

#include "filters/policy/caller.h"
#include "filters/policy/jail.h"

void census_watch(struct jail *jail)
{
	if (jail->policy->semaphore) {
		jail->watches[NR_clone] |= WATCH_CENSUS;
		jail->watches[NR_fork] |= WATCH_CENSUS;
		jail->watches[NR_vfork] |= WATCH_CENSUS;
	}
}

static long add_share(const struct query *query, int level, short change)
{
	const struct sembuf step = { .sem_op = change, .sem_flg = IPC_NOWAIT };
	u32 semaphore = query->jails[level]->policy->semaphore;

	return semaphore ? sys(semop, semaphore - 1, &step, 1) : 0;
}

/* The parent has taken the share. This makes the kernel give it back when the process ends. */
void processes_count_new(const struct query *query)
{
	const struct sembuf steps[] = { { .sem_op = 1 },
					{ .sem_op = -1, .sem_flg = SEM_UNDO | IPC_NOWAIT } };

	for (int level = 0; level < query->count; level++) {
		u32 semaphore = query->jails[level]->policy->semaphore;

		if (semaphore)
			sys(semop, semaphore - 1, steps, ARRAY_SIZE(steps));
	}
}

long census_run(const struct query *query)
{
	const struct policy_report report = { .subject = SUBJECT_OTHER, .flags = REPORT_DENIED };
	struct call call = *query->call;
	long result = -EAGAIN;
	int level = 0;

	if (call.nr == NR_clone && (call.arg[0] & CLONE_THREAD))
		return caller_continue(&call);
	if (call.nr == NR_clone)
		call.arg[0] &= ~CLONE_SYSVSEM;
	while (level < query->count && !add_share(query, level, -1))
		level++;
	if (level == query->count)
		result = caller_continue(&call);
	else
		report_send(query, level, &report, "more processes than the limit");
	while (result < 0 && level--)
		add_share(query, level, 1);
	return result;
}
