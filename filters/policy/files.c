/* Calls on paths, and calls that change a file through its descriptor. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filters/policy/caller.h"
#include "filters/policy/walk.h"
#include "monitor/fd.h"
#include "syscall/args.h"

#define OPEN_FLAGS 037777703
#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define TMPFILE_FLAG (O_TMPFILE & ~O_DIRECTORY)
#define RESOLVE_FLAGS 0x3f
#define SET_FILE_FLAGS _IOW('f', 2, long)
#define RENAME_MAY_NOT_REPLACE 1
#define TEMPORARY_SIZE 20

enum action {
	NOT_WATCHED,
	OPEN,
	STAT,
	ACCESS,
	READ_LINK,
	ENTER,
	ON_FILE,
	ON_DESCRIPTOR,
	EXECUTE,
	LINK,
	MAKE,
	REMOVE,
	RENAME,
	NAME_DIRECTORY,
	REFUSED,
};

static const struct file_call {
	u8 action;
	u8 rights;
	u8 flags_arg; /* which argument has AT_* flags, if not 0 */
	u16 following; /* for a call that never follows a link: the one that does */
} file_calls[SYSCALL_COUNT] = {
	[NR_open] = { .action = OPEN },
	[NR_openat] = { .action = OPEN },
	[NR_openat2] = { .action = OPEN },
	[NR_creat] = { .action = OPEN },
	[NR_stat] = { STAT, RIGHT_LOOKUP, 0, 0 },
	[NR_lstat] = { STAT, RIGHT_LOOKUP, 0, NR_stat },
	[NR_newfstatat] = { STAT, RIGHT_LOOKUP, 3, 0 },
	[NR_statx] = { STAT, RIGHT_LOOKUP, 2, 0 },
	[NR_access] = { .action = ACCESS },
	[NR_faccessat] = { .action = ACCESS },
	[NR_faccessat2] = { ACCESS, 0, 3, 0 },
	[NR_readlink] = { .action = READ_LINK },
	[NR_readlinkat] = { .action = READ_LINK },
	[NR_chdir] = { .action = ENTER },
	[NR_statfs] = { ON_FILE, RIGHT_LOOKUP, 0, 0 },
	[NR_getxattr] = { ON_FILE, RIGHT_READ, 0, 0 },
	[NR_lgetxattr] = { ON_FILE, RIGHT_READ, 0, NR_getxattr },
	[NR_listxattr] = { ON_FILE, RIGHT_READ, 0, 0 },
	[NR_llistxattr] = { ON_FILE, RIGHT_READ, 0, NR_listxattr },
	[NR_inotify_add_watch] = { ON_FILE, RIGHT_READ, 0, 0 },
	[NR_truncate] = { ON_FILE, RIGHT_WRITE, 0, 0 },
	[NR_chmod] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_fchmodat] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_fchmodat2] = { ON_FILE, RIGHT_CHANGE, 3, 0 },
	[NR_chown] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_lchown] = { ON_FILE, RIGHT_CHANGE, 0, NR_chown },
	[NR_fchownat] = { ON_FILE, RIGHT_CHANGE, 4, 0 },
	[NR_utime] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_utimes] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_futimesat] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_utimensat] = { ON_FILE, RIGHT_CHANGE, 3, 0 },
	[NR_setxattr] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_lsetxattr] = { ON_FILE, RIGHT_CHANGE, 0, NR_setxattr },
	[NR_removexattr] = { ON_FILE, RIGHT_CHANGE, 0, 0 },
	[NR_lremovexattr] = { ON_FILE, RIGHT_CHANGE, 0, NR_removexattr },
	[NR_fchmod] = { .action = ON_DESCRIPTOR },
	[NR_fchown] = { .action = ON_DESCRIPTOR },
	[NR_fsetxattr] = { .action = ON_DESCRIPTOR },
	[NR_fremovexattr] = { .action = ON_DESCRIPTOR },
	[NR_ioctl] = { .action = ON_DESCRIPTOR },
	[NR_execve] = { .action = EXECUTE },
	[NR_execveat] = { EXECUTE, 0, 4, 0 },
	[NR_link] = { .action = LINK },
	[NR_linkat] = { LINK, 0, 4, 0 },
	[NR_mkdir] = { .action = MAKE },
	[NR_mkdirat] = { .action = MAKE },
	[NR_mknod] = { .action = MAKE },
	[NR_mknodat] = { .action = MAKE },
	[NR_symlink] = { .action = MAKE },
	[NR_symlinkat] = { .action = MAKE },
	[NR_unlink] = { .action = REMOVE },
	[NR_unlinkat] = { .action = REMOVE },
	[NR_rmdir] = { .action = REMOVE },
	[NR_rename] = { .action = RENAME },
	[NR_renameat] = { .action = RENAME },
	[NR_renameat2] = { .action = RENAME },
	[NR_getcwd] = { .action = NAME_DIRECTORY },
	[NR_name_to_handle_at] = { .action = REFUSED },
	[NR_statmount] = { .action = REFUSED },
	[NR_listmount] = { .action = REFUSED },
};

