/* Rights, maps and deny globs. */
#include <sys/stat.h>

#include "policy/compile.h"
#include "policy/text.h"

#define GLOB_SIGNS "*?["

static u32 string_of(struct blob *blob, const char *text)
{
	return blob_string(blob, text, strlen(text));
}

static void add_map(struct blob *blob, const char *shown, const char *host, u32 flags)
{
	struct policy_map map = { string_of(blob, shown), string_of(blob, host), flags };
	struct policy_node *node = &blob_node(blob, blob_path(blob, ROOT_SHOWN, shown))->out;

	if (node->map)
		return;
	if (blob->maps.count == POLICY_MAPS_MAX)
		spec_fail(
			blob->spec,
			"more than %d paths are shown at another place, or lie in a private directory; name one that holds them",
			POLICY_MAPS_MAX);
	*list_add(blob->spec, &blob->maps) = map;
	node->map = blob->maps.count;
}

static void give(struct node *node, const struct spec_path *rule, u8 rights)
{
	if (rule->built_in) {
		node->added |= rights;
	} else {
		node->granted |= rights;
		node->has_grant = true;
	}
}

static void grant(struct node *node, const struct spec_path *rule)
{
	switch (rule->grant) {
	case GRANT_SEE:
		node->out.own |= S_ISDIR(node->mode) ? RIGHT_READ : 0;
		break;
	case GRANT_READ:
		/* Root could read it anyway. */
		if (!rule->built_in || !rule->optional || !node->mode || (node->mode & S_IROTH))
			give(node, rule, RIGHTS_RO);
		break;
	case GRANT_PUBLIC:
		node->public |= !node->mode || (node->mode & S_IROTH);
		break;
	case GRANT_WRITE:
		give(node, rule, RIGHTS_RW);
		break;
	case GRANT_PRIVATE:
		give(node, rule, RIGHTS_ALL);
		break;
	case GRANT_DEVICE:
		node->out.own |= RIGHT_READ | RIGHT_WRITE;
		break;
	case GRANT_CONNECT:
		node->added |= RIGHT_LOOKUP | RIGHT_CONNECT;
		break;
	case GRANT_BIND:
		node->added |= RIGHT_CONNECT;
		node->out.own |= S_ISDIR(node->mode) ? 0 : RIGHT_CHANGE;
		break;
	case GRANT_PROTECT:
		node->protected = true;
		break;
	case GRANT_CLOSED:
		node->closed = true;
		node->has_grant |= !rule->built_in;
		break;
	default:
		break;
	}
}

static unsigned int walk_flags(const struct spec_path *rule)
{
	if (rule->grant == GRANT_PROTECT || rule->grant == GRANT_CLOSED)
		return 0;
	if (rule->grant == GRANT_MENTION)
		return WALK_WANTED;
	if (rule->grant == GRANT_WAY && rule->built_in)
		return WALK_OPEN | WALK_WANTED | WALK_NO_FOLLOW;
	return WALK_OPEN | (rule->shown_at ? 0 : WALK_WANTED);
}

/* Leaves the host path in @rule. */
static void add_rights(struct blob *blob, struct spec_path *rule)
{
	struct walked found = walk(blob, rule->path, walk_flags(rule));

	if (found.error && !rule->optional)
		spec_fail(blob->spec, "%.*s: %s%s", 2 * SHOWN, rule->path, strerror(found.error),
			  found.error == ENOENT ? "; make it first, or use ro-try or rw-try" : "");
	if (!found.error || !rule->built_in)
		grant(blob_node(blob, found.node), rule);
	if (rule->grant == GRANT_PROTECT)
		grant(blob_node(blob, walk(blob, rule->path, WALK_NO_FOLLOW).node), rule);
	rule->path = found.path;
	if (found.error && rule->grant == GRANT_READ)
		rule->shown_at = NULL;
}

static bool is_taken(struct blob *blob, const char *shown)
{
	return blob_node(blob, blob_path(blob, ROOT_SHOWN, shown))->out.map;
}

static void show_at(struct blob *blob, const struct spec_path *rule)
{
	struct walked shown = { .path = rule->shown_at };
	char *slash = strrchr(rule->shown_at, '/');

	/* The last part may be a link on the host: the map takes its place. */
	if (slash[1])
		shown = walk(blob, rule->shown_at,
			     WALK_OPEN | (rule->built_in ? 0 : WALK_NO_FOLLOW));
	if (rule->built_in && slash[1] && blob_node(blob, shown.node)->has_grant)
		return;
	if (!rule->built_in && is_taken(blob, shown.path))
		spec_fail(blob->spec, "another rule shows something at %.*s already", SHOWN,
			  shown.path);
	add_map(blob, shown.path, rule->path, 0);
}

/* What the user names inside a mapped directory stays where it is. */
static void uncover(struct blob *blob, u32 map)
{
	const char *shown = blob_text(blob, blob->maps.at[map].shown);
	u32 parent;

	shown = spec_copy(blob->spec, shown, strlen(shown));
	parent = blob_path(blob, ROOT_RIGHTS, shown);
	for (u32 i = parent + 1, count = blob->nodes.count; i < count; i++) {
		const struct node *node = blob_node(blob, i);
		const char *path;

		if (node->out.parent != parent || !node->wanted)
			continue;
		path = spec_print(blob->spec, "%s/%s", shown[1] ? shown : "",
				  blob_text(blob, node->out.name));
		add_map(blob, path, path, 0);
	}
}

/* The first of @signs that has no backslash before it, or the end. */
static const char *find_unquoted(const char *glob, const char *end, const char *signs)
{
	while (glob < end && !strchr(signs, *glob))
		glob += 1 + (*glob == '\\' && glob + 1 < end);
	return glob;
}

