/* Takes apart the calls on paths, and those that change a file through its descriptor. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "filters/base/open.h"
#include "filters/policy/caller.h"
#include "filters/policy/files.h"
#include "syscall/args.h"

#define SET_FILE_FLAGS _IOW('f', 2, long)

static const struct file_call file_calls[SYSCALL_COUNT] = {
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

void files_watch(struct jail *jail)
{
	const struct policy_node *denied = &jail->nodes[ROOT_DENIED];

	if (!(jail->policy->flags & POLICY_PATHS) && !jail->policy->maps.count &&
	    !denied->children && !denied->any && !denied->glob_keys && !denied->flags)
		return;
	for (long nr = 0; nr < SYSCALL_COUNT; nr++)
		if (file_calls[nr].action)
			jail->watches[nr] |= WATCH_FILES;
}

bool files_guard_links(long nr)
{
	u8 action = file_calls[nr].action;

	return (action == STAT || action == ACCESS || action == ON_FILE) && nr != NR_truncate;
}

static long take_open_how(struct job *job)
{
	const struct call *call = job->call;
	const unsigned long *arg = call->arg + job->path_arg[0] + 1;
	struct open_how *how = &job->how;

	if (call->nr != NR_openat2) {
		*how = call->nr == NR_creat ? open_how_of(O_CREAT | O_WRONLY | O_TRUNC, arg[0]) :
					      open_how_of(arg[0], arg[1]);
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
	for (int i = 0, paths = 1 + (row->action == LINK || row->action == RENAME);
	     i < 6 && job->count < paths; i++) {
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

/* This is how libc makes fstat(). The buffer must not lie among the copies. */
static long stat_descriptor(struct call *call)
{
	struct args_snapshot snapshot;

	return args_capture_some(call, &snapshot, 0) ?:
		       args_finish(call, &snapshot, caller_continue(call));
}

static long run_job(struct job *job)
{
	long (*act)(struct walk * walks, void *data);

	switch (job->row->action) {
	case OPEN:
		act = act_open;
		break;
	case STAT:
		if (!job->walks->path && !job->walks->judged)
			return stat_descriptor(job->walks->query->call);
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

/* The commonest calls have no other input in memory, and a whole capture would double their work.
 */
static long run_on_path(const struct query *query, struct job *job)
{
	struct call *call = query->call;
	int i = syscall_table[call->nr].arg[0].kind != ARG_PATH;
	unsigned long given = call->arg[i];
	u8 copied = call->copied;
	long result = 0;

	if (given && !(copied & BIT(i))) {
		char *path = call_alloc(PATH_MAX);

		result = path ? caller_read_string(call, path, given, PATH_MAX) : -ENOMEM;
		call->arg[i] = (unsigned long)path;
		call->copied |= BIT(i);
	}
	if (result >= 0)
		result = take_apart(job, query) ?: run_job(job);
	call->arg[i] = given;
	call->copied = copied;
	return result;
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
	if (action == STAT || (action == OPEN && call->nr != NR_openat2))
		return run_on_path(query, &job);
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
