#include <sys/mman.h>

#include "domain/crossing.h"
#include "domain/filter_set.h"
#include "domain/guest.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "filters/base/memory.h"
#include "filters/base/rules.h"
#include "include/jenny.h"
#include "mechanism/mechanism.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"
#include "signal/signal.h"

#define MAY_CALL_SIZE BIT(DCALL_BITS)

static u64 domains_made;
static int lowest_free; /* no id below it is free */

long tree_find(int id, struct domain **domain)
{
	*domain = &root_domain[id >= 0 && id < domains_used ? id : DOMAIN_ROOT];
	if ((*domain)->id != id || !(*domain)->serial)
		return refuse(EINVAL,
			      "there is no domain %d; pass what jenny_domain_create() returned",
			      id);
	return 0;
}

long tree_find_governed(const struct call *call, int id, struct domain **domain)
{
	long error = tree_find(id, domain);

	if (!error && !domain_governs(call->domain, *domain))
		return refuse(EPERM, "domain %d is neither domain %d nor a descendant of it", id,
			      call->domain->id);
	return error;
}

long tree_find_child(const struct call *call, int id, struct domain **domain)
{
	long error = tree_find(id, domain);

	if (!error && (*domain)->parent != call->domain)
		return refuse(EPERM,
			      "domain %d is no child of domain %d; only its parent can do this", id,
			      call->domain->id);
	return error;
}

static void count_dependent(struct domain *domain, int change)
{
	if (domain->parent)
		domain->parent->dependents += change;
	if (domain->creator)
		domain->creator->dependents += change;
	if (domain->host != domain)
		domain->host->dependents += change;
}

static struct domain *unused_domain(void)
{
	while (lowest_free < domains_used && root_domain[lowest_free].serial)
		lowest_free++;
	return lowest_free < DOMAIN_MAX ? &root_domain[lowest_free] : NULL;
}

static long furnish(struct domain *domain)
{
	/* A freed domain's row is kept, as the next with its id will need one. */
	domain->may_call = domain->may_call ?: pages_alloc(MAY_CALL_SIZE, KEY_MONITOR);
	if (!domain->may_call || filter_add_set(domain))
		return refuse(ENOMEM, "no memory for another domain");
	if (!key_assign(domain))
		return 0;
	filter_drop_sets(domain);
	return refuse(ENOSPC, "all hardware keys are in use; free a key or a domain");
}

long request_domain_create(struct call *call)
{
	struct domain *creator = call->domain, *domain = unused_domain();
	unsigned int flags = call->arg[0];
	long error;

	if (flags & ~(JENNY_HOST_READ | JENNY_HOST_WRITE))
		return refuse(EINVAL, "unknown flags 0x%x; use JENNY_HOST_READ or JENNY_HOST_WRITE",
			      flags);
	if (!domain)
		return refuse(ENOSPC, "there are %d domains already; free one", DOMAIN_MAX);
	if (filter_depth(creator) >= DOMAIN_DEPTH_MAX)
		return refuse(ELOOP, "domains nest at most %d deep", DOMAIN_DEPTH_MAX);
	*domain = (struct domain){
		.pkru = ~0U,
		.id = (int)(domain - root_domain),
		.flags = flags,
		.parent = creator,
		.creator = creator,
		.host = flags & JENNY_HOST_WRITE ? creator->host : domain,
		.may_call = domain->may_call,
	};
	error = furnish(domain);
	if (error)
		return error;
	count_dependent(domain, 1);
	domains_used = max(domains_used, domain->id + 1);
	WRITE_ONCE(domain->serial, ++domains_made + 1);
	domain_count_stranger(domain, 1);
	domain_refresh(domain);
	keys_apply_upwards(domain);
	return domain->id;
}

/* What binds the root binds its new parent too. */
long tree_add_top(struct domain **made)
{
	struct domain *domain = *made = root_domain + domains_used;

	*domain = (struct domain){
		.id = (int)(domain - root_domain),
		.serial = ++domains_made + 1,
		.host = domain,
		.dependents = 1,
		.filters = root_domain->filters,
		.may_call = pages_alloc(MAY_CALL_SIZE, KEY_MONITOR),
	};
	domains_used = domain->id + 1;
	root_domain->parent = domain;
	if (!domain->may_call || filter_add_set(root_domain) || key_assign(domain))
		return refuse(ENOMEM, "no memory or key for another domain");
	domain_count_strangers();
	return 0;
}

