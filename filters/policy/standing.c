#include "filters/policy/standing.h"
#include "filters/policy/caller.h"

#define STANDINGS 8
#define TEXT_SIZE 700
#define HASHED_BYTES 4

/* @text holds the spelling's base and way, and then the shown path and the host path. */
static struct standing {
	bool in_use, known, from_cwd;
	u16 base_length, way_length, shown_length, host_length;
	u64 jail, domain;
	struct mapping mapping;
	struct match match;
	char text[TEXT_SIZE];
} standings[STANDINGS];

static bool is_spelled(const struct standing *standing, const struct spelling *spelling)
{
	return standing->from_cwd == spelling->from_cwd &&
	       standing->base_length == spelling->base_length &&
	       standing->way_length == spelling->way_length &&
	       !memcmp(standing->text, spelling->base, spelling->base_length) &&
	       !memcmp(standing->text + spelling->base_length, spelling->way, spelling->way_length);
}

/* Nobody waits, so a record that was in use during a fork only stays so in the child. */
struct standing *standing_get(const struct query *query, const struct spelling *spelling)
{
	size_t hashed = min(spelling->way_length, HASHED_BYTES);
	u32 hash = policy_hash(spelling->base_length, spelling->way_length,
			       spelling->way + spelling->way_length - hashed, hashed);
	struct standing *standing = &standings[hash % STANDINGS];
	u64 jail = query->jails[0]->serial, domain = caller_identify(query->call).number;

	if (spelling->base_length + spelling->way_length > TEXT_SIZE ||
	    __atomic_exchange_n(&standing->in_use, true, __ATOMIC_ACQUIRE))
		return NULL;
	if (standing->jail == jail && standing->domain == domain && is_spelled(standing, spelling))
		return standing;
	standing->known = false;
	standing->jail = jail;
	standing->domain = domain;
	standing->from_cwd = spelling->from_cwd;
	standing->base_length = spelling->base_length;
	standing->way_length = spelling->way_length;
	memcpy(standing->text, spelling->base, spelling->base_length);
	memcpy(standing->text + spelling->base_length, spelling->way, spelling->way_length);
	return standing;
}

void standing_put(struct standing *standing)
{
	WRITE_ONCE(standing->in_use, false);
}

bool standing_is_known(const struct standing *standing)
{
	return standing->known;
}

/* The root is the empty text, so that a slash and a name can follow. */
static size_t prefix_length(const char *directory)
{
	return directory[1] ? strlen(directory) : 0;
}

/* The rights in /proc depend on who asks. */
void standing_learn(struct standing *standing, const struct query *query, struct place *place)
{
	size_t used = standing->base_length + standing->way_length;

	path_copy(place->host, place->shown);
	if (map_to_host(query->jails[0], query->call, place->host, &standing->mapping) ||
	    standing->mapping.text || path_beneath(place->host, "/proc"))
		return;
	standing->shown_length = prefix_length(place->shown);
	standing->host_length = prefix_length(place->host);
	if (used + standing->shown_length + standing->host_length > TEXT_SIZE)
		return;
	memcpy(standing->text + used, place->shown, standing->shown_length);
	memcpy(standing->text + used + standing->shown_length, place->host, standing->host_length);
	match_path(query->jails[0], query->call, place->host, &standing->match);
	standing->known = true;
}

static void join(char *path, const char *directory, size_t size, const char *name, size_t length)
{
	memcpy(path, directory, size);
	path[size] = '/';
	memcpy(path + size + 1, name, length + 1);
}

bool standing_judge(const struct standing *standing, const struct query *query, const char *name,
		    size_t length, struct place *place)
{
	const char *shown = standing->text + standing->base_length + standing->way_length;
	struct match match;

	if (map_concerns(query->jails[0], &standing->mapping, name, length))
		return false;
	join(place->shown, shown, standing->shown_length, name, length);
	join(place->host, shown + standing->shown_length, standing->host_length, name, length);
	match_entry(query->jails[0], &standing->match, name, length, &match);
	place->rights = place->granted = match.rights & RIGHTS_ALL;
	place->if_public = match.rights & RIGHT_IF_PUBLIC;
	place->denied = match.denied;
	place->mapping = (struct mapping){ .moved = standing->mapping.moved };
	return true;
}
