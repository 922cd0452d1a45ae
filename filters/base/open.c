/* Calls that turn a path into a file. Nothing forbidden may become usable on the way. */
#include <sys/stat.h>

#include "filters/base/open.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/thread.h"
#include "syscall/args.h"

#define OPENAT2_REGULAR BIT(32) /* anything else fails with EFTYPE, and is not opened */
#define EFTYPE 134
#define LINKS_MAX 40
#define RACES_MAX 100 /* how often a dup2() may take the monitor's number from under it */

static long attempt(struct opening *opening, const char *path, struct open_how how)
{
	struct call call = {
		.domain = opening->call->domain,
		.nr = NR_openat2,
		.arg = { opening->directory, (unsigned long)path, (unsigned long)&opening->attempt,
			 sizeof(how) },
		.copied = BIT(1) | BIT(2),
	};

	opening->attempt = how;
	return caller_syscall(&call);
}

/* Opens the file behind pinned descriptor @fd. */
static long reopen(struct opening *opening, int fd, struct open_how how)
{
	fd_path(opening->link, fd);
	how.flags &= ~O_NOFOLLOW;
	how.resolve = 0;
	return attempt(opening, opening->link, how);
}

/* Magic links lead to every domain's descriptors. */
static struct open_how confined(const struct opening *opening, u64 flags, u64 mode)
{
	bool owns_all = domain_owns_all(opening->call->domain);

	return (struct open_how){ flags, mode,
				  opening->how.resolve | (owns_all ? 0 : RESOLVE_NO_MAGICLINKS) };
}

/* If the path ends in a symbolic link, replaces that with its target. */
static long follow_link(struct opening *opening)
{
	struct open_how how = confined(opening, O_PATH | O_NOFOLLOW | O_CLOEXEC, 0);
	long fd = fd_hold(attempt(opening, opening->path, how));
	char target[PATH_MAX], *slash = strrchr(opening->path, '/');
	size_t kept;
	long length;

	if (fd < 0)
		return fd;
	length = sys(readlinkat, fd, "", target, sizeof(target));
	fd_release((int)fd);
	if (length <= 0)
		return -ENOENT;
	kept = slash && target[0] != '/' ? slash + 1 - opening->path : 0;
	if (kept + length >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(opening->path + kept, target, length);
	opening->path[kept + length] = '\0';
	return 0;
}

/* The descriptor of this process that @path names, or -1. */
static int descriptor_named(const char *path)
{
	char own[FD_PATH_SIZE];
	const char *const directories[] = { "/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/",
					    own };

	format(own, sizeof(own), "/proc/%d/fd/", current()->process->pid);
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		const char *digits = path + strlen(directories[i]), *end = digits;
		unsigned long fd;

		if (!starts_with(path, directories[i]))
			continue;
		fd = parse_number(&end, 10);
		return end > digits && end - digits < 10 && !*end ? (int)fd : -1;
	}
	return -1;
}

/* Opens with flags that need no inspection. Links to descriptors work only for their owners. */
static long open_harmless(struct opening *opening, u64 flags, u64 mode)
{
	struct open_how how = confined(opening, flags, mode);

	for (int links = 0; links < LINKS_MAX; links++) {
		long result = attempt(opening, opening->path, how);
		int fd;

		if (result != -ELOOP || how.resolve == opening->how.resolve ||
		    opening->how.resolve || (flags & O_NOFOLLOW))
			return result;
		fd = descriptor_named(opening->path);
		if (fd >= 0) {
			if (fd_pin(opening->call->domain, fd))
				return deny(opening->call, EACCES,
					    "the descriptor is not this domain's");
			result = reopen(opening, fd, how);
			fd_unpin(fd);
			return result;
		}
		result = follow_link(opening);
		if (result)
			return result == -ERESTART_CALL ? result : -ELOOP;
	}
	return -ELOOP;
}

