/* The syscalls that every library may make, under either back end. */
#ifndef JENNY_GUEST_CALLS_H
#define JENNY_GUEST_CALLS_H

#include <sys/syscall.h>

/* They act on the library's own memory, threads and descriptors, or only tell the time. */
static const short harmless[] = {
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
static const short on_descriptors[] = {
	SYS_read,     SYS_readv, SYS_pread64, SYS_write, SYS_writev,
	SYS_pwrite64, SYS_lseek, SYS_fstat,   SYS_close,
};

#endif
