/* A path costs a few probes of a hash table for each of its parts, however many rules there are. */
#include <linux/limits.h>

#include "filters/policy/caller.h"
#include "filters/policy/match.h"

#define NO_NODE (~0U)

const char *path_beneath(const char *path, const char *directory)
{
	if (!directory[1])
		return path[1] ? path : path + 1;
	while (*directory && *directory == *path)
		directory++, path++;
	return !*directory && (!*path || *path == '/') ? path : NULL;
}

const char *path_in_own_proc(const struct call *call, const char *path)
{
	const char *rest = path + strlen("/proc/");

	if (path[1] != 'p' || !starts_with(path, "/proc/") || part_length(rest) > 9 ||
	    (int)parse_number(&rest, 10) != caller_identify(call).pid || part_length(rest))
		return NULL;
	if (!starts_with(rest, "/task/"))
		return rest;
	rest += strlen("/task/");
	return rest + part_length(rest);
}

static u32 slot_at(const struct jail *jail, u32 hash)
{
	return jail->slots[hash & (jail->policy->slots.count - 1)];
}

static bool is_name(const char *text, const char *name, size_t length)
{
	while (length && *text == *name)
		text++, name++, length--;
	return !length && !*text;
}

static u32 search_child(const struct jail *jail, u32 parent, const char *name, size_t length)
{
	for (u32 hash = policy_hash(parent, 0, name, length), i; (i = slot_at(jail, hash));
	     hash++) {
		const struct policy_node *node = &jail->nodes[i];

		if (node->parent == parent && node->kind == NODE_NAME &&
		    is_name(jail->strings + node->name, name, length))
			return i;
	}
	return NO_NODE;
}

static inline u32 find_child(const struct jail *jail, u32 parent, const char *name, size_t length)
{
	if (parent == NO_NODE || !(jail->nodes[parent].children & policy_child_bit(name, length)))
		return NO_NODE;
	return search_child(jail, parent, name, length);
}

/* Takes one character of UTF-8, as a number that keeps their order. */
static u32 take_character(const char **text)
{
	u32 value = (u8) * (*text)++;

	for (int i = 0; i < 3 && value >= 0xc0 && ((u8)(*text)[0] & 0xc0) == 0x80; i++)
		value = value << 8 | (u8) * (*text)++;
	return value;
}

static u32 take_quoted(const char **glob)
{
	*glob += **glob == '\\' && (*glob)[1];
	return take_character(glob);
}

/* Moves @glob past its next item. A [ that is never closed stands for itself. */
static bool item_matches(const char **glob, u32 character)
{
	const char *at = *glob + 1;
	bool negated = *at == '!' || *at == '^', found = false;

	if (**glob == '?') {
		++*glob;
		return true;
	}
	at += negated;
	while (**glob == '[' && *at) {
		u32 low = take_quoted(&at), high = low;

		if (*at == '-' && at[1] && at[1] != ']') {
			at++;
			high = take_quoted(&at);
		}
		found = found || (low <= character && character <= high);
		if (*at == ']') {
			*glob = at + 1;
			return found != negated;
		}
	}
	return take_quoted(glob) == character;
}

static bool glob_matches(const char *glob, const char *name, const char *end)
{
	const char *after_star = NULL, *resume = NULL;

	while (name < end) {
		if (*glob == '*') {
			after_star = ++glob;
			resume = name;
		} else if (!*glob || !item_matches(&glob, take_character(&name))) {
			if (!after_star)
				return false;
			take_character(&resume);
			glob = after_star;
			name = resume;
		}
	}
	while (*glob == '*')
		glob++;
	return !*glob;
}

/* With more globs in play than can be followed, the path is denied. */
static void reach(const struct jail *jail, struct match *match, u32 i)
{
	const struct policy_node *node = &jail->nodes[i];

	match->denied |= node->flags & NODE_TREE;
	if (!node->children && !node->any && !node->glob_keys)
		return;
	for (int n = 0; n < match->count; n++)
		if (match->globs[n] == i)
			return;
	if (match->count == GLOBS_AT_ONCE) {
		match->denied = 1;
		return;
	}
	match->globs[match->count++] = i;
	if (node->any)
		reach(jail, match, node->any);
}

