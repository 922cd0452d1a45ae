/*
 * The workers' seccomp filter. A library can run the stub's instructions too, so what those are
 * allowed must be as harmless as the rest.
 */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

#include "domain/guest_calls.h"
#include "sandbox/helper/stub.h"
#include "supervisor/protocol.h"

#define ALLOW SECCOMP_RET_ALLOW
#define TRAP SECCOMP_RET_TRAP
#define ANSWER(error) (SECCOMP_RET_ERRNO | (error))

#define FIELD(name) offsetof(struct seccomp_data, name)
#define UPPER(name) (FIELD(name) + sizeof(u32))

HIDDEN struct {
	_Alignas(PAGE_SIZE) struct sock_fprog program;
	struct sock_filter
		code[(PAGE_SIZE - sizeof(struct sock_fprog)) / sizeof(struct sock_filter)];
} worker_filter;

static const short for_the_stub[] = { SYS_futex, SYS_rt_sigreturn, SYS_rt_sigprocmask,
				      SYS_sigaltstack, SYS_exit_group };

static const short emulated[] = { SYS_mmap,	  SYS_munmap,	      SYS_mremap,
				  SYS_mprotect,	  SYS_madvise,	      SYS_clone,
				  SYS_exit,	  SYS_exit_group,     SYS_tgkill,
				  SYS_newfstatat, SYS_rt_sigprocmask, SYS_set_tid_address,
				  SYS_close };

/* With a policy, the supervisor decides these. None of them maps memory or starts anything. */
/* clang-format off */
static const short supervised[] = {
	SYS_open, SYS_openat, SYS_openat2, SYS_creat, SYS_stat, SYS_lstat, SYS_newfstatat,
	SYS_statx, SYS_statfs, SYS_fstatfs, SYS_access, SYS_faccessat, SYS_faccessat2,
	SYS_readlink, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir,
	SYS_mkdir, SYS_mkdirat, SYS_rmdir, SYS_unlink, SYS_unlinkat, SYS_rename, SYS_renameat,
	SYS_renameat2, SYS_link, SYS_linkat, SYS_symlink, SYS_symlinkat, SYS_chmod, SYS_fchmod,
	SYS_fchmodat, SYS_chown, SYS_lchown, SYS_fchown, SYS_fchownat, SYS_truncate,
	SYS_ftruncate, SYS_fallocate, SYS_utimensat, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr,
	SYS_umask, SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_preadv,
	SYS_pwritev, SYS_sendfile, SYS_copy_file_range, SYS_fadvise64, SYS_pipe, SYS_pipe2,
	SYS_eventfd2, SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_create1,
	SYS_epoll_ctl, SYS_epoll_wait, SYS_epoll_pwait, SYS_socket, SYS_socketpair, SYS_connect,
	SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_shutdown, SYS_getsockname,
	SYS_getpeername, SYS_getsockopt, SYS_setsockopt, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
	SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
	SYS_getppid, SYS_getrusage, SYS_uname, SYS_sysinfo, SYS_sched_getaffinity,
};
/* clang-format on */

static struct sock_filter *emit(u16 code, u32 value, u8 if_true, u8 if_false)
{
	struct sock_filter *next = &worker_filter.code[worker_filter.program.len++];

	*next = (struct sock_filter){ code, if_true, if_false, value };
	return next;
}

static void load(u32 field)
{
	emit(BPF_LD | BPF_W | BPF_ABS, field, 0, 0);
}

static void decide(u32 verdict)
{
	emit(BPF_RET | BPF_K, verdict, 0, 0);
}

/* What follows, up to end(), applies only if @field is @value. */
static struct sock_filter *when(u32 field, u32 value)
{
	load(field);
	return emit(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 0);
}

static void end(struct sock_filter *test)
{
	test->jf = &worker_filter.code[worker_filter.program.len] - test - 1;
}

static void insist(u32 field, u32 least, u32 most, int error)
{
	load(field);
	emit(BPF_JMP | BPF_JGE | BPF_K, least, 0, 1);
	emit(BPF_JMP | BPF_JGT | BPF_K, most, 0, 1);
	decide(ANSWER(error));
}

static void allow_and_end(struct sock_filter *test)
{
	decide(ALLOW);
	end(test);
}

static void decide_loaded(const short *calls, size_t count, u32 verdict)
{
	for (size_t i = 0; i < count; i++)
		emit(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - 1 - i, i == count - 1);
	decide(verdict);
}

