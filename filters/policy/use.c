/* Opens, examines or changes the file that a walk has led to. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filters/policy/caller.h"
#include "filters/policy/files.h"

static u8 open_needs(u64 flags)
{
	u64 mode = flags & O_ACCMODE;

	if (flags & O_PATH)
		return RIGHT_LOOKUP;
	return (mode != O_WRONLY ? RIGHT_READ : 0) |
	       (mode != O_RDONLY || (flags & O_TRUNC) ? RIGHT_WRITE : 0) |
	       (flags & TMPFILE_FLAG ? RIGHT_CHANGE : 0);
}

static long open_found(struct walk *walk, struct open_how how)
{
	const struct call *call = walk->query->call;
	char path[PATH_MAX + 2];
	long fd;

	if (walk->object >= 0) {
		local_path(path, walk->object);
		return caller_open(call, AT_FDCWD, path, how);
	}
	if (walk->place.mapping.text) {
		fd = how.flags & O_DIRECTORY ? -ENOTDIR : walk_open(walk);
		return fd < 0 ? fd : caller_give(call, (int)fd, how.flags & O_CLOEXEC);
	}
	how.resolve = (how.resolve & (RESOLVE_NO_XDEV | RESOLVE_CACHED)) | RESOLVE_NO_SYMLINKS;
	if (!walk->wants_directory)
		return caller_open(call, walk->at, walk->rest, how);
	path_copy(path, walk->rest);
	path_copy(path + strlen(path), walk->dots ? "/." : "/");
	return caller_open(call, walk->at, path, how);
}

long act_open(struct walk *walk, void *data)
{
	const struct job *job = data;
	struct open_how how = job->how;
	bool creates = how.flags & O_CREAT;
	u8 rights = job->rights | open_needs(how.flags);
	long result = walk_require(walk, rights, creates);

	if (result || !creates || (walk->place.granted & RIGHT_CHANGE))
		return result ?: open_found(walk, how);
	/* With no right to make the file, it must be there. */
	how.flags &= ~(O_CREAT | O_EXCL);
	how.mode = 0;
	result = job->how.flags & O_EXCL ? -ENOENT : open_found(walk, how);
	if (result != -ENOENT)
		return result;
	return walk_require(walk, rights | RIGHT_CHANGE, true) ?: open_found(walk, job->how);
}

long point_at(struct call *call, int i, long fd, const char *name)
{
	char *path = fd < 0 ? NULL : call_alloc(LOCAL_PATH_SIZE + NAME_MAX + 2);
	u8 directory_arg = syscall_table[call->nr].arg[i].ref;

	if (!path)
		return fd < 0 ? fd : -ENOMEM;
	call->arg[i] = (unsigned long)path;
	call->copied |= BIT(i);
	if (directory_arg != ARG_NO_REF)
		call->arg[directory_arg] = fd;
	if (directory_arg == ARG_NO_REF || !name) {
		path += local_path(path, (int)fd);
		*path++ = name ? '/' : '\0';
	}
	if (name)
		path_copy(path, name);
	return 0;
}

/* The directories on the way to a map need not exist. */
long open_visible(struct walk *walk, u8 rights)
{
	long fd = walk_require(walk, rights, false) ?: walk_open(walk);

	if (fd == -ENOENT && rights == RIGHT_LOOKUP && walk->place.mapping.leads_to_map &&
	    (walk->place.rights & RIGHT_LOOKUP))
		return fd_hold(sys(open, "/", O_PATH | O_CLOEXEC));
	return fd;
}

/* A filter or a rule on calls may have copied the buffer. */
static long put_status(const struct call *call, int i, const void *status, size_t size)
{
	if (!(call->copied & BIT(i)))
		return caller_write(call, call->arg[i], status, size);
	memcpy((void *)call->arg[i], status, size);
	return 0;
}

static long stat_at(const struct job *job, long fd, const char *name)
{
	const struct call *call = job->call;
	u32 flags = job->flags | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
	struct statx extended;
	struct stat file;
	long error;

	if (call->nr == NR_statx)
		return sys(statx, fd, name, flags, call->arg[3], &extended) ?:
			       put_status(call, 4, &extended, sizeof(extended));
	if (!*name && !(job->flags & ~AT_SYMLINK_NOFOLLOW))
		error = sys(fstat, fd, &file);
	else
		error = sys(newfstatat, fd, name, &file, flags);
	return error ?: put_status(call, job->path_arg[0] + 1, &file, sizeof(file));
}

/* One part that is not followed cannot lead anywhere else. */
static bool is_one_step(const struct walk *walk)
{
	return !walk->follow && walk->object < 0 && !walk->wants_directory &&
	       !walk->place.mapping.text && !walk->place.mapping.leads_to_map &&
	       !walk->rest[part_length(walk->rest)];
}

