/* Calls that a guest's libc means for a process of its own. No filter can lift these rules. */
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "domain/guest.h"
#include "domain/guest_calls.h"
#include "filters/base/memory.h"
#include "syscall/table.h"

/* The kernel's limit is the whole process's, and the monitor needs some room below it. */
#define MAPPINGS_MAX 8192
/* Above every real one, as the first context may run on any thread. */
#define FIRST_TID 0x3fffffff

enum treatment {
	USUAL,
	/* For plugins too. */
	CLONE,
	NO_BREAK,
	NO_MASK,
	NO_PROCESS,
	OWN_TID,
	RAISE,
	/* For libraries alone. */
	CHARGED,
	ADVICE,
	CLOCK,
	CONTROL,
	EXIT,
	FUTEX,
	NEVER,
};

static const u8 treatments[SYSCALL_COUNT] = {
	[NR_clone] = CLONE,
	[NR_brk] = NO_BREAK,
	[NR_rt_sigprocmask] = NO_MASK,
	[NR_fork] = NO_PROCESS,
	[NR_vfork] = NO_PROCESS,
	[NR_set_tid_address] = OWN_TID,
	[NR_tgkill] = RAISE,
	[NR_mmap] = CHARGED,
	[NR_mremap] = CHARGED,
	[NR_mprotect] = CHARGED,
	[NR_pkey_mprotect] = CHARGED,
	[NR_munmap] = CHARGED,
	[NR_madvise] = ADVICE,
	[NR_clock_gettime] = CLOCK,
	[NR_clock_getres] = CLOCK,
	[NR_clock_nanosleep] = CLOCK,
	[NR_fcntl] = CONTROL,
	[NR_ioctl] = CONTROL,
	[NR_exit] = EXIT,
	[NR_exit_group] = EXIT,
	[NR_futex] = FUTEX,
	[NR_futex_waitv] = NEVER,
	[NR_futex_wake] = NEVER,
	[NR_futex_wait] = NEVER,
	[NR_futex_requeue] = NEVER,
	[NR_kill] = NEVER,
	[NR_tkill] = NEVER,
	[NR_rt_sigqueueinfo] = NEVER,
	[NR_rt_tgsigqueueinfo] = NEVER,
	[NR_rt_sigaction] = NEVER,
	[NR_rt_sigreturn] = NEVER,
	[NR_rt_sigsuspend] = NEVER,
	[NR_rt_sigtimedwait] = NEVER,
	[NR_signalfd] = NEVER,
	[NR_signalfd4] = NEVER,
	[NR_timer_create] = NEVER,
	[NR_mq_notify] = NEVER,
	[NR_wait4] = NEVER,
	[NR_waitid] = NEVER,
	[NR_sched_setaffinity] = NEVER,
	[NR_mseal] = NEVER,
	[NR_memfd_create] = NEVER,
	[NR_memfd_secret] = NEVER,
	[NR_shmget] = NEVER,
	[NR_shmat] = NEVER,
	[NR_vmsplice] = NEVER,
};

static enum treatment treatment_of(const struct domain *domain, long nr)
{
	return domain->guest->is_plugin && treatments[nr] >= CHARGED ? USUAL : treatments[nr];
}

bool guest_watches(const struct domain *domain, long nr)
{
	return domain->guest && treatment_of(domain, nr) != USUAL;
}

static bool answer(long *result, long value)
{
	*result = value;
	return true;
}

static long fail(const struct call *call, int cause, int value)
{
	guest_fail(call->domain, (struct guest_failure){ .cause = cause, .value = value });
	return -EPERM;
}

static long capture_context(struct guest *guest, const struct call *call)
{
	const struct thread *thread = current();

	if (call->arg[4] >= USER_END || !(call->arg[0] & CLONE_SETTLS))
		return -EINVAL;
	guest->made = (struct context){
		.rsp = call->arg[1],
		.fs = call->arg[4],
		.tid_address = call->arg[2],
	};
	guest->made_rip = thread->regs.rip;
	return thread->tid;
}

static bool before_clone(struct call *call, long *result)
{
	struct guest *guest = call->domain->guest;

	if (!(call->arg[0] & CLONE_THREAD))
		return answer(result, plugin_clone(call));
	if (guest->started && guest->server == current())
		return answer(result, capture_context(guest, call));
	/* A snapshot could not hold a thread. */
	if (!guest->started && !guest->is_plugin)
		return answer(result, deny(call, EAGAIN, "a constructor cannot start a thread"));
	return false;
}

/* Waking and requeueing need no access to the word, and would reach the host's waiters. */
static bool owns_futexes(const struct call *call)
{
	int command = (int)call->arg[1] & FUTEX_CMD_MASK;
	bool has_two = command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE ||
		       command == FUTEX_WAKE_OP;

	return memory_owned(call, call->arg[0], sizeof(u32)) &&
	       (!has_two || memory_owned(call, call->arg[4], sizeof(u32)));
}

static bool before_futex(const struct call *call, long *result)
{
	if (!IS_AMONG((u32)call->arg[1] & FUTEX_CMD_MASK, plain_futex_commands))
		return answer(result, deny(call, ENOSYS, "a library has no priority inheritance"));
	return !owns_futexes(call) &&
	       answer(result, deny(call, EFAULT, "the futex is not this domain's"));
}

