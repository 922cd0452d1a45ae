#include <fcntl.h>
#include <sys/stat.h>

#include "filters/policy/place.h"
#include "monitor/config.h"

size_t local_path(char path[LOCAL_PATH_SIZE], int fd)
{
	if (fd == AT_FDCWD)
		return format(path, LOCAL_PATH_SIZE, "/proc/thread-self/cwd");
	return format(path, LOCAL_PATH_SIZE, "/proc/thread-self/fd/%d", fd);
}

long local_name(int fd, char *name)
{
	long length = fd == AT_FDCWD ? sys(getcwd, name, PATH_MAX) : 0;
	char path[LOCAL_PATH_SIZE];

	if (length > 0)
		return length - 1;
	local_path(path, fd);
	length = sys(readlink, path, name, PATH_MAX);
	if (length == PATH_MAX)
		return -ENAMETOOLONG;
	if (length < 0)
		return length == -ENOENT ? -EBADF : length;
	name[length] = '\0';
	return length;
}

/* Takes @path through one jail, and finds its rights there. */
static long pass(const struct query *query, int level, char *path, struct mapping *mapping,
		 struct match *match)
{
	long error = map_to_host(query->jails[level], query->call, path, mapping);

	if (error)
		return error;
	match_path(query->jails[level], query->call, path, match);
	if (mapping->text) {
		match->rights = RIGHT_LOOKUP | RIGHT_READ;
		match->denied = 0;
	} else if (mapping->leads_to_map && !match->denied) {
		match->rights |= RIGHT_LOOKUP;
	}
	return 0;
}

static bool learns(const struct query *query, int level)
{
	return query->jails[level]->policy->flags & POLICY_LEARN;
}

static void start(struct place *place)
{
	place->rights = place->granted = RIGHTS_ALL;
	place->denied = place->if_public = 0;
	place->mapping = (struct mapping){ 0 };
}

long place_judge(const struct query *query, struct place *place)
{
	struct mapping *all = &place->mapping, mapping;
	struct match match;

	start(place);
	path_copy(place->host, place->shown);
	for (int level = 0; level < query->count && !all->text; level++) {
		long error = pass(query, level, place->host, &mapping, &match);

		if (error)
			return error;
		place->granted &= match.rights;
		place->if_public |= match.rights & RIGHT_IF_PUBLIC;
		if (!learns(query, level) || mapping.text) {
			place->rights &= match.rights;
			place->denied |= match.denied;
		}
		all->text = mapping.text;
		all->moved |= mapping.moved;
		all->is_start |= mapping.is_start;
		all->leads_to_map |= mapping.leads_to_map;
	}
	return 0;
}

static bool is_public(const char *host, struct stat *file)
{
	char path[PATH_MAX], *slash;

	if (!(file->st_mode & S_IROTH))
		return false;
	path_copy(path, host);
	while ((slash = strrchr(path, '/')) != path) {
		*slash = '\0';
		if (sys(lstat, path, file) || !(file->st_mode & S_IXOTH))
			return false;
	}
	return true;
}

/* A link only makes the kernel fail. What cannot be examined may be in reach from a descriptor. */
void place_check_public(const struct query *query, struct place *place, int fd)
{
	struct stat file;
	long error;

	place->if_public = false;
	if (!config.privileged || place->mapping.text)
		return;
	error = fd >= 0 ? sys(fstat, fd, &file) : sys(lstat, place->host, &file);
	place->if_public = error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
	if (place->if_public || (!error && is_public(place->host, &file)))
		return;
	place->granted &= ~(RIGHT_READ | RIGHT_EXECUTE);
	for (int level = 0; level < query->count; level++)
		if (!learns(query, level))
			place->rights &= ~(RIGHT_READ | RIGHT_EXECUTE);
}

bool place_show(const struct query *query, char *path)
{
	for (int level = query->count; level--;)
		if (!map_to_shown(query->jails[level], query->call, path))
			return false;
	return true;
}