/* It leaves the lowest number free for the real descriptor. */
long open_resolve(struct opening *opening, u64 flags)
{
	long high = -EBUSY;

	for (int tries = 0; tries < RACES_MAX && high == -EBUSY; tries++) {
		long low = fd_hold(open_harmless(opening, O_PATH | O_CLOEXEC | flags, 0));

		high = low < 0 ? low : fd_hold(sys(fcntl, low, F_DUPFD_CLOEXEC, 0));
		if (low >= 0)
			fd_release((int)low);
	}
	return high;
}

/*
 * The kernel can keep O_CREAT from opening what somebody else planted in a directory such as
 * /tmp, but it does not see that directory in a reopen. So its rule is applied here.
 */
static bool is_planted(int fd, const struct stat *file)
{
	char path[PATH_MAX], link[FD_PATH_SIZE], level = '0', *slash;
	struct stat directory;
	long length, setting;

	if (file->st_uid == sys(setfsuid, -1) ||
	    !(S_ISREG(file->st_mode) || S_ISFIFO(file->st_mode)))
		return false;
	fd_path(link, fd);
	length = sys(readlink, link, path, sizeof(path) - 1);
	path[max(length, 0)] = '\0';
	slash = strrchr(path, '/');
	if (!slash)
		return false;
	slash[1] = '\0';
	if (sys(stat, path, &directory) || !(directory.st_mode & S_ISVTX) ||
	    directory.st_uid == file->st_uid)
		return false;
	setting = fd_hold(sys(open,
			      S_ISREG(file->st_mode) ? "/proc/sys/fs/protected_regular" :
						       "/proc/sys/fs/protected_fifos",
			      O_RDONLY | O_CLOEXEC));
	if (setting < 0) {
		level = '1';
	} else {
		sys(read, setting, &level, 1);
		fd_release((int)setting);
	}
	return (level >= '1' && (directory.st_mode & S_IWOTH)) ||
	       (level >= '2' && (directory.st_mode & S_IWGRP));
}

static long open_resolved(struct opening *opening, int fd)
{
	const char *why = inspect_file(opening->call->domain, fd, opening->how.flags);
	struct stat file;

	if (why)
		return deny(opening->call, EACCES, why);
	if ((opening->how.flags & O_CREAT) && !sys(fstat, fd, &file) && is_planted(fd, &file))
		return -EACCES;
	/* If O_NOFOLLOW left a symbolic link, the kernel answers ELOOP. */
	return reopen(opening, fd, opening->how);
}

static long open_inspected(struct opening *opening)
{
	const struct open_how *how = &opening->how;

	for (int links = 0; links < LINKS_MAX; links++) {
		long result, fd = open_resolve(opening, how->flags & O_NOFOLLOW);

		if (fd >= 0) {
			result = open_resolved(opening, (int)fd);
			fd_release((int)fd);
			return result;
		}
		if (fd != -ENOENT || !(how->flags & O_CREAT))
			return fd;
		result = open_harmless(opening, how->flags | O_EXCL, how->mode);
		if (result != -EEXIST)
			return result;
		/* A dangling link, or somebody has just created the file. */
		result = how->resolve & RESOLVE_NO_SYMLINKS ? 0 : follow_link(opening);
		if (result && result != -ENOENT && result != -EBUSY)
			return result;
	}
	return -ELOOP;
}

static bool directory_is_ordinary(int fd)
{
	if (fd_is_ordinary(fd))
		return true;
	if (!mount_is_ordinary(fd))
		return false;
	fd_set_ordinary(fd);
	return true;
}

/* Opens without leaving an ordinary mount, or returns -EXDEV. */
static long open_on_mount(struct opening *opening, u64 flags)
{
	struct open_how how = opening->how;
	int base = opening->directory;
	long result = -EXDEV;

	how.flags |= flags;
	how.resolve |= RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS;
	if (opening->path[0] == '/' && !(how.resolve & RESOLVE_IN_ROOT))
		return root_is_ordinary() ? attempt(opening, opening->path, how) : -EXDEV;
	if (fd_pin(opening->call->domain, base))
		return -EXDEV;
	if (directory_is_ordinary(base))
		result = attempt(opening, opening->path, how);
	fd_unpin(base);
	return result;
}

