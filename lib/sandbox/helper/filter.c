/*
 * The workers' seccomp filter. A library can run the stub's instructions too, so what those are
 * allowed must be as harmless as the rest.
 */
#include <asm/prctl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

#include "sandbox/helper/stub.h"
#include "sandbox/helper/supervised.h"
#include "supervisor/protocol.h"

#define ALLOW SECCOMP_RET_ALLOW
#define TRAP SECCOMP_RET_TRAP
#define ANSWER(error) (SECCOMP_RET_ERRNO | (error))

#define FIELD(name) offsetof(struct seccomp_data, name)
#define UPPER(name) (FIELD(name) + sizeof(u32))
#define ALL (~0U)
#define WHEN_AMONG(name, mask, list) when_among(FIELD(name), mask, list, ARRAY_SIZE(list))

HIDDEN struct {
	_Alignas(PAGE_SIZE) struct sock_fprog program;
	struct sock_filter
		code[(PAGE_SIZE - sizeof(struct sock_fprog)) / sizeof(struct sock_filter)];
} worker_filter;

static const u16 for_the_stub[] = { SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_sigaltstack,
				    SYS_exit_group };

static const u16 emulated[] = { SYS_mmap,	SYS_munmap,	    SYS_mremap,
				SYS_mprotect,	SYS_madvise,	    SYS_clone,
				SYS_exit,	SYS_exit_group,	    SYS_tgkill,
				SYS_newfstatat, SYS_rt_sigprocmask, SYS_set_tid_address,
				SYS_close };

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

/* The same, if the bits of @field that are in @mask make one of @values. */
static struct sock_filter *when_among(u32 field, u32 mask, const u16 *values, size_t count)
{
	struct sock_filter *test = NULL;

	load(field);
	emit(BPF_ALU | BPF_AND | BPF_K, mask, 0, 0);
	for (size_t i = 0; i < count; i++)
		test = emit(BPF_JMP | BPF_JEQ | BPF_K, values[i], count - 1 - i, 0);
	return test;
}

static void decide_and_end(struct sock_filter *test, u32 verdict)
{
	decide(verdict);
	end(test);
}

static void insist_on_arena(int error)
{
	u32 first = (unsigned long)setup.arena / ARENA_ALIGN;

	insist(UPPER(args[0]), first, first + ARENA_SPAN / ARENA_ALIGN - 1, error);
}

static void insist_on_descriptor(u32 field)
{
	insist(field, HELPER_FIRST_FD, INT32_MAX, EBADF);
}

static void allow_plain_futexes(struct sock_filter *call)
{
	decide_and_end(WHEN_AMONG(args[1], FUTEX_CMD_MASK, plain_futex_commands), ALLOW);
	decide_and_end(call, ANSWER(ENOSYS));
}

/* A mapping that reached the stub could replace this filter for the next worker. */
static void shared_file_rules(void)
{
	static const u16 on_mappings[] = { SYS_mmap, SYS_munmap, SYS_mprotect };
	struct sock_filter *call = WHEN_AMONG(nr, ALL, on_mappings);
	struct sock_filter *nearby = when(UPPER(args[0]), SHARED_START >> 32), *mapping;

	insist(FIELD(args[0]), (u32)SHARED_START, (u32)SHARED_START + SHARED_SPAN - 1, EPERM);
	insist(UPPER(args[1]), 0, 0, EPERM);
	insist(FIELD(args[1]), 0, SHARED_SPAN, EPERM);
	mapping = when(FIELD(nr), SYS_mmap);
	insist(FIELD(args[3]), MAP_SHARED | MAP_FIXED, MAP_SHARED | MAP_FIXED, EPERM);
	insist_on_descriptor(FIELD(args[4]));
	end(mapping);
	decide_and_end(nearby, ALLOW);
	end(call);
}

static void stub_rules(void)
{
	u32 pid = sys(getpid);
	struct sock_filter *call;

	allow_plain_futexes(when(FIELD(nr), SYS_futex));
	decide_and_end(WHEN_AMONG(nr, ALL, for_the_stub), ALLOW);

	if (may_share_files())
		shared_file_rules();

	/* A range that runs on past the arena ends at the hole before the stub. */
	call = when(FIELD(nr), SYS_mprotect);
	insist_on_arena(EPERM);
	decide_and_end(call, ALLOW);

	call = when(FIELD(nr), SYS_madvise);
	insist(FIELD(args[2]), MADV_REMOVE, MADV_REMOVE, EPERM);
	decide_and_end(call, ALLOW);

	call = when(FIELD(nr), SYS_tgkill);
	insist(FIELD(args[0]), pid, pid, EPERM);
	insist(FIELD(args[2]), SIGALRM, SIGALRM, EPERM);
	decide_and_end(call, ALLOW);

	call = when(FIELD(nr), SYS_recvmsg);
	decide_and_end(when(FIELD(args[0]), HELPER_SOCKET), ALLOW);
	end(call);

	call = when(FIELD(nr), SYS_close);
	insist_on_descriptor(FIELD(args[0]));
	decide_and_end(call, ALLOW);

	call = when(FIELD(nr), SYS_dup3);
	insist_on_descriptor(FIELD(args[0]));
	insist_on_descriptor(FIELD(args[1]));
	decide_and_end(call, ALLOW);
}

