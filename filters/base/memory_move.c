/* mremap(). */
#include <sys/mman.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "monitor/memory.h"
#include "syscall/table.h"

#define CODE_HISTORY (REGION_STABLE | REGION_COPIED | REGION_TEXT)

/* The attributes that all of the source has. Moved code is copied and scanned again. */
static long source_attr(unsigned long start, unsigned long end, struct region_attr *attr)
{
	*attr = map_find(start).attr;
	attr->flags &= ~CODE_HISTORY;
	for_each_region(region, start, end)
		if (region.attr.owner != attr->owner || region.attr.key != attr->key ||
		    region.attr.prot != attr->prot ||
		    (region.attr.flags & ~CODE_HISTORY) != attr->flags)
			return -EFAULT;
	/* The kernel would round both lengths up, past what was checked. */
	return attr->flags & REGION_HUGE ? -EINVAL : 0;
}

/*
 * Newer kernels move several mappings at once, leave the target's pages where the source has a gap,
 * and may stop halfway. The map would then be wrong about those pages' keys.
 */
long memory_move_to(const struct call *call, unsigned long from, unsigned long old_size,
		    unsigned long to, unsigned long size, unsigned long flags, bool replace)
{
	bool vacant;
	long result = memory_may_place(call, to, to + size, &vacant);

	if (result)
		return result;
	if (!(flags & MREMAP_MAYMOVE) || (from < to + size && to < from + old_size) ||
	    ((flags & MREMAP_DONTUNMAP) && size != old_size))
		return -EINVAL;
	if (sys(msync, from, max(min(old_size, size), PAGE_SIZE), MS_ASYNC))
		return -EFAULT;
	vacant |= !replace;
	if (vacant && is_error(sys(mmap, to, size, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1)))
		return replace ? deny(call, EPERM, "the target is not this domain's") : -EINVAL;
	result = memory_vacate(to, to + size);
	if (result)
		return vacant ? sys(munmap, to, size) ?: result : result;
	result = sys(mremap, from, old_size, size, flags, to);
	if (!is_error(result))
		return result;
	if (sys(munmap, to, size))
		fatal("stopped: half of a moved mapping cannot be unmapped; raise vm.max_map_count");
	map_set(to, to + size, (struct region_attr){ 0 });
	return result;
}

/* With five levels of page tables, the kernel would grow it in place past USER_END. */
static long move_below_end(unsigned long start, unsigned long old_size, unsigned long size,
			   unsigned long flags)
{
	long to, result;

	if (!(flags & MREMAP_MAYMOVE))
		return -ENOMEM;
	to = sys(mmap, 0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (is_error(to))
		return to;
	result = sys(mremap, start, old_size, size, flags | MREMAP_FIXED, to);
	if (is_error(result))
		sys(munmap, to, size);
	return result;
}

static long remap(const struct call *call, unsigned long old_size, unsigned long new_size)
{
	unsigned long start = call->arg[0], flags = call->arg[3];
	unsigned long end = start + max(old_size, PAGE_SIZE), moved;
	struct region_attr attr;
	/* A move that fails may still have unmapped the source's tail. */
	long result = memory_may_remove(call, start, end) ?: memory_vacate(start, end);

	result = result ?: source_attr(start, end, &attr);
	if (result)
		return result;
	if (flags & MREMAP_FIXED)
		result = memory_move_to(call, start, old_size, call->arg[4], new_size, flags, true);
	else if (touches_window(start, new_size))
		result = -ENOMEM;
	else if (new_size > USER_END - start)
		result = move_below_end(start, old_size, new_size, flags);
	else
		result = sys(mremap, start, old_size, new_size, flags);
	if (is_error(result))
		return result;
	moved = result;
	result = memory_leave_window(moved, new_size);
	if (is_error(result) &&
	    is_error(sys(mremap, moved, new_size, old_size, MREMAP_MAYMOVE | MREMAP_FIXED, start)))
		fatal("stopped: the address space is full; unmap memory that is not needed");
	if (is_error(result))
		return result;
	map_set(start, start + old_size,
		flags & MREMAP_DONTUNMAP ? attr : (struct region_attr){ 0 });
	map_set(result, result + new_size, attr);
	if (attr.code && (attr.prot & PROT_WRITE))
		code_note_writable(result, result + new_size);
	return result;
}

long rule_mremap(struct call *call)
{
	unsigned long old_size = round_up(call->arg[1], PAGE_SIZE), flags = call->arg[3];
	unsigned long new_size = round_up(call->arg[2], PAGE_SIZE);
	long result;

	if ((flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)) ||
	    !page_aligned(call->arg[0]) || !new_size || new_size > USER_END ||
	    old_size > USER_END || ((flags & MREMAP_FIXED) && !page_aligned(call->arg[4])))
		return -EINVAL;
	lock(&map_lock);
	result = remap(call, old_size, new_size);
	unlock(&map_lock);
	return result;
}