/* A captured call, taken apart. */
struct job {
	const struct call *call;
	const struct file_call *row;
	int count, path_arg[2];
	u32 flags;
	u8 rights;
	struct open_how how;
	struct walk walks[2];
};

void files_watch(struct jail *jail)
{
	const struct policy_node *denied = &jail->nodes[ROOT_DENIED];

	if (!(jail->policy->flags & POLICY_PATHS) && !jail->policy->maps.count &&
	    !denied->has_children && !denied->any && !denied->glob_keys && !denied->flags)
		return;
	for (long nr = 0; nr < SYSCALL_COUNT; nr++)
		if (file_calls[nr].action)
			jail->watches[nr] |= WATCH_FILES;
}

bool files_follow_links(long nr)
{
	u8 action = file_calls[nr].action;

	return (action == STAT || action == ACCESS || action == ON_FILE) && nr != NR_truncate;
}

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

static long act_open(struct walk *walk, void *data)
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

/* Points path argument @i at local @fd, or at @name in that directory. */
static long point_at(struct call *call, int i, long fd, const char *name)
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

static void let_go(long fd)
{
	if (fd >= 0)
		fd_release((int)fd);
}

/* The directories on the way to a map need not exist. */
static long open_visible(struct walk *walk, u8 rights)
{
	long fd = walk_require(walk, rights, false) ?: walk_open(walk);

	if (fd == -ENOENT && rights == RIGHT_LOOKUP && walk->place.mapping.leads_to_map &&
	    (walk->place.rights & RIGHT_LOOKUP))
		return fd_hold(sys(open, "/", O_PATH | O_CLOEXEC));
	return fd;
}

/* The buffer is a copy or NULL, so the kernel needs none of the caller's rights to memory. */
static long stat_at(const struct job *job, long fd, const char *name)
{
	const unsigned long *arg = job->call->arg;
	u32 flags = job->flags | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;

	if (job->call->nr == NR_statx)
		return sys(statx, fd, name, flags, arg[3], arg[4]);
	if (!*name && !(job->flags & ~AT_SYMLINK_NOFOLLOW))
		return sys(fstat, fd, arg[job->path_arg[0] + 1]);
	return sys(newfstatat, fd, name, arg[job->path_arg[0] + 1], flags);
}

/* One part that is not followed cannot lead anywhere else. */
static bool is_one_step(const struct walk *walk)
{
	return !walk->follow && walk->object < 0 && !walk->wants_directory &&
	       !walk->place.mapping.text && !walk->place.mapping.leads_to_map &&
	       !walk->rest[part_length(walk->rest)];
}

static long act_stat(struct walk *walk, void *job)
{
	long fd, result;

	if (is_one_step(walk))
		return walk_require(walk, RIGHT_LOOKUP, false) ?:
								 stat_at(job, walk->at, walk->rest);
	fd = open_visible(walk, RIGHT_LOOKUP);
	result = fd < 0 ? fd : stat_at(job, fd, "");
	let_go(fd);
	return result;
}

