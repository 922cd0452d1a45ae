/* The other calls that move, add or drop pages: mremap(), brk() and System V segments. */
#include <sys/mman.h>
#include <sys/shm.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "mechanism/mechanism.h"
#include "monitor/memory.h"
#include "signal/signal.h"
#include "syscall/table.h"

#define CODE_HISTORY (REGION_STABLE | REGION_COPIED | REGION_TEXT)
#define HUGE_SMALL BIT(21)
#define HUGE_LARGE BIT(30)

static unsigned long break_start, break_end;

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
 * mremap() to a fixed address, which must be free unless @replace. Newer kernels move several
 * mappings at once, leave the target's pages where the source has a gap, and may stop halfway.
 * The map would then be wrong about those pages' keys.
 */
static long move_to(const struct call *call, unsigned long from, unsigned long old_size,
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
	long result = memory_may_remove(call, start, end) ?: code_withdraw(start, end);

	result = result ?: source_attr(start, end, &attr);
	if (result)
		return result;
	if (flags & MREMAP_FIXED)
		result = move_to(call, start, old_size, call->arg[4], new_size, flags, true);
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

void memory_set_break(unsigned long start, unsigned long end)
{
	break_start = start;
	break_end = end;
}

/* The kernel's own break never moves, as shrinking it would unmap whatever lies there. */
static long move_break(const struct call *call, unsigned long wanted)
{
	unsigned long from = round_up(break_end, PAGE_SIZE), to = round_up(wanted, PAGE_SIZE);
	struct call grow = {
		.domain = call->domain,
		.nr = call->nr,
		.arg = { from, to - from, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1 },
	};

	if (wanted < break_start || wanted > USER_END)
		return -ENOMEM;
	if (to > from)
		return memory_map(&grow, memory_attr(root_domain));
	return to < from ? memory_unmap(call, to, from - to) : 0;
}

/* Fails by returning the old break, on which malloc() turns to mmap(). */
long rule_brk(struct call *call)
{
	unsigned long result;

	if (!domain_owns(call->domain, DOMAIN_ROOT))
		return 0;
	/* A site that was not found moves the kernel's break, and there must be only one. */
	if (mechanism_needs_sites())
		return caller_syscall(call);
	lock(&map_lock);
	if (!is_error(move_break(call, call->arg[0])))
		break_end = call->arg[0];
	result = break_end;
	unlock(&map_lock);
	return (long)result;
}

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
		result = move_to(call, first, size, wanted, size, MREMAP_MAYMOVE | MREMAP_FIXED,
				 flags & SHM_REMAP);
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