long act_stat(struct walk *walk, void *data)
{
	long fd, result;

	if (is_one_step(walk))
		return walk_require(walk, RIGHT_LOOKUP, false) ?:
								 stat_at(data, walk->at, walk->rest);
	fd = open_visible(walk, RIGHT_LOOKUP);
	result = fd < 0 ? fd : stat_at(data, fd, "");
	let_go(fd);
	return result;
}

/*
 * Takes over @fd. A call that has no AT_EMPTY_PATH takes the slower way of its link in /proc, which
 * leads to the file itself even if that is a link.
 */
static long act_on(const struct job *job, long fd)
{
	struct call call = *job->call;
	long result = point_at(&call, job->path_arg[0], fd, job->row->flags_arg ? "" : NULL);
	int watcher = -1;

	call.nr = job->row->following ?: call.nr;
	if (job->row->flags_arg)
		call.arg[job->row->flags_arg] |= AT_EMPTY_PATH;
	if (!result && call.nr == NR_inotify_add_watch) {
		result = caller_borrow(&call, (int)call.arg[0], &watcher);
		call.arg[0] = watcher = result ? -1 : watcher;
		call.arg[2] &= ~IN_DONT_FOLLOW;
	}
	result = result ?: caller_act(&call);
	if (watcher != -1)
		caller_return(watcher);
	let_go(fd);
	return result;
}

static bool reads_attributes(const struct job *job)
{
	return job->row->rights == RIGHT_READ && job->call->nr != NR_inotify_add_watch;
}

long act_on_file(struct walk *walk, void *data)
{
	const struct job *job = data;
	long fd;

	if (reads_attributes(job) && walk->place.if_public)
		place_check_public(walk->query, &walk->place, -1);
	if (!reads_attributes(job) ||
	    (walk->place.granted & (RIGHT_LOOKUP | RIGHT_READ)) != RIGHT_LOOKUP)
		return act_on(job, open_visible(walk, job->row->rights));
	/* ls -l asks for those of all that it can see, and complains of any other error. */
	fd = open_visible(walk, RIGHT_LOOKUP);
	let_go(fd);
	return fd < 0 ? fd : -EOPNOTSUPP;
}

long act_access(struct walk *walk, void *data)
{
	const struct job *job = data;
	unsigned long mode = job->call->arg[job->path_arg[0] + 1];
	u8 rights = (mode & R_OK ? RIGHT_READ : 0) | (mode & W_OK ? RIGHT_WRITE : 0);
	long fd = open_visible(walk, rights ?: RIGHT_LOOKUP), error = 0;
	struct stat file;

	if (fd >= 0 && (mode & X_OK) && walk->place.if_public)
		place_check_public(walk->query, &walk->place, (int)fd);
	if (fd >= 0 && (mode & X_OK) && !(walk->place.granted & RIGHT_EXECUTE) &&
	    (sys(fstat, fd, &file) || !S_ISDIR(file.st_mode)))
		error = walk_require(walk, RIGHT_READ | RIGHT_EXECUTE, false);
	if (fd < 0)
		return fd;
	error = error ?: caller_access((int)fd, mode, job->flags);
	fd_release((int)fd);
	return error;
}

long act_read_link(struct walk *walk, void *data)
{
	const struct job *job = data;
	const unsigned long *arg = job->call->arg + job->path_arg[0];
	long fd = (int)arg[2] > 0 ? open_visible(walk, RIGHT_LOOKUP) : -EINVAL, length;
	char text[PATH_MAX];

	if (fd < 0)
		return fd;
	length = walk_read_link(walk, (int)fd, text);
	length = min(length, (int)arg[2]);
	fd_release((int)fd);
	if (length > 0 && !arg[1])
		return -EFAULT;
	if (length > 0)
		memcpy((void *)arg[1], text, length);
	return length;
}

long act_enter(struct walk *walk, void *data)
{
	long fd = walk_require(walk, RIGHT_LOOKUP, false) ?: walk_open(walk), result;

	(void)data;
	walk_let_go(walk);
	result = fd < 0 ? fd : caller_enter(walk->query->call, (int)fd);
	let_go(fd);
	return result;
}

long act_on_descriptor(struct walk *walk, void *data)
{
	struct call call = *((const struct job *)data)->call;

	call.arg[0] = walk->object;
	return walk_require(walk, RIGHT_CHANGE, false) ?: caller_act(&call);
}

long act_name_directory(struct walk *walk, void *data)
{
	const struct call *call = ((const struct job *)data)->call;
	size_t size = strlen(walk->place.shown) + 1;
	struct stat file;

	if (walk->at != AT_FDCWD || walk->rest[0] != '/')
		if (!sys(newfstatat, walk->at, "", &file, AT_EMPTY_PATH) && !file.st_nlink)
			return -ENOENT;
	if (size > call->arg[1] || !call->arg[0])
		return size > call->arg[1] ? -ERANGE : -EFAULT;
	memcpy((void *)call->arg[0], walk->place.shown, size);
	return (long)size;
}
