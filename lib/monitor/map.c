/* A treap of disjoint regions, in which like neighbours are always merged. */
#include "monitor/map.h"
#include "monitor/domain.h"
#include "monitor/memory.h"

struct node {
	struct region region;
	struct node *left, *right;
	struct node *next_owned, **owned_link;
	u64 priority;
};

DEFINE_LOCK(map_lock, 3);
static struct node *tree, *owned[DOMAIN_MAX];
static u64 priority_state;

static bool same_attr(struct region_attr a, struct region_attr b)
{
	return a.owner == b.owner && a.key == b.key && a.prot == b.prot && a.code == b.code &&
	       a.file == b.file && a.flags == b.flags && a.origin == b.origin;
}

static bool is_recorded(struct region_attr attr)
{
	return !same_attr(attr, (struct region_attr){ 0 });
}

void map_seed(u64 random)
{
	priority_state = random;
}

struct region map_find(unsigned long address)
{
	struct region gap = { .end = -PAGE_SIZE };

	for (const struct node *node = tree; node;) {
		if (address < node->region.start) {
			gap.end = node->region.start;
			node = node->left;
		} else if (address >= node->region.end) {
			gap.start = node->region.end;
			node = node->right;
		} else {
			return node->region;
		}
	}
	return gap;
}

bool map_next(struct region *region, unsigned long end)
{
	unsigned long start = region->end;

	if (start >= min(end, -PAGE_SIZE))
		return false;
	*region = map_find(start);
	region->start = start;
	region->end = min(region->end, end);
	return true;
}

static struct node **child_towards(struct node *node, unsigned long start)
{
	return start < node->region.start ? &node->left : &node->right;
}

static void list_owned(struct node *node)
{
	struct node **head = &owned[node->region.attr.owner];

	node->next_owned = *head;
	node->owned_link = head;
	if (*head)
		(*head)->owned_link = &node->next_owned;
	*head = node;
}

static void unlist_owned(struct node *node)
{
	*node->owned_link = node->next_owned;
	if (node->next_owned)
		node->next_owned->owned_link = node->owned_link;
}

bool map_each_owned(int owner, bool (*visit)(struct region *region, void *context), void *context)
{
	for (struct node *node = owned[owner]; node; node = node->next_owned)
		if (visit(&node->region, context))
			return true;
	return false;
}

static void insert(struct region region)
{
	struct node **link = &tree, **left, **right, *rest, *node;

	if (region.start >= region.end || !is_recorded(region.attr))
		return;
	node = heap_alloc(sizeof(*node));
	if (!node)
		fatal("out of memory for the memory map; raise the process's memory limit");
	priority_state = priority_state * 6364136223846793005UL + 1442695040888963407UL;
	*node = (struct node){ .region = region, .priority = priority_state };
	list_owned(node);

	while (*link && (*link)->priority > node->priority)
		link = child_towards(*link, region.start);
	rest = *link;
	*link = node;
	for (left = &node->left, right = &node->right; rest;) {
		struct node ***side = rest->region.start < region.start ? &left : &right;

		**side = rest;
		*side = child_towards(rest, region.start);
		rest = **side;
	}
	*left = *right = NULL;
}

static void erase(unsigned long start)
{
	struct node **link = &tree, *left, *right;

	while (*link && (*link)->region.start != start)
		link = child_towards(*link, start);
	if (!*link)
		return;
	left = (*link)->left;
	right = (*link)->right;
	unlist_owned(*link);
	heap_free(*link, sizeof(**link));
	while (left && right) {
		struct node **top = left->priority > right->priority ? &left : &right;

		*link = *top;
		link = child_towards(*top, start);
		*top = *link;
	}
	*link = left ?: right;
}

void map_set(unsigned long start, unsigned long end, struct region_attr attr)
{
	struct region old = map_find(start), before, after;

	if (start >= end || (old.end >= end && same_attr(old.attr, attr)))
		return;
	before = start ? map_find(start - 1) : (struct region){ 0 };
	after = map_find(end);
	if (same_attr(before.attr, attr))
		start = before.start;
	if (same_attr(after.attr, attr))
		end = after.end;

	for (unsigned long at = start; at < end; at = old.end) {
		old = map_find(at);
		if (!is_recorded(old.attr))
			continue;
		erase(old.start);
		insert((struct region){ old.start, start, old.attr });
		insert((struct region){ end, old.end, old.attr });
	}
	insert((struct region){ start, end, attr });
}
