/* The calls on paths, other than opens, that could reach past the monitor. */
#include <sys/stat.h>

#include "filters/base/open.h"
#include "monitor/fd.h"
#include "monitor/thread.h"
#include "syscall/args.h"

/* Makes the call on the file that a path leads to, unless that is by another's descriptor. */
static long call_on_file(struct call *call, int path_arg)
{
	struct opening *opening;
	long fd, result = opening_make(&opening, call, path_arg);

	if (result)
		return result;
	fd = open_resolve(opening, 0);
	if (fd < 0)
		return fd;
	fd_path(opening->link, (int)fd);
	call->arg[path_arg] = (unsigned long)opening->link;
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
	struct opening *opening;
	long fd = (int)call->arg[0], result;

	if (call->nr == NR_fchdir) {
		result = fd < 0 ? -EBADF : fd_pin(call->domain, (int)fd);
	} else {
		result = opening_make(&opening, call, 0);
		fd = result ?: open_resolve(opening, O_DIRECTORY);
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
