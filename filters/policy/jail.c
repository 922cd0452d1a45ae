/* Checks a compiled policy, and sends each call to the parts that watch it. */
#include <linux/limits.h>

#include "filters/policy/caller.h"
#include "filters/policy/match.h"

static bool table_fits(const struct policy *policy, struct policy_table table, size_t size)
{
	return table.offset % 8 == 0 && table.offset + table.count * size <= policy->size &&
	       (!table.count || table.offset >= sizeof(*policy));
}

static bool tables_fit(const struct policy *policy)
{
	return table_fits(policy, policy->strings, 1) &&
	       table_fits(policy, policy->nodes, sizeof(struct policy_node)) &&
	       table_fits(policy, policy->slots, sizeof(u32)) &&
	       table_fits(policy, policy->maps, sizeof(struct policy_map)) &&
	       table_fits(policy, policy->addresses, sizeof(struct policy_address)) &&
	       table_fits(policy, policy->calls, sizeof(struct policy_call)) &&
	       table_fits(policy, policy->steps, sizeof(struct policy_step));
}

static void find_tables(struct jail *jail, const struct policy *policy)
{
	const char *start = (const char *)policy;

	*jail = (struct jail){
		.policy = policy,
		.strings = start + policy->strings.offset,
		.nodes = (const void *)(start + policy->nodes.offset),
		.slots = (const void *)(start + policy->slots.offset),
		.maps = (const void *)(start + policy->maps.offset),
		.addresses = (const void *)(start + policy->addresses.offset),
		.calls = (const void *)(start + policy->calls.offset),
		.steps = (const void *)(start + policy->steps.offset),
	};
}

static bool is_string(const struct jail *jail, u64 string)
{
	return string < jail->policy->strings.count;
}

/* The jails around this one judge its paths by their text. */
static bool is_plain_path(const struct jail *jail, u32 string)
{
	const char *path = jail->strings + string;
	size_t length;

	if (!is_string(jail, string) || *path != '/' || strlen(path) >= PATH_MAX)
		return false;
	if (!path[1])
		return true;
	for (; *path++; path += length) {
		length = part_length(path);
		if (length <= 2 && !strncmp(path, "..", length))
			return false;
	}
	return true;
}

static bool nodes_are_sound(const struct jail *jail)
{
	const struct policy *policy = jail->policy;
	u32 slots = policy->slots.count, used = 0;

	if (policy->nodes.count < ROOT_COUNT || !slots || (slots & (slots - 1)))
		return false;
	for (u32 i = 0; i < slots; i++) {
		if (jail->slots[i] >= policy->nodes.count)
			return false;
		used += jail->slots[i] != 0;
	}
	for (u32 i = 0; i < policy->nodes.count; i++) {
		const struct policy_node *node = &jail->nodes[i];

		if (node->parent > i || !is_string(jail, node->name) ||
		    node->map > policy->maps.count || node->any >= policy->nodes.count)
			return false;
	}
	return used < slots;
}

static bool maps_are_sound(const struct jail *jail)
{
	const struct policy *policy = jail->policy;
	u32 top = jail->nodes[ROOT_SHOWN].map;

	if (policy->maps.count > POLICY_MAPS_MAX)
		return false;
	for (u32 i = 0; i < policy->maps.count; i++) {
		const struct policy_map *map = &jail->maps[i];

		if (!is_plain_path(jail, map->shown) || !is_string(jail, map->host) ||
		    (!(map->flags & MAP_TEXT) && !is_plain_path(jail, map->host)))
			return false;
	}
	return !(policy->flags & POLICY_PER_DOMAIN) ||
	       (top && !(jail->maps[top - 1].flags & MAP_TEXT));
}

static bool operand_is_sound(const struct jail *jail, const struct policy_operand *operand)
{
	if (operand->kind == OPERAND_FIELD && (!operand->size || operand->size > sizeof(u64)))
		return false;
	return operand->kind <= OPERAND_FD_PATH && operand->arg < 6 &&
	       (operand->kind != OPERAND_STRING || is_string(jail, operand->value));
}

/* Every jump goes forward, so every program ends. */
static bool step_is_sound(const struct jail *jail, u32 i)
{
	const struct policy_step *step = &jail->steps[i];
	u32 count = jail->policy->steps.count;

	if (step->op >= STEP_COUNT || !is_string(jail, step->origin) ||
	    !operand_is_sound(jail, &step->a) || !operand_is_sound(jail, &step->b) ||
	    !operand_is_sound(jail, &step->c))
		return false;
	if (step->op == STEP_IN_SET && step->b.value >= jail->policy->nodes.count)
		return false;
	if (step->op > STEP_TERMINATE && (step->yes <= i || step->yes >= count))
		return false;
	return step->op <= STEP_TERMINATE || step->op >= STEP_SET ||
	       (step->no > i && step->no < count);
}

static bool steps_are_sound(const struct jail *jail)
{
	const struct policy *policy = jail->policy;
	u32 count = max(policy->steps.count, 1);

	for (u32 i = 1; i < count; i++)
		if (!step_is_sound(jail, i))
			return false;
	for (u32 nr = 0; nr < policy->calls.count; nr++)
		if (jail->calls[nr].before >= count || jail->calls[nr].after >= count)
			return false;
	return policy->otherwise < count;
}

const char *jail_verify(const struct policy *policy, size_t size)
{
	struct jail jail;

	if (size < sizeof(*policy) || policy->magic != POLICY_MAGIC || policy->size != size ||
	    (policy->flags & ~POLICY_ALL_FLAGS) || !tables_fit(policy))
		return "header";
	find_tables(&jail, policy);
	if (!policy->strings.count || jail.strings[0] || jail.strings[policy->strings.count - 1])
		return "strings";
	if (policy->report && !is_plain_path(&jail, policy->report))
		return "path for reports";
	if (!nodes_are_sound(&jail))
		return "paths";
	if (!maps_are_sound(&jail))
		return "maps";
	return steps_are_sound(&jail) ? NULL : "rules on calls";
}

void jail_init(struct jail *jail, const struct policy *policy, int first_pid)
{
	static u64 serial;

	find_tables(jail, policy);
	jail->serial = __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED);
	jail->first_pid = first_pid;
	steps_watch(jail);
	files_watch(jail);
	network_watch(jail);
	processes_watch(jail);
	census_watch(jail);
	objects_watch(jail);
}

long jail_confine(const struct query *query)
{
	struct call *call = query->call;
	u8 watches = call->judged[0] || call->judged[1] ? WATCH_FILES : 0;

	for (int i = 0; i < query->count; i++)
		watches |= query->jails[i]->watches[call->nr];
	if (watches & WATCH_PROCESSES)
		return processes_run(query);
	if (watches & WATCH_CENSUS)
		return census_run(query);
	if (watches & WATCH_OBJECTS)
		return objects_run(query);
	if (watches & WATCH_NETWORK)
		return network_run(query);
	if ((watches & WATCH_FILES) ||
	    (!domain_owns_all(call->domain) && files_guard_links(call->nr)))
		return files_run(query);
	return caller_continue(call);
}

long jail_run(struct call *call, const struct jail *const *jails, int count)
{
	struct query query = query_make(call, jails, count);

	return syscall_find(call->nr)->name ? steps_run(&query, 0) : caller_continue(call);
}