static u8 open_rights(int fd)
{
	long flags = sys(fcntl, fd, F_GETFL);
	int mode = (int)flags & O_ACCMODE;

	if (flags < 0 || (flags & O_PATH))
		return RIGHT_LOOKUP;
	return RIGHT_LOOKUP | (mode == O_RDONLY || mode == O_RDWR ? RIGHT_READ : 0) |
	       (mode == O_WRONLY || mode == O_RDWR ? RIGHT_WRITE : 0);
}

/* The kernel marks the name of a file that was removed or replaced. The old rules still hold. */
static long judge_last_name(const struct query *query, struct place *place)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(place->shown);
	char *end = place->shown + length - min(length, strlen(mark));
	u8 rights = RIGHTS_ALL, granted = RIGHTS_ALL;
	long error = 0;

	if (!strcmp(end, mark) && end[-1] != '/') {
		*end = '\0';
		error = place_judge(query, place);
		*end = *mark;
		rights = place->rights;
		granted = place->granted;
	}
	error = error ?: place_judge(query, place);
	place->rights &= rights;
	place->granted &= granted;
	return error;
}

long place_judge_descriptor(const struct query *query, struct place *place, int fd)
{
	long length = local_name(fd, place->host);
	u8 rights = open_rights(fd);
	struct stat file;

	if (length < 0)
		return length;
	start(place);
	path_copy(place->shown, place->host);
	if (!query->count)
		return 0;
	/* Pipes, sockets and memory files lie in no tree. */
	if (place->host[0] != '/' ||
	    (starts_with(place->host, "/memfd:") && !sys(fstat, fd, &file) && !file.st_nlink))
		place->rights = place->granted =
			query->flags & POLICY_PATHS ? RIGHT_CHANGE : RIGHTS_RW;
	else if (!place_show(query, place->shown) || judge_last_name(query, place))
		place->rights = place->granted = 0;
	if (place->if_public)
		place_check_public(query, place, fd);
	place->rights |= rights;
	place->granted |= rights;
	place->mapping = (struct mapping){ 0 };
	return 0;
}

long place_report(const struct query *query, const struct place *place, u8 rights, u8 flags)
{
	struct mapping mapping = { 0 };
	char path[PATH_MAX];
	struct match match;
	long error = 0;

	if (path_copy(path, place->shown)[0] != '/')
		return 0;
	for (int level = 0; level < query->count && !mapping.text && !error; level++) {
		struct policy_report report = { .detail = rights, .flags = flags };
		const char *own;

		if (pass(query, level, path, &mapping, &match))
			return 0;
		report.subject = match.denied ? SUBJECT_GLOB : SUBJECT_PATH;
		if (match.rights & RIGHT_IF_PUBLIC)
			match.rights &= ~(RIGHT_READ | RIGHT_EXECUTE);
		if (rights & ~match.rights & ~place->granted)
			report.flags |= REPORT_DENIED;
		own = path_in_own_proc(query->call, path);
		if (own && strlen(own) < PATH_MAX / 2) {
			char name[PATH_MAX] = "/proc/self";

			path_copy(name + strlen(name), own);
			error = report_send(query, level, &report, name);
		} else {
			error = report_send(query, level, &report, path);
		}
	}
	return error;
}

bool place_alike(const struct query *query, const struct place *a, const struct place *b)
{
	char paths[2][PATH_MAX];
	struct mapping mappings[2];
	struct match matches[2];

	path_copy(paths[0], a->shown);
	path_copy(paths[1], b->shown);
	for (int level = 0; level < query->count; level++) {
		for (int i = 0; i < 2; i++)
			if (pass(query, level, paths[i], &mappings[i], &matches[i]))
				return false;
		if (!learns(query, level) && !match_alike(&matches[0], &matches[1]))
			return false;
	}
	return true;
}