static bool is_own_clock(u32 clock)
{
	return (int)clock >= 0 || (clock & CLOCK_OF_THREAD) || clock == clock_of_process(0) ||
	       clock == clock_of_process(current()->process->pid);
}

static bool before_raise(const struct call *call, long *result)
{
	int signal = (int)call->arg[2];

	if (call->domain->guest->is_plugin && signal != SIGABRT)
		return false;
	if ((int)call->arg[1] == current()->tid && signal > 0 && signal <= SIGNAL_COUNT)
		return answer(result, fail(call, GUEST_SIGNAL, signal));
	return answer(result, deny(call, EPERM, "a library cannot send signals"));
}

static bool arranges_signal(const struct call *call)
{
	u32 command = call->arg[1];

	if (call->nr == NR_ioctl)
		return IS_AMONG(command, signalling_ioctls);
	return IS_AMONG(command, signalling_fcntls) ||
	       (command == F_SETFL && (call->arg[2] & O_ASYNC));
}

/* Shared pages outlast their mapping, unseen by the limit, and join the instances of a fork. */
static void make_private(struct call *call)
{
	if (call->arg[3] & MAP_SHARED)
		call->arg[3] = (call->arg[3] & ~MAP_TYPE) | MAP_PRIVATE;
}

void guest_before_file_mapping(struct call *call)
{
	struct stat file;

	if (!call->domain->guest->is_plugin && (call->arg[3] & MAP_SHARED) &&
	    !sys(fstat, (int)call->arg[4], &file) && is_dev_zero(&file))
		make_private(call);
}

static bool before_mmap(struct call *call, long *result)
{
	unsigned long *flags = &call->arg[3];

	/* The limit is checked afterwards, so the call itself must take no memory. */
	*flags &= ~(MAP_POPULATE | MAP_LOCKED);
	if (*flags & MAP_ANONYMOUS)
		make_private(call);
	/* A snapshot could not put part of a huge page back. */
	return (*flags & MAP_HUGETLB) && answer(result, -ENOMEM);
}

bool guest_before_call(struct call *call, long *result)
{
	switch (treatment_of(call->domain, call->nr)) {
	case CLONE:
		return before_clone(call, result);
	case NO_BREAK:
		return answer(result, 0);
	case NO_MASK:
		return answer(result,
			      call->arg[2] ? call_write_arg(call, 2, &(u64){ 0 }, sizeof(u64)) : 0);
	case OWN_TID:
		return answer(result, FIRST_TID);
	case RAISE:
		return before_raise(call, result);
	case CHARGED:
		return call->nr == NR_mmap && before_mmap(call, result);
	case ADVICE:
		/* In a fork, a reset would write the snapshot over whatever had filled the hole. */
		return (int)call->arg[2] == MADV_DONTFORK && !call->domain->guest->started &&
		       answer(result,
			      deny(call, EINVAL, "a constructor's memory is part of every fork"));
	case CLOCK:
		return !is_own_clock(call->arg[0]) &&
		       answer(result, deny(call, EINVAL, "the clock is another process's"));
	case CONTROL:
		return arranges_signal(call) &&
		       answer(result, deny(call, EPERM, "a library cannot send signals"));
	case EXIT:
		return (call->nr == NR_exit_group || !current()->born_in) &&
		       answer(result, fail(call, GUEST_EXIT, (int)call->arg[0]));
	case FUTEX:
		return before_futex(call, result);
	case NO_PROCESS:
	case NEVER:
		return answer(result, deny(call, EPERM, "it would act on the host's process"));
	default:
		return false;
	}
}

struct usage {
	size_t bytes, mappings;
};

/* What the host or the monitor has mapped is their own affair. */
static bool add_usage(struct region *region, void *context)
{
	struct usage *usage = context;

	if (!(region->attr.flags & (REGION_FIXED | REGION_KEPT))) {
		usage->bytes += region->end - region->start;
		usage->mappings++;
	}
	return false;
}

/* The loader passes MAP_DENYWRITE for every segment. */
static bool maps_library(const struct call *call)
{
	return call->nr == NR_mmap && !(call->arg[3] & MAP_ANONYMOUS) &&
	       ((call->arg[3] & MAP_DENYWRITE) || (call->arg[2] & PROT_EXEC));
}

void guest_after_call(const struct call *call, long result)
{
	const struct guest *guest = call->domain->guest;
	size_t stacks = (guest->contexts + 1) * (GUEST_STACK_SIZE + GUEST_GUARD_SIZE);
	struct usage usage = { 0 };

	if (maps_library(call) && !is_error(result))
		plugin_secure_file(guest, (int)call->arg[4], result,
				   result + round_up(call->arg[1], PAGE_SIZE));
	if (treatment_of(call->domain, call->nr) != CHARGED)
		return;
	lock(&map_lock);
	map_each_owned(call->domain->id, add_usage, &usage);
	unlock(&map_lock);
	if (guest->memory_limit && usage.bytes > guest->memory_limit + stacks)
		fail(call, GUEST_MEMORY, 0);
	else if (usage.mappings > MAPPINGS_MAX)
		fail(call, GUEST_MAPPINGS, MAPPINGS_MAX);
}
