/* Which policies bind which domain. */
#include <fcntl.h>

#include "domain/filter_set.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "filters/base/rules.h"
#include "filters/policy/bind.h"
#include "filters/policy/caller.h"
#include "filters/policy/screen.h"
#include "filters/policy/walk.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "monitor/parts.h"
#include "monitor/thread.h"
#include "monitor/upcalls.h"

/* These bind every domain, and cross exec. The others hang on filter sets. */
static struct jail *process_jails;

/* With one more than JAILS_MAX, which bindings above a domain can add up to, it stops. */
static int gather(const struct domain *domain, const struct jail *jails[JAILS_MAX + 1])
{
	const struct filter_set *set = READ_ONCE(domain->filters);
	int count = 0;

	for (;; set = set->next) {
		const struct jail *jail = set ? READ_ONCE(set->jails) : READ_ONCE(process_jails);

		for (; jail && count <= JAILS_MAX; jail = jail->next)
			jails[count++] = jail;
		if (!set)
			return count;
	}
}

static bool is_watched(const struct domain *domain, const struct jail *const *jails, int count,
		       long nr)
{
	for (int i = 0; i < count; i++)
		if (count > JAILS_MAX ||
		    ((unsigned long)nr < SYSCALL_COUNT && jails[i]->watches[nr]))
			return true;
	return !domain_owns_all(domain) && config.guard_calls && syscall_find(nr)->name &&
	       files_guard_links(nr);
}

bool policy_watches(const struct domain *domain, long nr)
{
	const struct jail *jails[JAILS_MAX + 1];

	return is_watched(domain, jails, gather(domain, jails), nr);
}

static long act_make_directory(struct walk *walk, void *data)
{
	char name[NAME_MAX + 2];
	long fd = walk->place.rights & RIGHT_CHANGE ? walk_open_parent(walk, name) : -EACCES;

	(void)data;
	if (fd >= 0) {
		sys(mkdirat, fd, name, 0700);
		fd_release((int)fd);
	}
	return 0;
}

/* Gives the domain its own directory under each policy that has them. */
static void make_storage(const struct query *query)
{
	for (int level = query->count; level--;) {
		const struct jail *jail = query->jails[level];
		struct query outside = query_outside(query, level);
		struct mapping mapping;
		char path[PATH_MAX];
		struct walk walk;

		if (!(jail->policy->flags & POLICY_PER_DOMAIN) ||
		    map_to_host(jail, query->call, path_copy(path, "/"), &mapping))
			continue;
		walk_init(&walk, &outside, AT_FDCWD, path);
		walk_run(&walk, 1, act_make_directory, NULL);
	}
}

static long run_watched(struct call *call, const struct jail *const *jails, int count)
{
	struct query query = query_make(call, jails, count);

	if (count > JAILS_MAX)
		return deny(call, EPERM, "too many policies bind this domain");
	if (unlikely(query.flags & POLICY_PER_DOMAIN) && !READ_ONCE(call->domain->has_storage)) {
		make_storage(&query);
		WRITE_ONCE(call->domain->has_storage, true);
	}
	return jail_run(call, jails, count);
}

long policy_run(struct call *call)
{
	const struct jail *jails[JAILS_MAX + 1];
	int count = gather(call->domain, jails);

	return is_watched(call->domain, jails, count, call->nr) ? run_watched(call, jails, count) :
								  syscall_run(call);
}

bool policy_binds(const struct domain *domain)
{
	const struct jail *jails[JAILS_MAX + 1];

	return gather(domain, jails);
}

long policy_open_program(struct call *call, enum program_role role)
{
	const struct jail *jails[JAILS_MAX + 1];
	struct query query = query_make(call, jails, gather(call->domain, jails));

	if (!query.count)
		return syscall_run(call);
	return files_open_program(&query, role == PROGRAM_LOADER ? 0 : RIGHT_EXECUTE);
}

void policy_enter_process(const struct call *call)
{
	const struct jail *jails[JAILS_MAX + 1];
	struct call own = *call;
	struct query query = query_make(&own, jails, gather(call->domain, jails));

	processes_count_new(&query);
}

static void refresh_all(void)
{
	for_each_domain(domain) {
		WRITE_ONCE(domain->has_storage, false);
		domain_refresh(domain);
	}
}

static struct jail *jail_create(const struct policy *policy, int first_pid, struct jail *next)
{
	struct jail *jail = heap_alloc(sizeof(*jail));

	fd_guard_unowned();
	if (jail) {
		jail_init(jail, policy, first_pid);
		jail->next = next;
	}
	return jail;
}

void policy_free(struct jail *jails)
{
	for (struct jail *jail = jails, *next; jail; jail = next) {
		next = jail->next;
		pages_free((void *)jail->policy, jail->policy->size);
		heap_free(jail, sizeof(*jail));
	}
}

static void stamp(struct policy *policy)
{
	sys(getrandom, &policy->stamp, sizeof(policy->stamp), 0);
	policy->stamp &= ~(STAMP_SCOPED | STAMP_SUPERVISED);
	policy->first_group = (int)sys(getpgid, 0);
}

/* Landlock binds one thread and those that it starts, so it needs the only one. */
static long add_wall(struct policy *policy, const struct jail *jail)
{
	const struct jail *jails[JAILS_MAX + 2] = { jail };
	struct call call = { .domain = root_domain };
	struct query query = query_make(&call, jails, 1 + gather(root_domain, jails + 1));
	long result = READ_ONCE(current()->process->threads) > 1 ? 0 : landlock_apply(&query);

	if (result > 0)
		policy->stamp |= result;
	return min(result, 0);
}

/*
 * A thread can guess the number of a descriptor that the filter holds. Most of those have been
 * judged; a client's connection has not yet, and the entries in /proc that tell descent never are.
 */
