/* Calls that turn a path into a file. Nothing forbidden may become usable on the way. */
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "filters/base/inspect.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/thread.h"
#include "syscall/args.h"

#define OPEN_FLAGS 037777703
#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define CREATE_FLAGS (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
#define RESOLVE_FLAGS 0x3f
#define OPENAT2_REGULAR BIT(32) /* anything else fails with EFTYPE, and is not opened */
#define EFTYPE 134
#define LINKS_MAX 40
#define RACES_MAX 100 /* how often a dup2() may take the monitor's number from under it */

/* Lives in call_alloc() memory, where the kernel reads it. */
struct request {
	struct open_how attempt;
	struct open_how how;
	const struct call *call;
	int directory;
	char link[FD_PATH_SIZE];
	char path[PATH_MAX];
};

static long attempt(struct request *request, const char *path, struct open_how how)
{
	struct call call = {
		.domain = request->call->domain,
		.nr = NR_openat2,
		.arg = { request->directory, (unsigned long)path, (unsigned long)&request->attempt,
			 sizeof(how) },
		.copied = BIT(1) | BIT(2),
	};

	request->attempt = how;
	return caller_syscall(&call);
}

/* Opens the file behind pinned descriptor @fd. */
static long reopen(struct request *request, int fd, struct open_how how)
{
	fd_path(request->link, fd);
	how.flags &= ~O_NOFOLLOW;
	how.resolve = 0;
	return attempt(request, request->link, how);
}

/* Magic links lead to every domain's descriptors. */
static struct open_how confined(const struct request *request, u64 flags, u64 mode)
{
	bool owns_all = domain_owns_all(request->call->domain);

	return (struct open_how){ flags, mode,
				  request->how.resolve | (owns_all ? 0 : RESOLVE_NO_MAGICLINKS) };
}