static bool is_harmless(u64 flags)
{
	return (flags & (O_PATH | O_DIRECTORY)) ||
	       (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
}

/* A kernel that knows the flag goes on to find the path empty. */
static bool opens_only_regular_files(void)
{
	static const struct open_how how = { .flags = OPENAT2_REGULAR };
	static long answer;

	if (!READ_ONCE(answer))
		WRITE_ONCE(answer, sys(openat2, AT_FDCWD, "", &how, sizeof(how)));
	return READ_ONCE(answer) == -ENOENT;
}

/* These two return -EXDEV for a file that must be inspected before it is opened. */
static long open_plain_file(struct opening *opening)
{
	long fd = swap_is_in_reach() ? -EXDEV : open_on_mount(opening, OPENAT2_REGULAR);

	if (fd == -EFTYPE && !(opening->how.flags & (O_ACCMODE | O_CREAT | O_TRUNC)))
		fd = open_on_mount(opening, O_DIRECTORY);
	else if (fd != -EFTYPE)
		return fd;
	return fd < 0 ? -EXDEV : fd;
}

static long open_then_inspect(struct opening *opening)
{
	/* Root can open any device node on a disk, and some act as soon as they are opened. */
	long fd = config.privileged ? -EXDEV : open_on_mount(opening, 0);
	const char *why = fd < 0 ? NULL : inspect_ordinary((int)fd);

	if (!why)
		return fd;
	fd_close(NULL, (int)fd);
	return deny(opening->call, EACCES, why);
}

static long open_any(struct opening *opening)
{
	long fd;

	if (is_harmless(opening->how.flags))
		return open_harmless(opening, opening->how.flags, opening->how.mode);
	fd = opens_only_regular_files() ? open_plain_file(opening) : open_then_inspect(opening);
	return fd == -EXDEV ? open_inspected(opening) : fd;
}

long opening_make(struct opening **made, const struct call *call, int path_arg)
{
	struct opening *opening = call_alloc(sizeof(*opening));
	long length;

	*made = opening;
	if (!opening)
		return -ENOMEM;
	opening->call = call;
	opening->directory = path_arg ? (int)call->arg[path_arg - 1] : AT_FDCWD;
	opening->how = (struct open_how){ 0 };
	length = args_read_path(call, path_arg, opening->path);
	return min(length, 0);
}

static long open_path(const struct call *call, int path_arg, struct open_how how)
{
	struct opening *opening;
	long error = opening_make(&opening, call, path_arg);

	if (error)
		return error;
	opening->how = how;
	return fd_adopt(call->domain, open_any(opening));
}

static long open_old(struct call *call, int path_arg, u64 flags, u64 mode)
{
	struct open_how how = open_how_of(flags, mode);

	if (!is_harmless(how.flags) || !domain_owns_all(call->domain))
		return open_path(call, path_arg, how);
	/* A newer kernel may know more flags. */
	call->arg[path_arg + 1] = how.flags;
	return fd_adopt(call->domain, caller_syscall(call));
}

long rule_open(struct call *call)
{
	return open_old(call, 0, call->arg[1], call->arg[2]);
}

long rule_openat(struct call *call)
{
	return open_old(call, 1, call->arg[2], call->arg[3]);
}

long rule_creat(struct call *call)
{
	return open_old(call, 0, O_CREAT | O_WRONLY | O_TRUNC, call->arg[1]);
}

long rule_openat2(struct call *call)
{
	size_t size = call->arg[3];
	struct open_how how;
	long error;

	if (size < sizeof(how) || size > PAGE_SIZE)
		return size > PAGE_SIZE ? -E2BIG : -EINVAL;
	error = args_stabilize(call, 2, size);
	if (error)
		return error;
	memcpy(&how, (const void *)call->arg[2], sizeof(how));
	for (size_t i = sizeof(how); i < size; i++)
		if (((const char *)call->arg[2])[i])
			return -E2BIG;
	if ((how.flags & ~OPEN_FLAGS) || (how.resolve & ~RESOLVE_FLAGS))
		return -EINVAL;
	return open_path(call, 1, how);
}
