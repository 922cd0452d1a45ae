#include <sys/sem.h>

#include "domain/request.h"
#include "filters/policy/jail.h"
#include "monitor/parts.h"
#include "supervisor/server/job.h"

#define for_each_jail(each, rules)                                                                 \
	for (const struct filter_set *set = (rules)->domain.filters; set; set = set->next)         \
		for (const struct jail *each = set->jails; (each); (each) = (each)->next)

static struct rules *create(const struct rules *outer)
{
	struct rules *rules = allocate(sizeof(*rules));

	if (outer)
		*rules = *outer;
	rules->outer = outer;
	rules->set = (struct filter_set){ .next = outer ? outer->domain.filters : NULL };
	rules->domain =
		(struct domain){ .serial = 1,
				 .filters = &rules->set,
				 .has_memory_limit = outer && outer->domain.has_memory_limit };
	return rules;
}

static void observe(struct rules *rules, long nr, enum level level, bool needs_result)
{
	rules->level[nr] = max(rules->level[nr], level);
	rules->needs_result[nr] = rules->needs_result[nr] || needs_result;
}

static void watch(struct rules *rules, long nr, enum level level, bool needs_result)
{
	observe(rules, nr, level, needs_result);
	rules->is_judged[nr] = true;
}

const struct rules *rules_base(void)
{
	struct rules *rules = create(NULL);

	for (long nr = 0; nr < SYSCALL_COUNT; nr++)
		if (base_watches(nr))
			watch(rules, nr, LEVEL_BASE, false);
	return rules;
}

/* The filter keeps a list of the objects that are made and removed. */
static bool manages_objects(long nr)
{
	return nr == NR_shmget || nr == NR_semget || nr == NR_msgget || nr == NR_shmctl ||
	       nr == NR_semctl || nr == NR_msgctl;
}

static void watch_jail(struct rules *rules, const struct jail *jail)
{
	for (long nr = 0; nr < SYSCALL_COUNT; nr++) {
		if (jail->watches[nr] & WATCH_STEPS)
			watch(rules, nr, LEVEL_STRICT, false);
		if (jail->watches[nr])
			watch(rules, nr, LEVEL_POLICY, manages_objects(nr));
	}
	for (long old = 0; old < jail->policy->calls.count; old++)
		for (long nr = 0; nr < SYSCALL_COUNT && jail->calls[old].after; nr++)
			if (view_covers(old, nr))
				watch(rules, nr, LEVEL_STRICT, true);
}

static void watch_filters(struct rules *rules, const struct filter_table *table)
{
	for (long old = 0; old < SYSCALL_COUNT; old++)
		for (long nr = 0; nr < SYSCALL_COUNT && table->filter[old]; nr++)
			if (nr == old || (table->named[old] && view_covers(old, nr)))
				(plugin_only_observes ? observe :
							watch)(rules, nr, LEVEL_STRICT,
							       table->filter[old] != FILTER_DENIED);
}

static long add_policy(struct rules *rules, const struct part *part, int pid)
{
	struct policy *policy = (struct policy *)part->data;
	const char *what = jail_verify(policy, part->size);
	struct jail *jail;
	int depth = 0;

	if (what)
		return refuse(EINVAL,
			      "the policy is damaged (%s); compile it with this version of Jenny",
			      what);
	for_each_jail(each, rules) depth++;
	if (depth >= JAILS_MAX)
		return refuse(ELOOP, "policies nest at most %d deep", JAILS_MAX);
	if (policy->semaphore && job && rules->outer->scope &&
	    !processes_own_object(ARG_SEM_ID, (int)policy->semaphore - 1))
		return refuse(EPERM, "the policy counts processes with somebody else's semaphore");
	sys(getrandom, &policy->stamp, sizeof(policy->stamp), 0);
	policy->stamp |= STAMP_SCOPED | STAMP_SUPERVISED;
	policy->first_group = (int)sys(getpgid, pid);
	jail = allocate(sizeof(*jail));
	jail_init(jail, policy, pid);
	jail->next = rules->set.jails;
	rules->set.jails = jail;
	if (policy->flags & POLICY_PROCESSES)
		rules->scope = rules;
	if (policy->flags & POLICY_MEMORY_LIMIT)
		rules->domain.has_memory_limit = true;
	watch_jail(rules, jail);
	return 0;
}

static bool parts_fit(struct config_policy parts)
{
	for_each_part(part, parts)
	{
		size_t room = parts.size - ((const char *)part - (const char *)parts.data);

		if (room < sizeof(*part) || part->size > room - sizeof(*part))
			return false;
	}
	return true;
}

static long add_part(struct rules *rules, const struct part *part, int pid)
{
	if (part->tag == PART_POLICY)
		return add_policy(rules, part, pid);
	/* It would be a confined program's code, running in the supervisor. */
	if (job || part->tag != PART_PLUGIN)
		return refuse(
			ENOTSUP,
			"under seccomp-user a plugin cannot be added to a confined program; give it to the outermost Jenny");
	return plugin_load(part->data, &rules->set);
}

long rules_add(const struct rules *outer, struct config_policy parts, int pid,
	       const struct rules **made)
{
	struct rules *rules = create(outer);
	long error = parts_fit(parts) ? 0 : refuse(EINVAL, "the list of policies is damaged");

	parts.size = error ? 0 : parts.size;
	for_each_part(part, parts) error = error ?: add_part(rules, part, pid);
	if (!error && rules->set.table)
		watch_filters(rules, rules->set.table);
	/* A program is checked as it starts, whichever call has started it. */
	if (rules->level[NR_execve] || rules->level[NR_execveat]) {
		watch(rules, NR_execve, LEVEL_POLICY, false);
		watch(rules, NR_execveat, LEVEL_POLICY, false);
	}
	*made = rules;
	return error ?: enforce_check(rules);
}

bool rules_count_process(const struct rules *rules, int change)
{
	struct sembuf step = { .sem_op = (short)-change, .sem_flg = IPC_NOWAIT };
	int taken[JAILS_MAX], count = 0;
	bool allowed = true;

	for_each_jail(jail, rules)
	{
		int id = (int)jail->policy->semaphore - 1;

		if (id >= 0 && semop(id, &step, 1))
			allowed = false;
		else if (id >= 0)
			taken[count++] = id;
	}
	step.sem_op = 1;
	while (!allowed && change > 0 && count)
		semop(taken[--count], &step, 1);
	return allowed;
}