static void decide_for(const short *calls, size_t count, u32 verdict)
{
	load(FIELD(nr));
	decide_loaded(calls, count, verdict);
}

static void insist_on_arena(int error)
{
	u32 first = (unsigned long)setup.arena / ARENA_ALIGN;

	insist(UPPER(args[0]), first, first + ARENA_SPAN / ARENA_ALIGN - 1, error);
}

static void stub_rules(void)
{
	u32 pid = sys(getpid);
	struct sock_filter *call;

	decide_for(for_the_stub, ARRAY_SIZE(for_the_stub), ALLOW);

	/* A range that runs on past the arena ends at the hole before the stub. */
	call = when(FIELD(nr), SYS_mprotect);
	insist_on_arena(EPERM);
	allow_and_end(call);

	call = when(FIELD(nr), SYS_madvise);
	insist(FIELD(args[2]), MADV_REMOVE, MADV_REMOVE, EPERM);
	allow_and_end(call);

	call = when(FIELD(nr), SYS_tgkill);
	insist(FIELD(args[0]), pid, pid, EPERM);
	insist(FIELD(args[2]), SIGALRM, SIGALRM, EPERM);
	allow_and_end(call);

	call = when(FIELD(nr), SYS_recvmsg);
	insist(FIELD(args[0]), HELPER_SOCKET, HELPER_SOCKET, EPERM);
	allow_and_end(call);

	call = when(FIELD(nr), SYS_close);
	insist(FIELD(args[0]), HELPER_FIRST_FD, INT32_MAX, EBADF);
	allow_and_end(call);

	call = when(FIELD(nr), SYS_dup3);
	insist(FIELD(args[0]), HELPER_FIRST_FD, INT32_MAX, EBADF);
	insist(FIELD(args[1]), HELPER_FIRST_FD, INT32_MAX, EBADF);
	allow_and_end(call);
}

static void policy_rules(void)
{
	static const short replacing[] = { SYS_dup2, SYS_dup3 };
	struct sock_filter *call;

	load(FIELD(nr));
	emit(BPF_ALU | BPF_AND | BPF_K, ~NUMBER_TAG, 0, 0);
	decide_loaded(supervised, ARRAY_SIZE(supervised), ALLOW);
	for (size_t i = 0; i < ARRAY_SIZE(replacing); i++) {
		call = when(FIELD(nr), replacing[i]);
		insist(FIELD(args[1]), HELPER_FIRST_FD, INT32_MAX, EBADF);
		allow_and_end(call);
	}
	call = when(FIELD(nr), SYS_prctl);
	insist(FIELD(args[0]), SUPERVISOR_OPTION, SUPERVISOR_OPTION, EPERM);
	insist(FIELD(args[1]), SUPERVISOR_PARK, SUPERVISOR_PARK, EPERM);
	allow_and_end(call);
}

static void library_rules(void)
{
	struct sock_filter *call;

	decide_for(emulated, ARRAY_SIZE(emulated), TRAP);
	if (setup.loading)
		decide_for((const short[]){ SYS_open, SYS_openat }, 2, TRAP);
	decide_for((const short[]){ SYS_clone3, SYS_rseq }, 2, ANSWER(ENOSYS));
	decide_for((const short[]){ SYS_brk }, 1, ANSWER(0));

	call = when(FIELD(nr), SYS_futex);
	insist_on_arena(EFAULT);
	allow_and_end(call);

	decide_for(harmless, ARRAY_SIZE(harmless), ALLOW);
	for (size_t i = 0; i < ARRAY_SIZE(on_descriptors); i++) {
		call = when(FIELD(nr), on_descriptors[i]);
		insist(FIELD(args[0]), HELPER_FIRST_FD, INT32_MAX, EBADF);
		allow_and_end(call);
	}
}

long filter_prepare(void)
{
	struct sock_filter *from_stub;

	worker_filter.program.filter = worker_filter.code;
	insist(FIELD(arch), AUDIT_ARCH_X86_64, AUDIT_ARCH_X86_64, ENOSYS);
	from_stub = when(UPPER(instruction_pointer), STUB_START >> 32);
	stub_rules();
	end(from_stub);
	if (has_policy())
		policy_rules();
	library_rules();
	decide(ANSWER(EPERM));
	return sys(mprotect, &worker_filter, sizeof(worker_filter), PROT_READ);
}
