/* Attaching and detaching System V segments, under the rules of mmap(). */
#include <sys/mman.h>
#include <sys/shm.h>

#include "filters/base/memory.h"
#include "monitor/memory.h"
#include "signal/signal.h"
#include "syscall/table.h"

#define HUGE_SMALL BIT(21)
#define HUGE_LARGE BIT(30)

/* Nothing tells a segment's page size, but only a mapping of huge pages refuses a split. */
static unsigned long segment_unit(unsigned long start)
{
	unsigned long unit = PAGE_SIZE;

	if (!(start % HUGE_SMALL) && sys(madvise, start, PAGE_SIZE, MADV_RANDOM) == -EINVAL)
		unit = sys(madvise, start, HUGE_SMALL, MADV_RANDOM) ? HUGE_LARGE : HUGE_SMALL;
	if (!(start % HUGE_SMALL))
		sys(madvise, start, unit, MADV_NORMAL);
	return unit;
}

/* The kernel attaches a segment with the root's key, and no flag keeps it out of reach. */
static bool others_could_reach(const struct domain *owner)
{
	if (owner == root_domain ||
	    (READ_ONCE(current()->process->threads) == 1 && !READ_ONCE(vfork_children)))
		return false;
	for_each_domain(domain)
		if (!(READ_ONCE(domain->pkru) & pkru_no_access(KEY_ROOT)) &&
		    !domain_owns(domain, owner->id))
			return true;
	return false;
}

/* The kernel picks the first address, as only then is the segment's size certain. */
static long attach(const struct call *call, int id, int flags)
{
	struct region_attr attr = memory_attr(call->domain);
	unsigned long wanted = round_down(call->arg[1], PAGE_SIZE), unit, size;
	long first = sys(shmat, id, 0, flags & SHM_RDONLY), result = first;
	struct shmid_ds segment;

	if (is_error(first))
		return first;
	if (sys(shmctl, id, IPC_STAT, &segment))
		return sys(shmdt, first) ?: -EACCES;
	unit = segment_unit(first);
	size = round_up(segment.shm_segsz, unit);
	if (touches_window(first, size))
		result = -ENOMEM;
	else if (call->arg[1] && wanted != (unsigned long)first)
		result = memory_move_to(call, first, size, wanted, size,
					MREMAP_MAYMOVE | MREMAP_FIXED, flags & SHM_REMAP);
	if (is_error(result))
		return sys(shmdt, first) ?: result;

	attr.flags = REGION_SHARED | REGION_SHM | (unit > PAGE_SIZE ? REGION_HUGE : 0);
	attr.origin = result;
	if (!memory_protect(result, result + size,
			    PROT_READ | (flags & SHM_RDONLY ? 0 : PROT_WRITE), attr))
		return result;
	map_set(result, result + size, (struct region_attr){ 0 });
	return sys(munmap, result, size) ?: -ENOMEM;
}

long rule_shmat(struct call *call)
{
	int flags = (int)call->arg[2];
	long result;

	if ((!page_aligned(call->arg[1]) && !(flags & SHM_RND)) ||
	    ((flags & SHM_REMAP) && call->arg[1] < PAGE_SIZE))
		return -EINVAL;
	if (flags & SHM_EXEC)
		return deny(call, EACCES, "shared memory cannot be executable");
	signal_catch_fatal();
	lock(&map_lock);
	if (others_could_reach(call->domain->host))
		result = deny(call, EPERM, "another thread could reach the segment; map a memfd");
	else
		result = attach(call, (int)call->arg[0], flags);
	unlock(&map_lock);
	return result;
}

/* The kernel would search for the pieces itself, whoever owns them. */
long rule_shmdt(struct call *call)
{
	long result = -EINVAL;

	lock(&map_lock);
	for_each_region(region, call->arg[0], USER_END) {
		if (!(region.attr.flags & REGION_SHM) || region.attr.origin != call->arg[0])
			continue;
		result = memory_unmap(call, region.start, region.end - region.start);
		if (result)
			break;
	}
	unlock(&map_lock);
	return result;
}
