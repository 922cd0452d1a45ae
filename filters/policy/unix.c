/* The names of Unix sockets: paths are judged as any others, and abstract ones are private. */
#include <fcntl.h>
#include <sys/stat.h>

#include "filters/policy/network.h"
#include "filters/policy/walk.h"
#include "monitor/fd.h"

/* The kernel knows a socket with a path by the way that led the filter to its directory. */
static struct bound_name {
	u64 inode;
	struct sockaddr_un name;
} bound_names[64];

static long act_connect(struct walk *walk, void *data)
{
	struct job *job = data;
	long fd = walk_require(walk, RIGHT_CONNECT, false) ?: walk_open(walk), result;

	if (fd < 0)
		return fd;
	walk_let_go(walk);
	job->size = PATH_START + local_path(job->address->un.sun_path, (int)fd) + 1;
	result = socket_send_on(job);
	fd_release((int)fd);
	return result;
}

static struct bound_name *name_slot(long fd, u64 *inode)
{
	struct stat file = { 0 };

	sys(fstat, fd, &file);
	*inode = file.st_ino;
	return &bound_names[file.st_ino % ARRAY_SIZE(bound_names)];
}

static long act_bind(struct walk *walk, void *data)
{
	char name[NAME_MAX + 2], path[LOCAL_PATH_SIZE + sizeof(name)];
	long fd = walk_require(walk, RIGHT_CHANGE, true) ?: walk_open_parent(walk, name), result;
	struct job *job = data;
	size_t length;

	if (fd < 0)
		return fd;
	length = local_path(path, (int)fd);
	path[length++] = '/';
	length += strlen(path_copy(path + length, name));
	result = length > sizeof(job->address->un.sun_path) ? -ENAMETOOLONG : 0;
	if (!result) {
		memcpy(job->address->un.sun_path, path, length);
		job->size = PATH_START + length;
		result = socket_send_on(job);
	}
	fd_release((int)fd);
	return result;
}

static long use_path(struct job *job)
{
	struct bound_name given = { .name = job->address->un }, *slot;
	char path[sizeof(given.name.sun_path) + 1] = { 0 };
	bool binds = job->call.nr == NR_bind;
	struct walk walk;
	long result;

	memcpy(path, given.name.sun_path, job->size - PATH_START);
	walk_init(&walk, job->query, AT_FDCWD, path);
	walk.is_entry = binds;
	walk.follow = !binds;
	result = walk_run(&walk, 1, binds ? act_bind : act_connect, job);
	if (binds && !result) {
		slot = name_slot((long)job->call.arg[0], &given.inode);
		*slot = given;
	}
	return result;
}

/* Each jail has abstract names of its own, by a prefix. Returns its length, or 0 if none. */
static size_t abstract_prefix(const struct query *query, char prefix[16])
{
	for (int level = 0; level < query->count; level++)
		if (query->jails[level]->policy->flags & (POLICY_NETWORK | POLICY_PROCESSES))
			return format(prefix, 16, "%x/", query->jails[level]->policy->stamp);
	return 0;
}

static long use_abstract(struct job *job)
{
	char prefix[16], *name = job->address->un.sun_path + 1;
	size_t length = abstract_prefix(job->query, prefix), size = job->size - PATH_START - 1;

	if (size >= length && !memcmp(name, prefix, length))
		return socket_send_on(job);
	job->size += length;
	if (job->size > sizeof(job->address->un))
		return -ENAMETOOLONG;
	memmove(name + length, name, size);
	memcpy(name, prefix, length);
	return socket_send_on(job);
}

long unix_use(struct job *job)
{
	return job->address->un.sun_path[0] ? use_path(job) : use_abstract(job);
}

socklen_t unix_show_name(const struct query *query, long fd, union address *address, socklen_t size)
{
	char prefix[16], *path = address->un.sun_path;
	size_t length = abstract_prefix(query, prefix);
	const struct bound_name *bound;
	u64 inode;

	if (path[0]) {
		bound = name_slot(fd, &inode);
		if (bound->inode == inode) {
			address->un = bound->name;
			size = PATH_START + strlen(path) + 1;
		}
	} else if (!memcmp(path + 1, prefix, length)) {
		size -= length;
		memmove(path + 1, path + 1 + length, size - PATH_START);
	}
	return size;
}
