/* Syscall User Dispatch, with no exempt range: only the selector lets a call through. */
#include <linux/prctl.h>

#include "mechanism/mechanism.h"
#include "monitor/thread.h"

static const char *probe(void)
{
	if (sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF))
		return "the kernel refuses Syscall User Dispatch; allow that prctl in the seccomp profile";
	return NULL;
}

static long arm(void)
{
	return sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0,
		   &current()->selector);
}

const struct mechanism mechanism_dispatch = {
	.probe = probe,
	.arm = arm,
};
