/* State that belongs to the whole process, or to the machine. */
#include <asm/prctl.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/timex.h>

#include "filters/base/limit.h"
#include "filters/base/memory.h"
#include "filters/base/rules.h"
#include "mechanism/mechanism.h"
#include "monitor/thread.h"
#include "syscall/args.h"

#define PR_GET_MDWE 66
#define PR_GET_AUXV 0x41555856

/* libc sends these two to its own threads, to cancel them and to change their ids. */
#define SIGNAL_CANCEL 32
#define SIGNAL_SET_ID 33

/* The process is never dumpable, whatever the program has asked for. */
static bool believes_undumpable;

static long top_only(struct call *call)
{
	if (!domain_is_top(call->domain))
		return deny(call, EPERM, "only the top domain may change what the process shares");
	return caller_syscall(call);
}

bool signal_target_allowed(const struct call *call)
{
	int pid = current()->process->pid, tid = current()->tid;
	int first = (int)call->arg[0], second = (int)call->arg[1], third = (int)call->arg[2];

	if (call->nr == NR_tkill)
		return first == tid;
	if (call->nr == NR_kill || call->nr == NR_rt_sigqueueinfo)
		return first == pid;
	return first == pid &&
	       (second == tid || !third || third == SIGNAL_CANCEL || third == SIGNAL_SET_ID);
}

static long set_dumpable(const struct call *call)
{
	if (call->arg[1] > 1)
		return -EINVAL;
	if (domain_is_top(call->domain))
		WRITE_ONCE(believes_undumpable, !call->arg[1]);
	return 0;
}

static long name_range(struct call *call)
{
	if (call->arg[1] != PR_SET_VMA_ANON_NAME)
		return -EINVAL;
	if (!memory_owned(call, call->arg[2], call->arg[3]))
		return deny(call, EPERM, "the range is not this domain's");
	return caller_syscall(call);
}

long rule_prctl(struct call *call)
{
	switch ((int)call->arg[0]) {
	case PR_GET_DUMPABLE:
		return !READ_ONCE(believes_undumpable);
	case PR_SET_DUMPABLE:
		return set_dumpable(call);
	case PR_SET_VMA:
		return name_range(call);
	case PR_SET_MM:
	case PR_SET_PTRACER:
		return deny(call, EPERM, "it would let the kernel read memory whatever its key");
	case PR_SET_PDEATHSIG:
		if (signal_is_reserved((long)call->arg[1]))
			return deny(call, EINVAL, "the monitor needs that signal");
		return top_only(call);
	case PR_SET_CHILD_SUBREAPER:
	case PR_SET_KEEPCAPS:
	case PR_SET_SECUREBITS:
	case PR_SET_THP_DISABLE:
	case PR_CAPBSET_DROP:
	case PR_CAP_AMBIENT:
	case PR_GET_AUXV:
		return top_only(call);
	case PR_SET_NAME:
	case PR_SET_NO_NEW_PRIVS:
	case PR_SET_TIMERSLACK:
	case PR_CAPBSET_READ:
	case PR_GET_CHILD_SUBREAPER:
	case PR_GET_KEEPCAPS:
	case PR_GET_MDWE:
	case PR_GET_NAME:
	case PR_GET_NO_NEW_PRIVS:
	case PR_GET_PDEATHSIG:
	case PR_GET_SECCOMP:
	case PR_GET_SECUREBITS:
	case PR_GET_SPECULATION_CTRL:
	case PR_GET_THP_DISABLE:
	case PR_GET_TIMERSLACK:
	case PR_GET_TIMING:
	case PR_GET_TSC:
	case PR_MCE_KILL_GET:
		return caller_syscall(call);
	default:
		return deny(call, EINVAL, "the option is not one of the harmless ones");
	}
}

long rule_arch_prctl(struct call *call)
{
	switch ((int)call->arg[0]) {
	case ARCH_SET_GS:
		return deny(call, EPERM, "the GS base is the monitor's");
	case ARCH_SET_FS:
	case ARCH_GET_FS:
	case ARCH_GET_CPUID:
	case ARCH_GET_XCOMP_SUPP:
	case ARCH_GET_XCOMP_PERM:
	case ARCH_REQ_XCOMP_PERM:
		return caller_syscall(call);
	default:
		return deny(call, EINVAL, "the option is not one of the harmless ones");
	}
}

long rule_personality(struct call *call)
{
	u32 persona = call->arg[0];

	if (persona == PERSONALITY_QUERY)
		return caller_syscall(call);
	if (persona & PERSONALITY_UNSAFE)
		return deny(call, EINVAL,
			    "it would make memory executable unscanned, or map page 0");
	return top_only(call);
}

long rule_unshare(struct call *call)
{
	if (call->arg[0] & NAMESPACE_FLAGS)
		return deny(call, EPERM, "a namespace changes what paths and ids mean");
	if (call->arg[0])
		return deny(call, EINVAL, "all threads must share their descriptors and directory");
	return 0;
}

long rule_prlimit64(struct call *call)
{
	return call->arg[2] && !domain_is_top(call->domain) ? top_only(call) : limit_prlimit(call);
}

/* A change of ids sets dumpability to fs.suid_dumpable. */
static long change_ids(struct call *call)
{
	static bool warned;
	long result = caller_syscall(call);

	if (mechanism_needs_dumpable() || sys(prctl, PR_GET_DUMPABLE) <= 0)
		return result;
	sys(prctl, PR_SET_DUMPABLE, 0);
	if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
		say("a crash during a change of ids could dump core; set fs.suid_dumpable to 0");
	return result;
}

#define ID_RULE(name)                                                                              \
	long rule_##name(struct call *call)                                                        \
	{                                                                                          \
		return change_ids(call);                                                           \
	}

ID_RULE(setuid)
ID_RULE(setgid)
ID_RULE(setreuid)
ID_RULE(setregid)
ID_RULE(setresuid)
ID_RULE(setresgid)
ID_RULE(setfsuid)
ID_RULE(setfsgid)

/* A file's change time vouches for the decoder library, so the clock must not go back. */
static long read_clock(struct call *call, int i)
{
	struct args_snapshot snapshot;
	long result = args_capture_some(call, &snapshot, BIT(i));
	const struct timex *request = (const struct timex *)call->arg[i];

	if (result)
		return result;
	if (request && request->modes && request->modes != ADJ_OFFSET_SS_READ)
		result = deny(call, EPERM, "no domain may set the clock");
	else
		result = caller_syscall(call);
	return args_finish(call, &snapshot, result);
}

long rule_adjtimex(struct call *call)
{
	return read_clock(call, 0);
}

long rule_clock_adjtime(struct call *call)
{
	return read_clock(call, 1);
}
