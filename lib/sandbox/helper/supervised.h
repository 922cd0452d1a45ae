/* The syscalls that a supervisor decides for a helper. None maps memory or starts anything. */
#ifndef JENNY_HELPER_SUPERVISED_H
#define JENNY_HELPER_SUPERVISED_H

#include "domain/guest_calls.h"

/* clang-format off */
static const u16 supervised[] = {
	SYS_open, SYS_openat, SYS_openat2, SYS_creat, SYS_stat, SYS_lstat, SYS_newfstatat,
	SYS_statx, SYS_statfs, SYS_access, SYS_faccessat, SYS_faccessat2, SYS_readlink,
	SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_mkdir, SYS_mkdirat, SYS_rmdir, SYS_unlink,
	SYS_unlinkat, SYS_rename, SYS_renameat, SYS_renameat2, SYS_link, SYS_linkat, SYS_symlink,
	SYS_symlinkat, SYS_chmod, SYS_fchmodat, SYS_chown, SYS_lchown, SYS_fchownat, SYS_truncate,
	SYS_utimensat, SYS_getxattr, SYS_lgetxattr, SYS_umask, SYS_pipe, SYS_pipe2, SYS_eventfd2,
	SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_create1, SYS_socket,
	SYS_socketpair, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getppid,
	SYS_getrusage, SYS_uname, SYS_sysinfo, SYS_sched_getaffinity,
};

/* The first argument of these is a descriptor. */
static const u16 supervised_on_descriptors[] = {
	SYS_fstatfs, SYS_getdents64, SYS_fchdir, SYS_fchmod, SYS_fchown, SYS_ftruncate,
	SYS_fallocate, SYS_fgetxattr, SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fcntl, SYS_ioctl,
	SYS_dup, SYS_dup2, SYS_dup3, SYS_preadv, SYS_pwritev, SYS_sendfile, SYS_copy_file_range,
	SYS_fadvise64, SYS_epoll_ctl, SYS_epoll_wait, SYS_epoll_pwait, SYS_connect, SYS_bind,
	SYS_listen, SYS_accept, SYS_accept4, SYS_shutdown, SYS_getsockname, SYS_getpeername,
	SYS_getsockopt, SYS_setsockopt, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom,
	SYS_recvmsg, SYS_recvmmsg,
};
/* clang-format on */

#endif