static void try_globs(const struct jail *jail, struct match *match, u32 parent, const char *name,
		      size_t length)
{
	for (u32 keys = jail->nodes[parent].glob_keys & ~1U; keys; keys &= keys - 1) {
		u32 key = __builtin_ctz(keys), i;

		if (policy_key_length(key) > length)
			continue;
		for (u32 hash = policy_glob_hash(parent, key, name, length);
		     (i = slot_at(jail, hash)); hash++) {
			const struct policy_node *node = &jail->nodes[i];

			if (node->parent == parent && node->kind == NODE_GLOB &&
			    glob_matches(jail->strings + node->name, name, name + length))
				reach(jail, match, i);
		}
	}
}

static void step_globs(const struct jail *jail, struct match *match, const char *name,
		       size_t length)
{
	u32 parents[GLOBS_AT_ONCE];
	int count = match->count;

	for (int n = 0; n < count; n++)
		parents[n] = match->globs[n];
	match->count = 0;
	for (int n = 0; n < count; n++) {
		u32 child = find_child(jail, parents[n], name, length);

		if (jail->nodes[parents[n]].kind == NODE_ANY)
			reach(jail, match, parents[n]);
		if (child != NO_NODE)
			reach(jail, match, child);
		try_globs(jail, match, parents[n], name, length);
	}
}

static void enter_node(const struct jail *jail, struct match *match, u32 i)
{
	const struct policy_node *node = i == NO_NODE ? NULL : &jail->nodes[i];

	if (node && (node->flags & NODE_TREE))
		match->inherited = node->rights;
	match->rights = match->inherited | (node ? node->own : 0);
	match->node = node && node->children ? i + 1 : 0;
}

static void start(const struct jail *jail, struct match *match, u32 root)
{
	match->inherited = match->denied = match->count = 0;
	enter_node(jail, match, root);
}

/* False once no further part can change anything. */
static bool step(const struct jail *jail, struct match *match, const char *name, size_t length)
{
	if (match->denied) {
		match->denied = 2;
		return false;
	}
	enter_node(jail, match, find_child(jail, match->node - 1, name, length));
	if (!match->count)
		return match->node || match->rights != match->inherited;
	step_globs(jail, match, name, length);
	return true;
}

static void descend(const struct jail *jail, struct match *match, const char *path)
{
	for (size_t length; *path && path[1]; path += length) {
		length = part_length(++path);
		if (!step(jail, match, path, length))
			return;
	}
}

/* What the policy does not confine. */
static u8 free_rights(u32 flags, u8 rights)
{
	if (!(flags & POLICY_PATHS))
		rights |= RIGHTS_RW;
	return !(flags & POLICY_NETWORK) && (rights & RIGHT_WRITE) ? rights | RIGHT_CONNECT :
								     rights;
}

static void conclude(const struct jail *jail, struct match *match)
{
	match->rights = match->denied ? 0 : free_rights(jail->policy->flags, match->rights);
	match->inherited = free_rights(jail->policy->flags, match->inherited);
}

void match_path(const struct jail *jail, const struct call *call, const char *host,
		struct match *match)
{
	const char *own = path_in_own_proc(call, host);

	start(jail, match, ROOT_RIGHTS);
	reach(jail, match, ROOT_DENIED);
	if (own)
		descend(jail, match, "/proc/self");
	descend(jail, match, own ?: host);
	conclude(jail, match);
}

void match_entry(const struct jail *jail, const struct match *directory, const char *name,
		 size_t length, struct match *match)
{
	memcpy(match, directory, offsetof(struct match, globs) + directory->count * sizeof(u32));
	step(jail, match, name, length);
	conclude(jail, match);
}

