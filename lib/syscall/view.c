/* New calls in the form of the old ones, so that a filter on open() also binds openat(). */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>

#include "syscall/args.h"

#define CREAT_FLAGS (O_CREAT | O_WRONLY | O_TRUNC)

/* The first row that matches counts. */
static const struct form {
	u16 nr, old;
	char sources[7]; /* for each old argument, a digit: its index in the new call; or '-' */
	u8 flags_arg;
	u32 flag; /* if not zero, the row needs this bit in argument @flags_arg */
} forms[] = {
	{ NR_openat, NR_open, "123", 0, 0 },
	{ NR_openat2, NR_open, "1--", 0, 0 },
	{ NR_creat, NR_open, "0-1", 0, 0 },
	{ NR_newfstatat, NR_fstat, "02", 3, AT_EMPTY_PATH },
	{ NR_newfstatat, NR_lstat, "12", 3, AT_SYMLINK_NOFOLLOW },
	{ NR_newfstatat, NR_stat, "12", 0, 0 },
	{ NR_statx, NR_fstat, "0-", 2, AT_EMPTY_PATH },
	{ NR_statx, NR_lstat, "1-", 2, AT_SYMLINK_NOFOLLOW },
	{ NR_statx, NR_stat, "1-", 0, 0 },
	{ NR_faccessat, NR_access, "12", 0, 0 },
	{ NR_faccessat2, NR_access, "12", 0, 0 },
	{ NR_mkdirat, NR_mkdir, "12", 0, 0 },
	{ NR_mknodat, NR_mknod, "123", 0, 0 },
	{ NR_fchownat, NR_fchown, "023", 4, AT_EMPTY_PATH },
	{ NR_fchownat, NR_lchown, "123", 4, AT_SYMLINK_NOFOLLOW },
	{ NR_fchownat, NR_chown, "123", 0, 0 },
	{ NR_fchmodat, NR_chmod, "12", 0, 0 },
	{ NR_fchmodat2, NR_fchmod, "02", 3, AT_EMPTY_PATH },
	{ NR_fchmodat2, NR_chmod, "12", 0, 0 },
	{ NR_unlinkat, NR_rmdir, "1", 2, AT_REMOVEDIR },
	{ NR_unlinkat, NR_unlink, "1", 0, 0 },
	{ NR_renameat, NR_rename, "13", 0, 0 },
	{ NR_renameat2, NR_rename, "13", 0, 0 },
	{ NR_linkat, NR_link, "13", 0, 0 },
	{ NR_symlinkat, NR_symlink, "02", 0, 0 },
	{ NR_readlinkat, NR_readlink, "123", 0, 0 },
	{ NR_utime, NR_utimes, "0-", 0, 0 },
	{ NR_futimesat, NR_utimes, "12", 0, 0 },
	{ NR_utimensat, NR_utimes, "1-", 0, 0 },
	{ NR_execveat, NR_execve, "123", 0, 0 },
	{ NR_getdents64, NR_getdents, "0-2", 0, 0 },
	{ NR_pipe2, NR_pipe, "0", 0, 0 },
	{ NR_dup3, NR_dup2, "01", 0, 0 },
	{ NR_accept4, NR_accept, "012", 0, 0 },
	{ NR_eventfd2, NR_eventfd, "0", 0, 0 },
	{ NR_signalfd4, NR_signalfd, "012", 0, 0 },
	{ NR_inotify_init1, NR_inotify_init, "", 0, 0 },
	{ NR_epoll_create1, NR_epoll_create, "-", 0, 0 },
	{ NR_epoll_pwait, NR_epoll_wait, "0123", 0, 0 },
	{ NR_epoll_pwait2, NR_epoll_wait, "012-", 0, 0 },
	{ NR_ppoll, NR_poll, "01-", 0, 0 },
	{ NR_pselect6, NR_select, "0123-", 0, 0 },
	{ NR_clock_nanosleep, NR_nanosleep, "23", 0, 0 },
	{ NR_semtimedop, NR_semop, "012", 0, 0 },
	{ NR_mlock2, NR_mlock, "01", 0, 0 },
	{ NR_prlimit64, NR_setrlimit, "12", 0, 0 },
	{ NR_prlimit64, NR_getrlimit, "13", 0, 0 },
	{ NR_clone, NR_vfork, "", 0, CLONE_VFORK },
	{ NR_clone, NR_fork, "", 0, 0 },
};