static const char *unquote(struct spec *spec, const char *glob, const char *end)
{
	char *result = spec_alloc(spec, end - glob + 1);

	for (char *to = result; glob < end; *to++ = *glob++)
		glob += *glob == '\\' && glob + 1 < end;
	return result;
}

static u32 add_part(struct blob *blob, u32 parent, const char *part, const char *end)
{
	const char *open = find_unquoted(part, end, "["), *name;

	if (end - part == 2 && starts_with(part, "**"))
		return blob_child(blob, parent, NODE_ANY, "", 0);
	if (end - part == 2 && starts_with(part, ".."))
		spec_fail(blob->spec, "a glob cannot have .. after a wildcard");
	if (open < end && !memchr(open, ']', end - open))
		spec_fail(blob->spec, "a [ in the glob has no ]; write \\[ for the sign itself");
	if (find_unquoted(part, end, GLOB_SIGNS) < end)
		return blob_child(blob, parent, NODE_GLOB, part, end - part);
	name = unquote(blob->spec, part, end);
	return blob_child(blob, parent, NODE_NAME, name, strlen(name));
}

static void deny(struct blob *blob, const char *path, const char *glob)
{
	u32 node = blob_path(blob, ROOT_DENIED, path);

	for (const char *end; *glob; glob = end) {
		end = strchrnul(++glob, '/');
		node = add_part(blob, node, glob, end);
	}
	blob_node(blob, node)->out.flags |= NODE_TREE;
}

/* A link is denied with what it leads to, and a shown path with what is shown there. */
static void deny_all_names(struct blob *blob, const char *path, const char *glob)
{
	const char *real = walk(blob, path, 0).path;

	deny(blob, real, glob);
	if (!*glob)
		deny(blob, walk(blob, path, WALK_NO_FOLLOW).path, glob);
	for_each(map, &blob->maps) {
		const char *rest = path_below(real, blob_text(blob, map->shown));

		if (rest && !map->flags && (real[1] || !starts_with(glob, "/**")))
			deny(blob,
			     spec_absolute(blob->spec,
					   spec_print(blob->spec, "%s/%s",
						      blob_text(blob, map->host), rest)),
			     glob);
	}
}

static void add_glob(struct blob *blob, const char *glob)
{
	struct spec *spec = blob->spec;
	const char *end = glob + strlen(glob), *sign = find_unquoted(glob, end, GLOB_SIGNS);
	const char *name = starts_with(glob, "/**/") ? glob + 4 : NULL;

	while (sign < end && *sign != '/')
		sign--;
	deny_all_names(blob, unquote(spec, glob, sign), sign);
	/* So that ".env" holds where the one in the working directory is a link. */
	if (name && spec->directory && find_unquoted(name, end, GLOB_SIGNS) == end)
		deny(blob,
		     walk(blob,
			  spec_print(spec, "%s/%s", spec->directory, unquote(spec, name, end)), 0)
			     .path,
		     "");
}

static u8 rights_of(const struct node *node)
{
	u8 rights = node->granted | node->added;

	return node->public && !(rights & RIGHT_READ) ? rights | RIGHTS_RO | RIGHT_IF_PUBLIC :
							rights;
}

/* A parent comes before its children, so one pass hands everything down. */
static void settle(struct blob *blob)
{
	for (u32 i = 0; i < blob->nodes.count; i++) {
		struct node *node = blob_node(blob, i);
		const struct node *parent = blob_node(blob, node->out.parent);
		u8 above = parent == node ? 0 : rights_of(parent);

		if (!node->has_grant)
			node->granted = parent->granted;
		if (!node->closed) {
			node->added |= parent->added;
			node->public |= parent->public;
		}
		if (node->protected) {
			node->granted &= RIGHTS_RO;
			node->added &= RIGHTS_RO;
		}
		if (rights_of(node) != above) {
			node->out.flags |= NODE_TREE;
			node->out.rights = rights_of(node);
		}
	}
}

static bool narrows_paths(const struct spec *spec)
{
	for_each(rule, &spec->paths)
		if (!rule->built_in &&
		    (rule->grant == GRANT_DENY || rule->grant == GRANT_READ || rule->shown_at))
			return true;
	return false;
}

/* Localstorage must have map 0. Of two maps at one path, the first stays. */
static int turn_of(const struct spec_path *rule)
{
	return !rule->built_in ? 1 : rule->shown_at[1] ? 2 : 0;
}

static void add_maps(struct blob *blob, const char *hosts)
{
	for (int turn = 0; turn < 3; turn++) {
		for_each(rule, &blob->spec->paths) {
			blob->spec->place = rule->place;
			if (rule->shown_at && turn_of(rule) == turn)
				show_at(blob, rule);
		}
	}
	for (u32 i = 0, count = blob->maps.count; i < count; i++)
		uncover(blob, i);
	if (hosts && !blob_node(blob, blob_path(blob, ROOT_RIGHTS, "/etc/hosts"))->has_grant)
		add_map(blob, "/etc/hosts", hosts, MAP_TEXT);
}

void compile_paths(struct blob *blob, const char *hosts)
{
	struct spec *spec = blob->spec;

	if (spec->any_path && spec->any_peer && !narrows_paths(spec) && !blob->head.report)
		return;
	blob->head.flags |= POLICY_PATHS;
	if (spec->any_path)
		spec_add_path(spec, spec->any_peer ? GRANT_PRIVATE : GRANT_WRITE, "/");
	for_each(rule, &spec->paths) {
		spec->place = rule->place;
		if (rule->grant != GRANT_DENY)
			add_rights(blob, rule);
	}
	add_maps(blob, hosts);
	for_each(rule, &spec->paths) {
		spec->place = rule->place;
		if (rule->grant == GRANT_DENY)
			add_glob(blob, rule->path);
	}
	settle(blob);
}
