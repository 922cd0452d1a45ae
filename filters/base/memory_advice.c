/* madvise() and mseal(), which act on pages whatever their key. */
#include <sys/mman.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "syscall/table.h"

#define MADV_COLLAPSE 25

enum effect {
	UNKNOWN,
	HINT,
	CHANGES_FORK,
	DISCARDS
};

static const u8 effects[] = {
	[MADV_NORMAL] = HINT,	      [MADV_RANDOM] = HINT,
	[MADV_SEQUENTIAL] = HINT,     [MADV_WILLNEED] = HINT,
	[MADV_DONTNEED] = DISCARDS,   [MADV_FREE] = DISCARDS,
	[MADV_REMOVE] = DISCARDS,     [MADV_DONTFORK] = CHANGES_FORK,
	[MADV_DOFORK] = HINT,	      [MADV_MERGEABLE] = HINT,
	[MADV_UNMERGEABLE] = HINT,    [MADV_HUGEPAGE] = HINT,
	[MADV_NOHUGEPAGE] = HINT,     [MADV_DONTDUMP] = HINT,
	[MADV_DODUMP] = HINT,	      [MADV_WIPEONFORK] = CHANGES_FORK,
	[MADV_KEEPONFORK] = HINT,     [MADV_COLD] = HINT,
	[MADV_PAGEOUT] = HINT,	      [MADV_POPULATE_READ] = HINT,
	[MADV_POPULATE_WRITE] = HINT, [MADV_DONTNEED_LOCKED] = DISCARDS,
	[MADV_COLLAPSE] = HINT,
};

static long advise_run(struct region region, int advice)
{
	/* It already holds what a discard would bring back, and a copy of it would get zeros. */
	if (effects[advice] == DISCARDS && (region.attr.flags & REGION_TEXT))
		return 0;
	/* Code that is admitted as a copy leaves the advice behind with the old pages. */
	region.attr.flags &= ~REGION_STABLE;
	map_set(region.start, region.end, region.attr);
	return sys(madvise, region.start, region.end - region.start, advice);
}

static long advise(const struct call *call, unsigned long start, unsigned long end, int advice)
{
	long error = advice == MADV_DONTFORK ? memory_may_remove(call, start, end) :
					       memory_may_change(call, start, end);
	long holes = 0;

	error = error ?: code_withdraw(start, end);
	for_each_region(region, start, end) {
		if (error)
			break;
		error = advise_run(region, advice);
		if (error == -ENOMEM) {
			holes = error;
			error = 0;
		}
	}
	return error ?: holes;
}

static bool range_of(const struct call *call, unsigned long *start, unsigned long *end)
{
	*start = call->arg[0];
	*end = *start + round_up(call->arg[1], PAGE_SIZE);
	return page_aligned(*start) && (call->arg[1] ? *end > *start : true);
}

long rule_madvise(struct call *call)
{
	unsigned int advice = call->arg[2];
	unsigned long start, end;
	long error;

	if (advice >= ARRAY_SIZE(effects) || !effects[advice])
		return deny(call, EINVAL, "this advice is not known to be safe");
	if (!range_of(call, &start, &end))
		return -EINVAL;
	if (effects[advice] == HINT) {
		if (!memory_owned(call, start, end - start))
			return deny(call, EPERM, "the range is not this domain's");
		if (advice == MADV_POPULATE_WRITE)
			code_prepare_write(start, end - start);
		return caller_syscall(call);
	}
	lock(&map_lock);
	error = advise(call, start, end, (int)advice);
	unlock(&map_lock);
	return error;
}

/* In the map only: a real seal would bind the monitor too. */
long rule_mseal(struct call *call)
{
	unsigned long start, end;
	long error;

	if (call->arg[2] || !range_of(call, &start, &end))
		return -EINVAL;
	if (!memory_owned(call, start, end - start))
		return deny(call, EPERM, "the range is not this domain's");
	lock(&map_lock);
	error = sys(msync, start, end - start, MS_ASYNC);
	for_each_region(region, start, end) {
		region.attr.flags |= REGION_SEALED;
		if (!error && domain_owns(call->domain, region.attr.owner))
			map_set(region.start, region.end, region.attr);
	}
	unlock(&map_lock);
	return error;
}