bool match_alike(const struct match *a, const struct match *b)
{
	return !((a->inherited ^ b->inherited) & ~RIGHT_EXECUTE) && a->node == b->node &&
	       a->count == b->count && !memcmp(a->globs, b->globs, a->count * sizeof(*a->globs));
}

bool match_set(const struct jail *jail, u32 root, const char *path)
{
	struct match match;

	start(jail, &match, root);
	descend(jail, &match, path);
	return match.rights;
}

/* Replaces what comes before @rest in @path with @directory. */
static long rebase(char *path, const char *rest, const char *directory)
{
	size_t tail = strlen(rest), head = directory[1] || !tail ? strlen(directory) : 0;

	if (head + tail >= PATH_MAX)
		return -ENAMETOOLONG;
	memmove(path + head, rest, tail + 1);
	while (head--)
		path[head] = directory[head];
	return 0;
}

/* @room has PATH_MAX + 32 bytes. */
static const char *map_host(const struct jail *jail, const struct call *call, u32 i, char *room)
{
	const char *host = jail->strings + jail->maps[i].host;
	size_t length;

	if (i + 1 != jail->nodes[ROOT_SHOWN].map || !(jail->policy->flags & POLICY_PER_DOMAIN))
		return host;
	length = host[1] ? strlen(host) : 0;
	memcpy(room, host, length);
	format(room + length, 32, "/%lu", caller_identify(call).number);
	return room;
}

long map_to_host(const struct jail *jail, const struct call *call, char *path,
		 struct mapping *mapping)
{
	u32 node = ROOT_SHOWN, map = jail->nodes[node].map;
	const char *at = path_beneath(path, "/"), *rest = at;
	char room[PATH_MAX + 32];

	for (size_t length; *at && node != NO_NODE; at += length) {
		length = part_length(++at);
		node = find_child(jail, node, at, length);
		if (node != NO_NODE && jail->nodes[node].map) {
			map = jail->nodes[node].map;
			rest = at + length;
		}
	}
	*mapping = (struct mapping){
		.leads_to_map = node != NO_NODE && jail->nodes[node].children,
		.node = node,
	};
	if (!map--)
		return 0;
	mapping->is_start = !*rest;
	if (jail->maps[map].flags & MAP_TEXT) {
		mapping->text = jail->strings + jail->maps[map].host;
		return *rest ? -ENOTDIR : 0;
	}
	at = map_host(jail, call, map, room);
	mapping->moved = strcmp(at, jail->strings + jail->maps[map].shown) != 0;
	return mapping->moved ? rebase(path, rest, at) : 0;
}

bool map_concerns(const struct jail *jail, const struct mapping *directory, const char *name,
		  size_t length)
{
	return directory->leads_to_map &&
	       find_child(jail, directory->node, name, length) != NO_NODE;
}

bool map_to_shown(const struct jail *jail, const struct call *call, char *path)
{
	char room[PATH_MAX + 32], shown[PATH_MAX], again[PATH_MAX];
	const char *rest = NULL, *directory = NULL;
	size_t size = strlen(path) + 1;
	struct mapping mapping;

	for (u32 i = 0; i < jail->policy->maps.count; i++) {
		const char *tail = jail->maps[i].flags & MAP_TEXT ?
					   NULL :
					   path_beneath(path, map_host(jail, call, i, room));

		if (tail && (!rest || tail > rest)) {
			rest = tail;
			directory = jail->strings + jail->maps[i].shown;
		}
	}
	if (!jail->policy->maps.count)
		return true;
	memcpy(shown, path, size);
	if (rest && rebase(shown, shown + (rest - path), directory))
		return false;
	size = strlen(shown) + 1;
	/* A deeper map may cover it. */
	if (map_to_host(jail, call, memcpy(again, shown, size), &mapping) || mapping.text ||
	    strcmp(again, path) != 0)
		return false;
	memcpy(path, shown, size);
	return true;
}