static void dismantle(struct domain *domain)
{
	struct domain *parent = domain->parent;
	bool concerns_others;

	signal_forget_domain(domain);
	dcall_forget_domain(domain);
	visit_end_everywhere(domain);
	if (domain->guest)
		guest_free(domain);
	pages_unmap_all(domain->id, -1);
	base_rules_forget_domain(domain->id);
	filter_drop_sets(domain);
	concerns_others = keys_forget_domain(domain) || domain->dependents;
	/* The kernel discards no locked page. */
	if (sys(madvise, domain->may_call, MAY_CALL_SIZE, MADV_DONTNEED))
		memset(domain->may_call, 0, MAY_CALL_SIZE);
	if (domain->dependents)
		for_each_domain(other)
			if (other->creator == domain)
				other->creator = NULL;
	count_dependent(domain, -1);
	domain_count_stranger(domain, -1);
	WRITE_ONCE(domain->parent, NULL);
	WRITE_ONCE(domain->serial, 0);
	lowest_free = min(lowest_free, domain->id);
	if (concerns_others)
		keys_apply();
	else
		keys_apply_upwards(parent);
}

long request_domain_free(struct call *call)
{
	struct domain *domain;
	long error = tree_find((int)call->arg[0], &domain);

	if (error)
		return error;
	if (domain == call->domain ||
	    (domain->creator != call->domain && !domain_governs(call->domain, domain)))
		return refuse(EPERM, "only its creator or an ancestor can free domain %d",
			      domain->id);
	if (domain->dependents)
		for_each_domain(other)
			if (other->parent == domain || (other != domain && other->host == domain))
				return refuse(EBUSY,
					      "domain %d depends on domain %d; free that first",
					      other->id, domain->id);
	if (!dcall_close(domain))
		return refuse(EBUSY, "a thread is inside domain %d; let it return first",
			      domain->id);
	dismantle(domain);
	return 0;
}

/* Its descendants, and those that were: its filters still bind them. */
static bool is_affected(const struct domain *top, const struct domain *domain)
{
	return filter_is_bound_by(domain, top->filters);
}

static void reopen(const struct domain *top)
{
	for_each_domain(domain)
		if (is_affected(top, domain) && !key_is_parked(domain))
			dcall_open(domain);
}

static long hand_up(struct domain *child)
{
	struct domain *heir = child->parent->parent;
	long error = 0;

	if (heir && filter_hand_over(child, heir))
		return refuse(ENOMEM, "no memory to release domain %d", child->id);
	/* If the child runs the program's code, whoever could change that would keep its rights. */
	if (domain_owns(child->parent, DOMAIN_ROOT) &&
	    !(child->pkru & pkru_no_access(constants_key)))
		pages_seal(constants_key);
	count_dependent(child, -1);
	WRITE_ONCE(child->parent, heir);
	count_dependent(child, 1);
	/* A fork could free the child, or exec, and then open its descriptors here through procfs.
	 */
	config.had_stranger |= mechanism_needs_dumpable() && !domain_governs(root_domain, child);
	domain_count_strangers();
	keys_apply();
	for_each_domain(domain) {
		if (!domain_governs(child, domain))
			continue;
		dcall_distrust_callers(domain);
		error = error ?: pages_renew(domain->id, -1);
	}
	if (error)
		fatal("stopped: no memory to take domain %d out of its creator's reach", child->id);
	return 0;
}

long request_domain_release(struct call *call)
{
	struct domain *child;
	long error = tree_find_child(call, (int)call->arg[0], &child);

	if (error)
		return error;
	if (key_wake(child))
		return refuse(ENOSPC, "all hardware keys are in use; free a key or a domain");
	for_each_domain(domain)
		if (!error && is_affected(child, domain) && !dcall_close(domain))
			error = refuse(EBUSY, "a thread is inside domain %d; let it return first",
				       domain->id);
	error = error ?: hand_up(child);
	reopen(child);
	return error;
}

long tree_map(const struct call *call, const struct domain *owner, int key)
{
	const struct call mapping = {
		.domain = call->domain,
		.arg = { call->arg[3], call->arg[1], call->arg[2],
			 MAP_PRIVATE | MAP_ANONYMOUS | (call->arg[3] ? MAP_FIXED : 0), -1 },
	};
	bool kept = owner->guest && !call->domain->guest;
	long result;

	if (!call->arg[1] || (call->arg[2] & ~(PROT_READ | PROT_WRITE | PROT_EXEC)))
		return refuse(EINVAL,
			      "the size must not be zero, and the rights must be PROT_* flags");
	lock(&map_lock);
	result = memory_map(&mapping, (struct region_attr){ .owner = owner->id,
							    .key = key,
							    .flags = kept ? REGION_KEPT : 0 });
	unlock(&map_lock);
	return is_error(result) ? refuse((int)-result, "no memory for %lu bytes", call->arg[1]) :
				  result;
}

long request_mmap(struct call *call)
{
	struct domain *domain;
	long error = tree_find_governed(call, (int)call->arg[0], &domain);

	return error ?: tree_map(call, domain, domain->key);
}