/* If the path ends in a symbolic link, replaces that with its target. */
static long follow_link(struct request *request)
{
	struct open_how how = confined(request, O_PATH | O_NOFOLLOW | O_CLOEXEC, 0);
	long fd = fd_hold(attempt(request, request->path, how));
	char target[PATH_MAX], *slash = strrchr(request->path, '/');
	size_t kept;
	long length;

	if (fd < 0)
		return fd;
	length = sys(readlinkat, fd, "", target, sizeof(target));
	fd_release((int)fd);
	if (length <= 0)
		return -ENOENT;
	kept = slash && target[0] != '/' ? slash + 1 - request->path : 0;
	if (kept + length >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(request->path + kept, target, length);
	request->path[kept + length] = '\0';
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
static long open_harmless(struct request *request, u64 flags, u64 mode)
{
	struct open_how how = confined(request, flags, mode);

	for (int links = 0; links < LINKS_MAX; links++) {
		long result = attempt(request, request->path, how);
		int fd;

		if (result != -ELOOP || how.resolve == request->how.resolve ||
		    request->how.resolve || (flags & O_NOFOLLOW))
			return result;
		fd = descriptor_named(request->path);
		if (fd >= 0) {
			if (fd_pin(request->call->domain, fd))
				return deny(request->call, EACCES,
					    "the descriptor is not this domain's");
			result = reopen(request, fd, how);
			fd_unpin(fd);
			return result;
		}
		result = follow_link(request);
		if (result)
			return result == -ERESTART_CALL ? result : -ELOOP;
	}
	return -ELOOP;
}

/* Returns a held O_PATH descriptor, and leaves the lowest number free for the real one. */
static long resolve(struct request *request, u64 flags)
{
	long high = -EBUSY;

	for (int tries = 0; tries < RACES_MAX && high == -EBUSY; tries++) {
		long low = fd_hold(open_harmless(request, O_PATH | O_CLOEXEC | flags, 0));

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

static long open_resolved(struct request *request, int fd)
{
	const char *why = inspect_file(request->call->domain, fd, request->how.flags);
	struct stat file;

	if (why)
		return deny(request->call, EACCES, why);
	if ((request->how.flags & O_CREAT) && !sys(fstat, fd, &file) && is_planted(fd, &file))
		return -EACCES;
	/* If O_NOFOLLOW left a symbolic link, the kernel answers ELOOP. */
	return reopen(request, fd, request->how);
}

static long open_inspected(struct request *request)
{
	const struct open_how *how = &request->how;

	for (int links = 0; links < LINKS_MAX; links++) {
		long result, fd = resolve(request, how->flags & O_NOFOLLOW);

		if (fd >= 0) {
			result = open_resolved(request, (int)fd);
			fd_release((int)fd);
			return result;
		}
		if (fd != -ENOENT || !(how->flags & O_CREAT))
			return fd;
		result = open_harmless(request, how->flags | O_EXCL, how->mode);
		if (result != -EEXIST)
			return result;
		/* A dangling link, or somebody has just created the file. */
		result = how->resolve & RESOLVE_NO_SYMLINKS ? 0 : follow_link(request);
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
static long open_on_mount(struct request *request, u64 flags)
{
	struct open_how how = request->how;
	int base = request->directory;
	long result = -EXDEV;

	how.flags |= flags;
	how.resolve |= RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS;
	if (request->path[0] == '/' && !(how.resolve & RESOLVE_IN_ROOT))
		return root_is_ordinary() ? attempt(request, request->path, how) : -EXDEV;
	if (fd_pin(request->call->domain, base))
		return -EXDEV;
	if (directory_is_ordinary(base))
		result = attempt(request, request->path, how);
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
static long open_plain_file(struct request *request)
{
	long fd = swap_is_in_reach() ? -EXDEV : open_on_mount(request, OPENAT2_REGULAR);

	if (fd == -EFTYPE && !(request->how.flags & (O_ACCMODE | O_CREAT | O_TRUNC)))
		fd = open_on_mount(request, O_DIRECTORY);
	else if (fd != -EFTYPE)
		return fd;
	return fd < 0 ? -EXDEV : fd;
}

static long open_then_inspect(struct request *request)
{
	/* Root can open any device node on a disk, and some act as soon as they are opened. */
	long fd = config.privileged ? -EXDEV : open_on_mount(request, 0);
	const char *why = fd < 0 ? NULL : inspect_ordinary((int)fd);

	if (!why)
		return fd;
	fd_close(NULL, (int)fd);
	return deny(request->call, EACCES, why);
}

static long open_request(struct request *request)
{
	long fd;

	if (is_harmless(request->how.flags))
		return open_harmless(request, request->how.flags, request->how.mode);
	fd = opens_only_regular_files() ? open_plain_file(request) : open_then_inspect(request);
	return fd == -EXDEV ? open_inspected(request) : fd;
}

static long request_make(struct request **made, const struct call *call, int path_arg)
{
	struct request *request = call_alloc(sizeof(*request));
	long length;

	*made = request;
	if (!request)
		return -ENOMEM;
	request->call = call;
	request->directory = path_arg ? (int)call->arg[path_arg - 1] : AT_FDCWD;
	request->how = (struct open_how){ 0 };
	length = args_read_path(call, path_arg, request->path);
	return min(length, 0);
}

static long open_path(const struct call *call, int path_arg, struct open_how how)
{
	struct request *request;
	long error = request_make(&request, call, path_arg);

	if (error)
		return error;
	request->how = how;
	return fd_adopt(call->domain, open_request(request));
}

/* openat2() refuses the flags and modes that open() ignores. */
static long open_old(struct call *call, int path_arg, u64 flags, u64 mode)
{
	flags &= flags & O_PATH ? PATH_FLAGS : OPEN_FLAGS;
	if (is_harmless(flags) && domain_owns_all(call->domain)) {
		/* A newer kernel may know more flags. */
		call->arg[path_arg + 1] = flags;
		return fd_adopt(call->domain, caller_syscall(call));
	}
	return open_path(call, path_arg,
			 (struct open_how){ flags, flags & CREATE_FLAGS ? mode & 07777 : 0, 0 });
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

/* Makes the call on the file that a path leads to, unless that is by another's descriptor. */
static long call_on_file(struct call *call, int path_arg)
{
	struct request *request;
	long fd, result = request_make(&request, call, path_arg);

	if (result)
		return result;
	fd = resolve(request, 0);
	if (fd < 0)
		return fd;
	fd_path(request->link, (int)fd);
	call->arg[path_arg] = (unsigned long)request->link;
	call->copied |= BIT(path_arg);
	result = caller_syscall(call);
	fd_release((int)fd);
	return result;
}

long rule_truncate(struct call *call)
{
	return call_on_file(call, 0);
}

long rule_linkat(struct call *call)
{
	struct args_snapshot snapshot;
	long result;

	if (!(call->arg[4] & AT_SYMLINK_FOLLOW))
		return caller_syscall(call);
	result = args_capture_some(call, &snapshot, BIT(1) | BIT(3));
	if (result)
		return result;
	if (call->arg[1] && *(const char *)call->arg[1])
		result = call_on_file(call, 1);
	else
		result = caller_syscall(call);
	return args_finish(call, &snapshot, result);
}

/* While an open relies on the working directory, that may only move to an ordinary mount. */
static long enter_if_ordinary(const struct call *call)
{
	struct request *request;
	long fd = (int)call->arg[0], result;

	if (call->nr == NR_fchdir) {
		result = fd < 0 ? -EBADF : fd_pin(call->domain, (int)fd);
	} else {
		result = request_make(&request, call, 0);
		fd = result ?: resolve(request, O_DIRECTORY);
		result = min(fd, 0);
	}
	if (result)
		return result;
	result = mount_is_ordinary((int)fd) ? sys(fchdir, fd) : -EBUSY;
	if (call->nr == NR_fchdir)
		fd_unpin((int)fd);
	else
		fd_release((int)fd);
	return result;
}

long rule_chdir(struct call *call)
{
	size_t args_used = current()->args_used;
	long result;

	while (fd_lock(call->domain, AT_FDCWD)) {
		result = fd_guards_unowned() ? -EBUSY : enter_if_ordinary(call);
		current()->args_used = args_used;
		if (result != -EBUSY)
			return result;
		if (READ_ONCE(current()->pending))
			return -ERESTART_CALL;
		fd_pause();
	}
	result = caller_syscall(call);
	fd_unlock(call->domain, AT_FDCWD, true);
	return result;
}

long rule_fchdir(struct call *call)
{
	return rule_chdir(call);
}

static long make_node(struct call *call, unsigned long mode)
{
	if (S_ISCHR(mode) || S_ISBLK(mode))
		return deny(call, EPERM, "no domain may create a device node");
	return caller_syscall(call);
}

long rule_mknod(struct call *call)
{
	return make_node(call, call->arg[1]);
}

long rule_mknodat(struct call *call)
{
	return make_node(call, call->arg[2]);
}
