#include "policy/blob.h"

#define FIRST_SLOTS 256

void blob_start(struct blob *blob, struct spec *spec)
{
	*blob = (struct blob){ .spec = spec, .slot_count = FIRST_SLOTS };
	blob->slots = spec_alloc(spec, FIRST_SLOTS * sizeof(u32));
	blob_string(blob, "", 0);
	for (int i = 0; i < ROOT_COUNT; i++)
		blob_root(blob);
	*list_add(spec, &blob->steps) = (struct policy_step){ 0 };
}

u32 blob_string(struct blob *blob, const char *text, size_t length)
{
	u32 start = blob->strings.count;

	for (size_t i = 0; i <= length; i++)
		*list_add(blob->spec, &blob->strings) = i < length ? text[i] : '\0';
	return start;
}

static void file_node(struct blob *blob, u32 index)
{
	const struct node *node = blob_node(blob, index);
	u32 slot = node->hash;

	if (node->out.parent == index || node->out.kind == NODE_ANY)
		return;
	while (blob->slots[slot % blob->slot_count])
		slot++;
	blob->slots[slot % blob->slot_count] = index;
}

static u32 add_node(struct blob *blob, struct node node)
{
	u32 index = blob->nodes.count;

	*list_add(blob->spec, &blob->nodes) = node;
	if (2 * blob->nodes.count > blob->slot_count) {
		blob->slot_count *= 2;
		blob->slots = spec_alloc(blob->spec, blob->slot_count * sizeof(u32));
		for (u32 i = 0; i < index; i++)
			file_node(blob, i);
	}
	file_node(blob, index);
	return index;
}

u32 blob_root(struct blob *blob)
{
	return add_node(blob, (struct node){ .out.parent = blob->nodes.count });
}

static u32 any_child(struct blob *blob, u32 parent)
{
	u32 child = blob_node(blob, parent)->out.any;

	if (blob_node(blob, parent)->out.kind == NODE_ANY)
		return parent;
	if (!child)
		child = add_node(blob, (struct node){ .out = { parent, .kind = NODE_ANY } });
	return blob_node(blob, parent)->out.any = child;
}

u32 blob_child(struct blob *blob, u32 parent, enum policy_node_kind kind, const char *name,
	       size_t length)
{
	struct node new = { .out = { .parent = parent, .kind = kind } };
	u32 index;

	if (kind == NODE_NAME)
		blob_node(blob, parent)->out.children |= policy_child_bit(name, length);
	if (kind == NODE_ANY)
		return any_child(blob, parent);
	new.hash = policy_hash(parent, 0, name, length);
	if (kind == NODE_GLOB) {
		u32 key = policy_glob_key(spec_copy(blob->spec, name, length));

		blob_node(blob, parent)->out.glob_keys |= BIT(key);
		new.hash = policy_glob_hash(parent, key, name, length);
	}
	for (u32 slot = new.hash; (index = blob->slots[slot % blob->slot_count]); slot++) {
		const struct policy_node *old = &blob_node(blob, index)->out;
		const char *text = blob_text(blob, old->name);

		if (old->parent == parent && old->kind == kind && !strncmp(text, name, length) &&
		    !text[length])
			return index;
	}
	new.out.name = blob_string(blob, name, length);
	return add_node(blob, new);
}

u32 blob_path(struct blob *blob, u32 root, const char *path)
{
	for (const char *end; *path && path[1]; path = end) {
		end = strchrnul(++path, '/');
		root = blob_child(blob, root, NODE_NAME, path, end - path);
	}
	return root;
}

static struct policy_table reserve(size_t *size, size_t count, size_t each)
{
	struct policy_table table = { *size, count };

	*size += round_up(count * each, 8);
	return table;
}

static void fill(struct policy *policy, struct policy_table table, const void *from, size_t each)
{
	if (table.count)
		memcpy((char *)policy + table.offset, from, table.count * each);
}

struct policy *blob_finish(struct blob *blob)
{
	struct policy *head = &blob->head, *policy;
	size_t size = sizeof(*head);

	head->strings = reserve(&size, blob->strings.count, 1);
	head->nodes = reserve(&size, blob->nodes.count, sizeof(struct policy_node));
	head->slots = reserve(&size, blob->slot_count, sizeof(u32));
	head->maps = reserve(&size, blob->maps.count, sizeof(*blob->maps.at));
	head->addresses = reserve(&size, blob->addresses.count, sizeof(*blob->addresses.at));
	head->calls = reserve(&size, blob->calls.count, sizeof(*blob->calls.at));
	head->steps = reserve(&size, blob->steps.count, sizeof(*blob->steps.at));
	if (size > POLICY_SIZE_MAX)
		spec_fail(blob->spec, "the policy compiles to more than %lu MB; use fewer rules",
			  POLICY_SIZE_MAX >> 20);
	head->magic = POLICY_MAGIC;
	head->size = size;
	policy = memcpy(spec_alloc(blob->spec, size), head, sizeof(*head));
	fill(policy, head->strings, blob->strings.at, 1);
	for (u32 i = 0; i < blob->nodes.count; i++)
		((struct policy_node *)((char *)policy + head->nodes.offset))[i] =
			blob_node(blob, i)->out;
	fill(policy, head->slots, blob->slots, sizeof(u32));
	fill(policy, head->maps, blob->maps.at, sizeof(*blob->maps.at));
	fill(policy, head->addresses, blob->addresses.at, sizeof(*blob->addresses.at));
	fill(policy, head->calls, blob->calls.at, sizeof(*blob->calls.at));
	fill(policy, head->steps, blob->steps.at, sizeof(*blob->steps.at));
	return policy;
}
