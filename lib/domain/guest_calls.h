/* The syscalls that every library may make, under either back end. */
#ifndef JENNY_GUEST_CALLS_H
#define JENNY_GUEST_CALLS_H

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/base.h"

#define IS_AMONG(value, list) is_among(value, list, ARRAY_SIZE(list))

static inline bool is_among(unsigned long value, const u16 *list, size_t count)
{
	while (count && list[count - 1] != value)
		count--;
	return count;
}

/* They act on the library's own memory, threads and descriptors, or only tell the time. */
static const u16 harmless[] = {
	SYS_mmap,
	SYS_munmap,
	SYS_mremap,
	SYS_mprotect,
	SYS_madvise,
	SYS_brk,
	SYS_clone,
	SYS_exit,
	SYS_exit_group,
	SYS_futex,
	SYS_sched_yield,
	SYS_arch_prctl,
	SYS_set_tid_address,
	SYS_set_robust_list,
	SYS_rt_sigprocmask,
	SYS_tgkill,
	SYS_getpid,
	SYS_gettid,
	SYS_clock_gettime,
	SYS_clock_getres,
	SYS_gettimeofday,
	SYS_time,
	SYS_nanosleep,
	SYS_clock_nanosleep,
	SYS_getrandom,
	SYS_restart_syscall,
	SYS_clone3,
	SYS_rseq,
};

/* It has none but those that the loader or the host gives it. A filter or a policy sees these. */
static const u16 on_descriptors[] = {
	SYS_read,     SYS_readv, SYS_pread64, SYS_write, SYS_writev,
	SYS_pwrite64, SYS_lseek, SYS_fstat,   SYS_close,
};

/* The other commands name a lock's owner, and attach to that task in whichever process. */
static const u16 plain_futex_commands[] = {
	FUTEX_WAIT,    FUTEX_WAKE,	  FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET,
	FUTEX_REQUEUE, FUTEX_CMP_REQUEUE, FUTEX_WAKE_OP,
};

/* With these, or O_ASYNC, a descriptor signals the host. Leases and watches pick it unasked. */
static const u16 signalling_ioctls[] = { FIOASYNC, FIOSETOWN, SIOCSPGRP };
static const u16 signalling_fcntls[] = { F_SETOWN, F_SETOWN_EX, F_SETSIG, F_SETLEASE, F_NOTIFY };

/*
 * A negative clock names a process, a descriptor or a thread. Only for a thread, which this bit
 * marks, does the kernel insist on the caller's own process.
 */
#define CLOCK_OF_THREAD 0x4

static inline u32 clock_of_process(u32 pid)
{
	return ~pid << 3 | 2;
}

/* A mapping of it is anonymous memory by another name. */
static inline bool is_dev_zero(const struct stat *file)
{
	return S_ISCHR(file->st_mode) && file->st_rdev == (1 << 8 | 5);
}

#endif