static void hide_descriptors(const struct jail *jail)
{
	if (screen_turns_away(jail) ||
	    ((jail->policy->flags & POLICY_PROCESSES) && !(jail->policy->stamp & STAMP_SCOPED)))
		fd_hide_unowned();
}

/* A part that has been checked, and has its wall, holds its first process's id as its flags. */
static long bind_part(struct part *part)
{
	struct policy *policy = (struct policy *)part->data;
	int pid = (int)part->flags ?: current()->process->pid;
	struct jail *jail = jail_create(policy, pid, process_jails);
	long error = jail ? 0 : -ENOMEM;

	if (!error && !part->flags) {
		stamp(policy);
		error = add_wall(policy, jail);
		part->flags = pid;
	}
	if (error) {
		heap_free(jail, sizeof(*jail));
		return error;
	}
	hide_descriptors(jail);
	WRITE_ONCE(process_jails, jail);
	return 0;
}

/* A copy of config_policy that can be written, with @extra more bytes. The old one stays. */
static char *copy_parts(size_t extra)
{
	char *parts = pages_alloc(config_policy.size + extra, KEY_MONITOR);

	return parts ? memcpy(parts, config_policy.data, config_policy.size) : NULL;
}

static void check_new_parts(void)
{
	bool any = false;
	int count = 0;

	for_each_part(part, config_policy)
	{
		const char *what = NULL;

		count += part->tag == PART_POLICY;
		if (part->tag != PART_POLICY || part->flags)
			continue;
		what = jail_verify((const struct policy *)part->data, part->size);
		if (what)
			fatal("cannot start: the policy is damaged (%s); compile it with this version of Jenny",
			      what);
		any = true;
	}
	if (count > JAILS_MAX)
		fatal("cannot start: policies nest at most %d deep", JAILS_MAX);
	if (count && !config.guard_calls)
		fatal("cannot start: a policy needs the base rules; use base-mpk");
	if (any)
		config_policy.data = copy_parts(0);
	if (any && !config_policy.data)
		fatal("cannot start: out of memory; raise the process's memory limit");
}

void policy_start(void)
{
	check_new_parts();
	for_each_part(part, config_policy)
	{
		long error = part->tag == PART_POLICY ? bind_part((struct part *)part) : 0;

		if (error)
			fatal("cannot start: the policy cannot be put in force (error %ld); check the limits on memory and descriptors",
			      -error);
	}
	if (process_jails)
		refresh_all();
}

static long bind_to_process(const struct policy *policy)
{
	size_t room = part_room(policy->size), size = config_policy.size;
	char *parts = copy_parts(room);
	long error = parts ? bind_part(part_put(parts + size, PART_POLICY, policy, policy->size)) :
			     -ENOMEM;

	if (error) {
		if (parts)
			pages_free(parts, size + room);
		return error;
	}
	WRITE_ONCE(config_policy.data, parts);
	WRITE_ONCE(config_policy.size, size + room);
	return 0;
}

static long bind_to_set(struct filter_set *set, struct policy *policy)
{
	struct jail *jail = jail_create(policy, current()->process->pid, set->jails);

	if (!jail)
		return -ENOMEM;
	stamp(policy);
	WRITE_ONCE(set->jails, jail);
	return 0;
}

static long check_request(struct call *call, const struct policy *policy, size_t size)
{
	const struct jail *jails[JAILS_MAX + 1];
	struct query query = query_make(call, jails, gather(call->domain, jails));
	const char *what = jail_verify(policy, size);
	int semaphore = what ? 0 : (int)policy->semaphore - 1;

	if (what)
		return refuse(EINVAL,
			      "the policy is damaged (%s); compile it with this version of Jenny",
			      what);
	if (policy->semaphore &&
	    (!object_owned(call, ARG_SEM_ID, semaphore) ||
	     ((query.flags & POLICY_PROCESSES) && !processes_own_object(ARG_SEM_ID, semaphore))))
		return refuse(EPERM, "the policy counts processes with somebody else's semaphore");
	return 0;
}

/* Takes a domain, which is the caller or its child, and a policy with its size. */
long request_policy_bind(struct call *call)
{
	const struct jail *jails[JAILS_MAX + 1];
	struct domain *domain = call->domain;
	size_t size = call->arg[2];
	struct policy *policy;
	long error = 0;

	if ((int)call->arg[0] != domain->id)
		error = tree_find_child(call, (int)call->arg[0], &domain);
	if (error)
		return error;
	if (!config.guard_calls)
		return refuse(EPERM, "a policy needs the base rules; start with base-mpk");
	/* It would bind the plugin too, and could blind it. */
	if (root_domain->parent && domain_governs(domain, root_domain))
		return refuse(EPERM,
			      "a policy cannot be added below a plugin; give both to jenny run");
	if (gather(domain, jails) >= JAILS_MAX)
		return refuse(ELOOP, "policies nest at most %d deep", JAILS_MAX);
	if (!size || size > POLICY_SIZE_MAX)
		return refuse(EINVAL, "a compiled policy has at most %lu bytes", POLICY_SIZE_MAX);
	policy = pages_alloc(size, KEY_MONITOR);
	if (!policy)
		return refuse(ENOMEM, "no memory for the policy");
	error = caller_read(call, policy, call->arg[1], size) ?
			refuse(EFAULT, "the policy is not readable") :
			check_request(call, policy, size);
	if (!error) {
		error = domain_is_top(domain) ? bind_to_process(policy) :
						bind_to_set(domain->filters, policy);
		if (error)
			refuse((int)-error,
			       "the policy cannot be put in force; check the limits on memory and descriptors");
	}
	if (error || domain_is_top(domain))
		pages_free(policy, size);
	if (!error)
		refresh_all();
	return error;
}