/* Takes over @fd. Its link in /proc leads to the file itself, even if that is a link. */
static long act_on(const struct job *job, long fd)
{
	struct call call = *job->call;
	long result = point_at(&call, job->path_arg[0], fd, NULL);
	int watcher = -1;

	call.nr = job->row->following ?: call.nr;
	if (job->row->flags_arg)
		call.arg[job->row->flags_arg] &= ~AT_SYMLINK_NOFOLLOW;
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

static long act_on_file(struct walk *walk, void *data)
{
	const struct job *job = data;

	return act_on(job, open_visible(walk, job->row->rights));
}

static long act_access(struct walk *walk, void *data)
{
	const struct job *job = data;
	unsigned long mode = job->call->arg[job->path_arg[0] + 1];
	u8 rights = (mode & R_OK ? RIGHT_READ : 0) | (mode & W_OK ? RIGHT_WRITE : 0);
	long fd = open_visible(walk, rights ?: RIGHT_LOOKUP), error = 0;
	struct stat file;

	if (fd >= 0 && (mode & X_OK) && !(walk->place.granted & RIGHT_EXECUTE) &&
	    (sys(fstat, fd, &file) || !S_ISDIR(file.st_mode)))
		error = walk_require(walk, RIGHT_READ | RIGHT_EXECUTE, false);
	if (error)
		let_go(fd);
	return act_on(job, error ?: fd);
}

static long act_read_link(struct walk *walk, void *data)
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

static long act_enter(struct walk *walk, void *data)
{
	long fd = walk_require(walk, RIGHT_LOOKUP, false) ?: walk_open(walk), result;

	(void)data;
	walk_let_go(walk);
	result = fd < 0 ? fd : caller_enter(walk->query->call, (int)fd);
	let_go(fd);
	return result;
}

static long act_on_descriptor(struct walk *walk, void *data)
{
	struct call call = *((const struct job *)data)->call;

	call.arg[0] = walk->object;
	return walk_require(walk, RIGHT_CHANGE, false) ?: caller_act(&call);
}

/* Returns the held directory. */
static long point_at_entry(struct call *call, int i, struct walk *walk, bool creates)
{
	char name[NAME_MAX + 2];
	long fd, error;

	/* mkdir -p goes through every directory on the way. */
	if (creates && call->nr != NR_renameat2 && (walk->place.granted & RIGHT_LOOKUP) &&
	    !(walk->place.granted & RIGHT_CHANGE)) {
		fd = walk_open(walk);
		let_go(fd);
		if (fd >= 0 || (fd == -ENOENT && walk->place.mapping.leads_to_map))
			return -EEXIST;
	}
	fd = walk_require(walk, RIGHT_CHANGE, creates) ?: walk_open_parent(walk, name);
	error = point_at(call, i, fd, name);
	if (error)
		let_go(fd);
	return error ?: fd;
}

static long act_on_entry(struct walk *walk, void *data)
{
	const struct job *job = data;
	struct call call = *job->call;
	bool creates = job->row->action == MAKE;
	long fd = point_at_entry(&call, job->path_arg[0], walk, creates), result;

	if (fd < 0)
		return fd;
	result = !creates && walk->place.mapping.is_start && walk->place.mapping.moved ?
			 -EBUSY :
			 caller_act(&call);
	fd_release((int)fd);
	return result;
}

/* A file must not gain a right by another name. Any name may be a socket's by now. */
static bool gains(const struct walk *from, const struct walk *to)
{
	return to->place.rights & ~from->place.rights & (RIGHT_READ | RIGHT_WRITE | RIGHT_CONNECT);
}

static long act_link(struct walk *walks, void *data)
{
	const struct job *job = data;
	struct call call = { .domain = job->call->domain,
			     .nr = NR_linkat,
			     .arg = { [4] = AT_SYMLINK_FOLLOW } };
	long from = open_visible(walks, RIGHT_CHANGE);
	long to = point_at(&call, 1, from, NULL) ?: point_at_entry(&call, 3, walks + 1, true);
	long result = to;

	if (to >= 0)
		result = gains(walks, walks + 1) ? -EXDEV : caller_act(&call);
	let_go(from);
	let_go(to);
	return result;
}

/* A new name beside @to that has the same rules, in a copy. NULL if there is none. */
static char *name_beside(const struct walk *to)
{
	char *name = call_alloc(TEMPORARY_SIZE), *slash;
	struct place beside;
	u64 random = 0;

	slash = strrchr(path_copy(beside.shown, to->place.shown), '/');
	if (!name || !slash || slash + TEMPORARY_SIZE >= beside.shown + PATH_MAX)
		return NULL;
	sys(getrandom, &random, sizeof(random), 0);
	format(name, TEMPORARY_SIZE, "%lx", random);
	path_copy(slash + 1, name);
	if (place_judge(to->query, &beside) || beside.rights != to->place.rights ||
	    !place_alike(to->query, &beside, &to->place))
		return NULL;
	return name;
}

static long remove_name(const struct call *call, int i)
{
	return caller_act(&(struct call){ .domain = call->domain,
					  .nr = NR_unlinkat,
					  .arg = { call->arg[i - 1], call->arg[i] },
					  .copied = BIT(1) });
}

/* Moves anything but a directory. No directory can slip in, as none can get a second name. */
static long move_file(const struct call *call, const struct walk *to)
{
	struct call link = *call, replace = *call;
	long error;

	link.nr = NR_linkat;
	link.arg[4] = 0;
	error = call->arg[4] & ~RENAME_MAY_NOT_REPLACE ? -EXDEV : caller_act(&link);
	if (error == -EEXIST && call->arg[4])
		return error;
	if (error == -EEXIST) {
		replace.arg[0] = call->arg[2];
		replace.arg[1] = link.arg[3] = (unsigned long)name_beside(to);
		if (!link.arg[3] || caller_act(&link))
			return -EXDEV;
		error = caller_act(&replace);
		remove_name(&replace, 1);
	}
	return error ? -EXDEV : remove_name(call, 1);
}

/* EXDEV makes programs copy instead, and each file is then judged by itself. */
static long rename_checked(struct call *call, const struct walk *walks)
{
	const struct walk *from = walks, *to = walks + 1;

	for (const struct walk *walk = from; walk <= to; walk++)
		if (walk->dots || (walk->place.mapping.is_start && walk->place.mapping.moved))
			return -EBUSY;
	if (gains(from, to) || ((call->arg[4] & ~RENAME_MAY_NOT_REPLACE) && gains(to, from)))
		return -EXDEV;
	if (place_alike(from->query, &from->place, &to->place))
		return caller_act(call);
	return move_file(call, to);
}

static long act_rename(struct walk *walks, void *data)
{
	const struct call *original = ((const struct job *)data)->call;
	struct call call = { .domain = original->domain,
			     .nr = NR_renameat2,
			     .arg = { [4] = original->nr == NR_renameat2 ? (u32)original->arg[4] :
									   0 } };
	long from = point_at_entry(&call, 1, walks, false);
	long to = from < 0 ? from : point_at_entry(&call, 3, walks + 1, true);
	long result = to < 0 ? to : rename_checked(&call, walks);

	let_go(from);
	let_go(to);
	return result;
}

static long act_name_directory(struct walk *walk, void *data)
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

static long take_open_how(struct job *job)
{
	const struct call *call = job->call;
	const unsigned long *arg = call->arg + job->path_arg[0] + 1;
	struct open_how *how = &job->how;

	if (call->nr != NR_openat2) {
		how->flags = call->nr == NR_creat ? O_CREAT | O_WRONLY | O_TRUNC : *arg++;
		how->flags &= how->flags & O_PATH ? PATH_FLAGS : OPEN_FLAGS;
		how->mode = how->flags & (O_CREAT | TMPFILE_FLAG) ? *arg & 07777 : 0;
		how->resolve = 0;
		return 0;
	}
	if (arg[1] < sizeof(*how) || !arg[0])
		return arg[1] < sizeof(*how) ? -EINVAL : -EFAULT;
	for (size_t i = sizeof(*how); i < arg[1]; i++)
		if (((const char *)arg[0])[i])
			return -E2BIG;
	memcpy(how, (const void *)arg[0], sizeof(*how));
	return how->resolve & ~RESOLVE_FLAGS ? -EINVAL : 0;
}

static bool follows(const struct job *job)
{
	u64 flags = job->how.flags;

	switch (job->row->action) {
	case OPEN:
		return !(flags & O_NOFOLLOW) && (~flags & (O_CREAT | O_EXCL));
	case LINK:
		return job->flags & AT_SYMLINK_FOLLOW;
	case READ_LINK:
	case MAKE ... RENAME:
		return false;
	default:
		if (job->call->nr == NR_inotify_add_watch)
			return !(job->call->arg[2] & IN_DONT_FOLLOW);
		return !job->row->following && !(job->flags & AT_SYMLINK_NOFOLLOW);
	}
}

/* An empty path, or none, can stand for the descriptor itself. */
static long name_descriptor(struct job *job)
{
	struct walk *walk = job->walks;
	long nr = job->call->nr;

	if (walk->path ? *walk->path : walk->directory == AT_FDCWD && job->row->action != STAT)
		return walk->path ? 0 : -EFAULT;
	if (!(job->flags & AT_EMPTY_PATH) && nr != NR_readlinkat &&
	    (walk->path || (nr != NR_utimensat && nr != NR_futimesat)))
		return walk->path ? -ENOENT : -EFAULT;
	walk->path = walk->directory == AT_FDCWD ? "." : NULL;
	return 0;
}

static long take_apart(struct job *job, const struct query *query)
{
	const struct call *call = query->call;
	const struct arg_desc *arg = syscall_table[call->nr].arg;
	const struct file_call *row = &file_calls[call->nr];
	long error;

	job->call = call;
	job->row = row;
	job->flags = row->flags_arg ? call->arg[row->flags_arg] : 0;
	job->count = job->rights = 0;
	job->how = (struct open_how){ 0 };
	for (int i = 0; i < 6 && job->count < 2; i++) {
		struct walk *walk = &job->walks[job->count];

		if (arg[i].kind != ARG_PATH)
			continue;
		walk_init(walk, query,
			  arg[i].ref == ARG_NO_REF ? AT_FDCWD : (int)call->arg[arg[i].ref],
			  (const char *)call->arg[i]);
		walk->is_entry = job->count || row->action >= MAKE;
		walk->follow = false;
		walk->judged = call->judged[job->count];
		job->path_arg[job->count++] = i;
	}
	if (!job->count) {
		walk_init(job->walks, query,
			  row->action == ON_DESCRIPTOR ? (int)call->arg[0] : AT_FDCWD,
			  row->action == ON_DESCRIPTOR ? NULL : ".");
		job->count = 1;
		job->path_arg[0] = -1;
		return job->walks->path || job->walks->directory >= 0 ? 0 : -EBADF;
	}
	if (job->count == 2 && !job->walks[1].path)
		return -EFAULT;
	error = row->action == OPEN ? take_open_how(job) : 0;
	job->walks->follow = follows(job);
	job->walks->resolve = job->how.resolve;
	return error ?: name_descriptor(job);
}

static long run_job(struct job *job)
{
	long (*act)(struct walk * walks, void *data);

	switch (job->row->action) {
	case OPEN:
		act = act_open;
		break;
	case STAT:
		/* This is how libc makes fstat(). */
		if (!job->walks->path && !job->walks->judged)
			return caller_continue(job->walks->query->call);
		act = act_stat;
		break;
	case ACCESS:
		act = act_access;
		break;
	case READ_LINK:
		act = act_read_link;
		break;
	case ENTER:
		act = act_enter;
		break;
	case ON_FILE:
		act = act_on_file;
		break;
	case ON_DESCRIPTOR:
		act = act_on_descriptor;
		break;
	case LINK:
		if (job->flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
			return -EINVAL;
		act = act_link;
		break;
	case RENAME:
		act = act_rename;
		break;
	case NAME_DIRECTORY:
		act = act_name_directory;
		break;
	default:
		act = act_on_entry;
	}
	return walk_run(job->walks, job->count, act, job);
}

long files_run(const struct query *query)
{
	struct call *call = query->call;
	u8 action = file_calls[call->nr].action;
	struct args_snapshot snapshot;
	struct job job;
	long result;

	/* Exec comes back for each file that it opens. */
	if (action == NOT_WATCHED || action == EXECUTE ||
	    (call->nr == NR_ioctl && (u32)call->arg[1] != SET_FILE_FLAGS))
		return caller_continue(call);
	if (action == REFUSED)
		return deny(call, ENOSYS, "it would name files outside the jail");
	result = args_capture(call, &snapshot);
	if (result)
		return result;
	return args_finish(call, &snapshot, take_apart(&job, query) ?: run_job(&job));
}

long files_open_program(const struct query *query, u8 rights)
{
	struct job job;
	long error = take_apart(&job, query);

	job.rights = rights;
	return error ?: run_job(&job);
}

static long act_copy_name(struct walk *walk, void *shown)
{
	if (!walk->careful)
		return -ELOOP;
	path_copy(shown, walk->place.shown);
	return 0;
}

/* The text of a new link counts from the link's directory. */
static long resolve_target(struct job *job, const char *target, char *shown)
{
	struct walk *walk = job->walks;
	long error = target ? walk_run(walk, 1, act_copy_name, shown) : -EFAULT;
	char path[2 * PATH_MAX], *slash;

	if (error)
		return error;
	slash = strrchr(path_copy(path, shown), '/');
	path_copy(*target == '/' || !slash ? path : slash + 1, target);
	walk_init(walk, walk->query, AT_FDCWD, path);
	return walk_run(walk, 1, act_copy_name, shown);
}

long files_resolve(const struct query *query, int i, char *shown)
{
	const struct call *call = query->call;
	struct job job;
	long error = file_calls[call->nr].action ? take_apart(&job, query) : -EINVAL;

	if (error)
		return error;
	if (!i && (call->nr == NR_symlink || call->nr == NR_symlinkat))
		return resolve_target(&job, (const char *)call->arg[0], shown);
	for (int n = 0; n < job.count; n++)
		if (job.path_arg[n] == i)
			return walk_run(&job.walks[n], 1, act_copy_name, shown);
	return -EINVAL;
}