/* The supervisor may have tagged the number. */
static struct sock_filter *when_supervised(u16 nr)
{
	return when_among(FIELD(nr), ~NUMBER_TAG, &nr, 1);
}

static void refuse_signals_by_descriptor(void)
{
	struct sock_filter *call = when_supervised(SYS_ioctl), *command;

	decide_and_end(WHEN_AMONG(args[1], ALL, signalling_ioctls), ANSWER(EPERM));
	end(call);

	call = when_supervised(SYS_fcntl);
	decide_and_end(WHEN_AMONG(args[1], ALL, signalling_fcntls), ANSWER(EPERM));
	command = when(FIELD(args[1]), F_SETFL);
	decide_and_end(WHEN_AMONG(args[2], O_ASYNC, ((const u16[]){ O_ASYNC })), ANSWER(EPERM));
	end(command);
	end(call);
}

static void supervised_rules(void)
{
	static const u16 replacing[] = { SYS_dup2, SYS_dup3 };
	struct sock_filter *call = WHEN_AMONG(nr, ~NUMBER_TAG, replacing);

	insist_on_descriptor(FIELD(args[1]));
	end(call);
	refuse_signals_by_descriptor();
	decide_and_end(WHEN_AMONG(nr, ~NUMBER_TAG, supervised), ALLOW);

	call = WHEN_AMONG(nr, ~NUMBER_TAG, supervised_on_descriptors);
	insist_on_descriptor(FIELD(args[0]));
	decide_and_end(call, ALLOW);

	call = when(FIELD(nr), SYS_prctl);
	insist(FIELD(args[0]), SUPERVISOR_OPTION, SUPERVISOR_OPTION, EPERM);
	insist(FIELD(args[1]), SUPERVISOR_PARK, SUPERVISOR_PARK, EPERM);
	decide_and_end(call, ALLOW);
}

static void clock_rules(void)
{
	static const u16 on_clocks[] = { SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep };
	struct sock_filter *call = WHEN_AMONG(nr, ALL, on_clocks);

	decide_and_end(when(FIELD(args[0]), clock_of_process(0)), ALLOW);
	decide_and_end(when(FIELD(args[0]), clock_of_process(sys(getpid))), ALLOW);
	decide_and_end(emit(BPF_JMP | BPF_JSET | BPF_K, CLOCK_OF_THREAD, 0, 0), ALLOW);
	insist(FIELD(args[0]), 0, INT32_MAX, EINVAL);
	decide_and_end(call, ALLOW);
}

static void library_rules(void)
{
	static const u16 opening[] = { SYS_open, SYS_openat }, absent[] = { SYS_clone3, SYS_rseq };
	struct sock_filter *call;

	decide_and_end(WHEN_AMONG(nr, ALL, emulated), TRAP);
	if (setup.loading)
		decide_and_end(WHEN_AMONG(nr, ALL, opening), TRAP);
	decide_and_end(WHEN_AMONG(nr, ALL, absent), ANSWER(ENOSYS));
	decide_and_end(when(FIELD(nr), SYS_brk), ANSWER(0));

	call = when(FIELD(nr), SYS_futex);
	insist_on_arena(EFAULT);
	allow_plain_futexes(call);

	/* The others map a vDSO or a shadow stack, outside the arena and its limit. */
	call = when(FIELD(nr), SYS_arch_prctl);
	insist(FIELD(args[0]), ARCH_SET_GS, ARCH_REQ_XCOMP_PERM, EINVAL);
	decide_and_end(call, ALLOW);

	if (may_share_files())
		decide_and_end(when(FIELD(nr), SYS_msync), ALLOW);
	clock_rules();
	decide_and_end(WHEN_AMONG(nr, ALL, harmless), ALLOW);
	if (is_filtered())
		decide(TRAP);
	call = WHEN_AMONG(nr, ALL, on_descriptors);
	insist_on_descriptor(FIELD(args[0]));
	decide_and_end(call, ALLOW);
}

long filter_prepare(void)
{
	struct sock_filter *from_stub;

	worker_filter.program.filter = worker_filter.code;
	insist(FIELD(arch), AUDIT_ARCH_X86_64, AUDIT_ARCH_X86_64, ENOSYS);
	from_stub = when(UPPER(instruction_pointer), STUB_START >> 32);
	stub_rules();
	end(from_stub);
	if (is_supervised())
		supervised_rules();
	library_rules();
	decide(ANSWER(EPERM));
	return sys(mprotect, &worker_filter, sizeof(worker_filter), PROT_READ);
}