bool view_is_old(long nr)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (forms[i].old == nr)
			return true;
	return false;
}

bool view_covers(long old, long nr)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (forms[i].nr == nr && forms[i].old == old)
			return true;
	return old == nr;
}

bool view_pair(size_t i, long *nr, long *old)
{
	if (i >= ARRAY_SIZE(forms))
		return false;
	*nr = forms[i].nr;
	*old = forms[i].old;
	return true;
}

static bool form_matches(const struct form *form, const struct call *call)
{
	const char *path = (const char *)call->arg[1];

	if (form->nr != call->nr || (form->flag && !(call->arg[form->flags_arg] & form->flag)))
		return false;
	if (form->flag == AT_EMPTY_PATH)
		return !path || ((call->copied & BIT(1)) && !*path);
	if (form->old == NR_setrlimit)
		return call->arg[2];
	return form->nr != NR_clone || !(call->arg[0] & CLONE_THREAD);
}

static struct open_how *how_of(const struct call *call)
{
	if (call->nr != NR_openat2 || !(call->copied & BIT(2)) ||
	    call->arg[3] < sizeof(struct open_how))
		return NULL;
	return (struct open_how *)call->arg[2];
}

static void find_directories(const struct call *call, int directory[2])
{
	const struct syscall_desc *desc = syscall_find(call->nr);
	const struct arg_desc *arg = desc->arg;
	int paths = 0;

	directory[0] = directory[1] = AT_FDCWD;
	for (int i = 0; i < desc->count && paths < 2; i++)
		if (arg[i].kind == ARG_PATH)
			directory[paths++] =
				arg[i].ref == ARG_NO_REF ? AT_FDCWD : (int)call->arg[arg[i].ref];
}

static void arrange(const struct call *call, const struct form *form, struct call_view *view)
{
	const char *sources = form->sources;

	view->nr = form->old;
	for (int i = 0; i < 6; i++) {
		int source = sources[i] >= '0' ? sources[i] - '0' : -1;

		view->source[i] = (signed char)source;
		view->arg[i] =
			source < 0 ? 0 : syscall_value(syscall_find(call->nr), call->arg, source);
	}
	find_directories(call, view->directory);
}

void view_plain(const struct call *call, struct call_view *view)
{
	const struct syscall_desc *desc = syscall_find(call->nr);

	*view = (struct call_view){ .nr = call->nr, .source = { 0, 1, 2, 3, 4, 5 } };
	for (int i = 0; i < desc->count; i++)
		view->arg[i] = syscall_value(desc, call->arg, i);
	find_directories(call, view->directory);
}

bool view_make(const struct call *call, struct call_view *view)
{
	const struct form *form = forms, *end = forms + ARRAY_SIZE(forms);
	const struct open_how *how = how_of(call);

	while (form < end && !form_matches(form, call))
		form++;
	if (form < end)
		arrange(call, form, view);
	else
		view_plain(call, view);
	if (call->nr == NR_creat)
		view->arg[1] = CREAT_FLAGS;
	if (how) {
		view->arg[1] = how->flags;
		view->arg[2] = how->mode;
	}
	return form < end;
}

long view_apply(struct call *call, const struct call_view *view)
{
	struct open_how *how = how_of(call);
	struct call_view was;

	view_make(call, &was);
	if (how) {
		how->flags = was.arg[1] = view->arg[1];
		was.arg[2] = view->arg[2];
		how->mode = how->flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY)) ? view->arg[2] : 0;
	}
	/* creat() has no flags to change, so it becomes open(). */
	if (call->nr == NR_creat && view->arg[1] != CREAT_FLAGS) {
		call->nr = NR_open;
		view_make(call, &was);
	}
	for (int i = 0; i < 6; i++) {
		if (was.source[i] >= 0)
			call->arg[was.source[i]] = view->arg[i];
		else if (view->arg[i] != was.arg[i])
			return -EINVAL;
	}
	return 0;
}
