/*
 * The second wall. It knows whole trees only, so it is wider than the policy: it cannot take
 * rights away inside a tree, and it lets through what the monitor itself must open.
 */
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>

#include "filters/policy/place.h"
#include "monitor/fd.h"
#include "pku-user-delegate.h"

/* Newer than the oldest headers that the project builds with. */
#define ACCESS_REFER BIT(13)
#define ACCESS_TRUNCATE BIT(14)
#define SCOPE_SIGNAL BIT(1)
#define VERSION_SCOPES 6

#define ACCESS_READ                                                                                \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_WRITE (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
#define ACCESS_ALL (2 * ACCESS_TRUNCATE - 1)
#define ACCESS_CHANGE (ACCESS_ALL & ~ACCESS_READ & ~ACCESS_WRITE)

struct wall {
	const struct query *query;
	int ruleset;
	u64 handled;
};

static u64 access_of(u8 rights)
{
	return (rights & RIGHT_READ ? ACCESS_READ : 0) | (rights & RIGHT_WRITE ? ACCESS_WRITE : 0) |
	       (rights & RIGHT_CHANGE ? ACCESS_CHANGE : 0);
}

static bool is_directory(long fd)
{
	struct stat file;

	return !sys(fstat, fd, &file) && S_ISDIR(file.st_mode);
}

/* Pipes and sockets take no rule, and need none. */
static void allow_descriptor(const struct wall *wall, long fd, u64 access)
{
	struct landlock_path_beneath_attr rule = { access & wall->handled, (int)fd };

	if (!is_directory(fd))
		rule.allowed_access &= ~(ACCESS_CHANGE | LANDLOCK_ACCESS_FS_READ_DIR);
	sys(landlock_add_rule, wall->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_path(const struct wall *wall, const char *path, u64 access)
{
	long fd = sys(open, path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return;
	allow_descriptor(wall, fd, access);
	sys(close, fd);
}

static u32 mode_of(const char *path)
{
	struct stat file;

	return sys(stat, path, &file) ? 0 : file.st_mode;
}

/* Leaves the nearest directory above @host that exists. */
static void cut_to_directory(char *host)
{
	do {
		char *slash = strrchr(host, '/');

		slash[slash == host] = '\0';
	} while (host[1] && !S_ISDIR(mode_of(host)));
}

/* Rules cling to files. What anybody may make or replace needs one on a directory above it. */
static void allow_host(const struct wall *wall, char *host, u8 rights, bool is_tree)
{
	u64 access = access_of(rights);
	u32 mode;

	if (path_beneath(host, "/proc"))
		host[strlen("/proc")] = '\0';
	/* The other end of a new terminal is opened by an ioctl. */
	if (!strcmp(host, "/dev/ptmx") || !strcmp(host, "/dev/pts/ptmx"))
		allow_path(wall, "/dev/pts", access);
	mode = mode_of(host);
	if ((rights & RIGHT_CHANGE) ? !is_tree || !S_ISDIR(mode) : !mode || S_ISREG(mode))
		cut_to_directory(host);
	else if (!is_tree && S_ISDIR(mode))
		access &= LANDLOCK_ACCESS_FS_READ_DIR;
	allow_path(wall, host, S_ISREG(mode) ? access & ~LANDLOCK_ACCESS_FS_READ_DIR : access);
}

static bool node_path(const struct jail *jail, u32 i, char *path)
{
	char *at = path + PATH_MAX - 1;

	*at = '\0';
	for (; jail->nodes[i].parent != i; i = jail->nodes[i].parent) {
		const char *name = jail->strings + jail->nodes[i].name;
		size_t length = strlen(name);

		if (length >= (size_t)(at - path))
			return false;
		at = memcpy(at - length, name, length);
		*--at = '/';
	}
	memmove(path, *at ? at : "/", *at ? strlen(at) + 1 : 2);
	return i == ROOT_RIGHTS;
}

static void allow_node(const struct wall *wall, u32 i)
{
	const struct jail *jail = wall->query->jails[0];
	const struct policy_node *node = &jail->nodes[i];
	u8 tree = node->flags & NODE_TREE ? node->rights : 0;
	char host[PATH_MAX];

	if (access_of(tree | node->own) && node_path(jail, i, host))
		allow_host(wall, host, tree | node->own, access_of(tree));
}

static void allow_inherited(const struct wall *wall)
{
	for (int fd = 0; fd < (int)fd_limit(); fd++) {
		long flags = fd_is_open(fd) ? sys(fcntl, fd, F_GETFL) : -1;

		if (flags >= 0 && !(flags & O_PATH) && !is_directory(fd))
			allow_descriptor(
				wall, fd,
				((flags & O_ACCMODE) != O_WRONLY ? ACCESS_READ : 0) |
					((flags & O_ACCMODE) != O_RDONLY ? ACCESS_WRITE : 0));
	}
}

static void allow_all_needed(const struct wall *wall)
{
	for (u32 i = 0; i < wall->query->jails[0]->policy->nodes.count; i++)
		allow_node(wall, i);
	allow_inherited(wall);
	allow_path(wall, "/proc", ACCESS_READ);
	allow_path(wall, DECODER_PATH, ACCESS_READ);
	allow_path(wall, PKU_DELEGATE_DEVICE, ACCESS_READ);
}

long landlock_build(const struct query *query, int oldest_version, bool *scoped)
{
	long version = sys(landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	u64 unknown = (version < 2 ? ACCESS_REFER : 0) | (version < 3 ? ACCESS_TRUNCATE : 0);
	u32 flags = query->jails[0]->policy->flags;
	struct {
		u64 files, network, scoped;
	} handled = { 0 };
	struct wall wall = { .query = query };

	/* An inner jail's paths are not the kernel's. */
	if (version >= oldest_version && (flags & POLICY_PATHS) && !(flags & POLICY_LEARN) &&
	    query->count == 1)
		handled.files = ACCESS_ALL & ~unknown;
	*scoped = version >= VERSION_SCOPES && (flags & POLICY_PROCESSES);
	handled.scoped = *scoped ? SCOPE_SIGNAL : 0;
	if (!handled.files && !handled.scoped)
		return -ENOENT;
	wall.handled = handled.files;
	wall.ruleset = (int)sys(landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (wall.ruleset >= 0 && handled.files)
		allow_all_needed(&wall);
	return wall.ruleset;
}

/* Version 1 would let no file change its directory. */
long landlock_apply(const struct query *query)
{
	bool scoped;
	long ruleset = landlock_build(query, 2, &scoped), error;

	if (ruleset < 0)
		return ruleset == -ENOENT ? 0 : ruleset;
	error = sys(landlock_restrict_self, ruleset, 0);
	sys(close, ruleset);
	return error ?: scoped ? STAMP_SCOPED : 0;
}
