#include <linux/capability.h>
#include <sys/resource.h>

#include "filters/base/limit.h"
#include "monitor/config.h"
#include "monitor/thread.h"
#include "syscall/table.h"

#define STUB_ROOM BIT(20)
#define NO_ARG (-1)

static DEFINE_LOCK(limit_lock, 2);

static bool may_raise(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	return !sys(capget, &header, sets) && (sets[0].effective & BIT(CAP_SYS_RESOURCE));
}

static long exchange(const struct rlimit *new, struct rlimit *old)
{
	u64 *slack = &current()->process->file_limit_slack;
	long error = sys(getrlimit, RLIMIT_FSIZE, old);
	u64 room = min(old->rlim_max, STUB_ROOM + config_policy.size);

	old->rlim_max -= min(*slack, old->rlim_max);
	if (error || !new)
		return error;
	if (new->rlim_cur > new->rlim_max)
		return -EINVAL;
	if (new->rlim_max > old->rlim_max && !may_raise())
		return -EPERM;
	room = max(room, new->rlim_max);
	error = sys(setrlimit, RLIMIT_FSIZE, &((struct rlimit){ new->rlim_cur, room }));
	if (!error)
		*slack = room - new->rlim_max;
	return error;
}

static long run(struct call *call, int resource_arg, int new_arg, int old_arg)
{
	bool sets = new_arg != NO_ARG && (call->arg[new_arg] || old_arg == NO_ARG);
	bool gets = old_arg != NO_ARG && (call->arg[old_arg] || new_arg == NO_ARG);
	struct rlimit new, old;
	long error;

	if ((u32)call->arg[resource_arg] != RLIMIT_FSIZE)
		return caller_syscall(call);
	if (sets && call_read_arg(call, new_arg, &new, sizeof(new)))
		return -EFAULT;
	lock(&limit_lock);
	error = exchange(sets ? &new : NULL, &old);
	unlock(&limit_lock);
	return error || !gets ? error : call_write_arg(call, old_arg, &old, sizeof(old));
}

long limit_prlimit(struct call *call)
{
	int pid = (int)call->arg[0];

	return !pid || pid == current()->process->pid ? run(call, 1, 2, 3) : caller_syscall(call);
}

long rule_getrlimit(struct call *call)
{
	return run(call, 0, NO_ARG, 1);
}

long rule_setrlimit(struct call *call)
{
	return run(call, 0, 1, NO_ARG);
}
