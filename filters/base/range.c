/* Calls that name a range of memory but change no mapping, for a domain that does not own all. */
#include <linux/mempolicy.h>

#include "filters/base/memory.h"
#include "syscall/table.h"

/* For mlock(), no bytes from the middle of a page are that whole page. */
static long on_own_range(struct call *call, unsigned long start, unsigned long size)
{
	if (!memory_owned(call, start, size ?: !page_aligned(start)))
		return deny(call, EPERM, "the range is not this domain's");
	return caller_syscall(call);
}

#define RANGE_RULE(name)                                                                           \
	long rule_##name(struct call *call)                                                        \
	{                                                                                          \
		return on_own_range(call, call->arg[0], call->arg[1]);                             \
	}

RANGE_RULE(mlock)
RANGE_RULE(mlock2)
RANGE_RULE(munlock)
RANGE_RULE(msync)
RANGE_RULE(mincore)
RANGE_RULE(mbind)
RANGE_RULE(set_mempolicy_home_node)

long rule_get_mempolicy(struct call *call)
{
	if (!(call->arg[4] & MPOL_F_ADDR))
		return caller_syscall(call);
	return on_own_range(call, call->arg[3], 1);
}

long rule_move_pages(struct call *call)
{
	return deny(call, EPERM, "it names pages of any domain; use mbind()");
}
