/*
 * Mapping and protecting. The map lock is held from the check until the kernel returns, so no
 * page changes owner in between.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "signal/signal.h"
#include "syscall/table.h"

#define PROT_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define PROT_SEM 8
#define MAP_DROPPABLE 8
#define MAP_ABOVE4G 0x80
#define MAP_PLACED (MAP_FIXED | MAP_FIXED_NOREPLACE)
#define MAP_KNOWN                                                                                  \
	(MAP_TYPE | MAP_PLACED | MAP_ANONYMOUS | MAP_32BIT | MAP_ABOVE4G | MAP_GROWSDOWN |         \
	 MAP_DENYWRITE | MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE |              \
	 MAP_NONBLOCK | MAP_STACK | MAP_HUGETLB | MAP_SYNC | 0x3fU << MAP_HUGE_SHIFT)
#define HUGE_SHIFT_MIN 21U
#define HUGE_PAGE_MAX BIT(30)

static unsigned long arguments_start, arguments_end;

static bool owns_range(const struct domain *domain, unsigned long start, unsigned long end)
{
	if (end < start || touches_window(start, end - start))
		return false;
	for_each_region(region, start, end)
		if (!domain_owns(domain, region.attr.owner))
			return false;
	return true;
}

bool memory_owned(const struct call *call, unsigned long start, unsigned long size)
{
	bool owned;

	lock(&map_lock);
	owned = owns_range(call->domain, start, start + size);
	unlock(&map_lock);
	return owned;
}

long memory_may_change(const struct call *call, unsigned long start, unsigned long end)
{
	if (!owns_range(call->domain, start, end))
		return deny(call, EPERM,
			    "the range is not this domain's; change it from its owner");
	for_each_region(region, start, end)
		if (region.attr.flags &
		    (REGION_FIXED | REGION_SEALED | (call->domain->guest ? REGION_KEPT : 0)))
			return deny(call, EPERM, "the range is sealed");
	return 0;
}

void memory_note_arguments(unsigned long start, unsigned long end)
{
	arguments_start = start;
	arguments_end = end;
}

/* /proc/self/cmdline would show another domain's memory that took their place. */
long memory_may_remove(const struct call *call, unsigned long start, unsigned long end)
{
	if (config.guard_calls && start < arguments_end && end > arguments_start)
		return deny(call, EPERM, "the top of the first stack stays in place");
	return memory_may_change(call, start, end);
}

long memory_may_place(const struct call *call, unsigned long start, unsigned long end, bool *vacant)
{
	struct region first = map_find(start);

	*vacant = false;
	if (end < start || end > USER_END)
		return -ENOMEM;
	if (start < LOW_END)
		return deny(call, EPERM, "the first 64 KB stay unmapped");
	/* The map does not tell the root's plain memory from none; the kernel does. */
	*vacant = !domain_owns(call->domain, DOMAIN_ROOT) && first.attr.owner == DOMAIN_ROOT &&
		  !first.attr.flags && first.end >= end && !touches_window(start, end - start);
	return *vacant ? 0 : memory_may_remove(call, start, end);
}

long memory_vacate(unsigned long start, unsigned long end)
{
	long error = code_withdraw(start, end);

	for_each_region(region, start, end) {
		region.attr.flags &= ~REGION_STABLE;
		map_set(region.start, region.end, region.attr);
	}
	return error;
}

struct region_attr memory_attr(const struct domain *domain)
{
	return (struct region_attr){ .owner = domain->host->id, .key = domain->host->key };
}

/* Never bare PROT_EXEC, for which the kernel would pick a key and edit PKRU. */
static int kernel_prot(int prot)
{
	if (!(prot & PROT_EXEC))
		return prot;
	return (config.guard_code ? prot & ~PROT_EXEC : prot) | PROT_READ;
}

static void record(unsigned long start, unsigned long end, int prot, struct region_attr attr)
{
	attr.prot = (prot & PROT_EXEC) || attr.key ? prot & PROT_ACCESS : 0;
	attr.code = CODE_NONE;
	if (prot & PROT_WRITE)
		attr.flags &= ~(REGION_STABLE | REGION_TEXT);
	if ((prot & PROT_EXEC) && config.guard_code)
		attr.code = CODE_PENDING;
	else if ((prot & PROT_EXEC) && !(prot & PROT_WRITE) && !(attr.flags & REGION_SHARED))
		attr.code = CODE_LIVE;
	map_set(start, end, attr);
	if (attr.code && (prot & PROT_WRITE))
		code_note_writable(start, end);
}

long memory_protect(unsigned long start, unsigned long end, int prot, struct region_attr attr)
{
	long error = sys(pkey_mprotect, start, end - start, kernel_prot(prot), attr.key);

	if (!error)
		record(start, end, prot, attr);
	return error;
}

/* What the kernel rounds the length to. Only an aligned address can hold huge pages. */
static unsigned long mapping_unit(const struct call *call, unsigned long address)
{
	unsigned int flags = call->arg[3], shift = flags >> MAP_HUGE_SHIFT;
	struct statfs fs;

	if (address % BIT(HUGE_SHIFT_MIN))
		return PAGE_SIZE;
	if (flags & MAP_ANONYMOUS)
		return flags & MAP_HUGETLB ? BIT(max(shift, HUGE_SHIFT_MIN)) : PAGE_SIZE;
	if (!sys(fstatfs, (int)call->arg[4], &fs) && fs.f_type == HUGETLBFS_MAGIC)
		return fs.f_bsize;
	return PAGE_SIZE;
}

/* The kernel sees no PROT_EXEC, so its checks for that are made here. */
static long check_code(const struct call *call, struct region_attr *attr)
{
	int fd = (int)call->arg[4];
	struct statfs fs;

	if (!config.guard_code)
		return 0;
	if (attr->flags & REGION_SHARED)
		return deny(call, EACCES, "shared memory cannot be executable; map it privately");
	if (call->arg[3] & MAP_ANONYMOUS)
		return 0;
	if (!sys(fstatfs, fd, &fs) && (fs.f_flags & ST_NOEXEC))
		return -EPERM;
	code_note_text(attr, fd, NULL, 0);
	return 0;
}

/* Checks a fixed address and clears the way. Drops a hint that the caller may not give. */
static long choose_place(const struct call *call, unsigned long *start, unsigned int *flags)
{
	unsigned long end;
	bool vacant;
	long error;

	if (!(*flags & MAP_PLACED)) {
		/* With five levels of page tables, a high hint opens the addresses above USER_END.
		 */
		if (!domain_owns(call->domain, DOMAIN_ROOT) ||
		    touches_window(*start, call->arg[1]) || *start > USER_END - call->arg[1])
			*start = 0;
		return 0;
	}
	if (!page_aligned(*start))
		return -EINVAL;
	end = *start + round_up(call->arg[1], mapping_unit(call, *start));
	error = memory_may_place(call, *start, end, &vacant);
	if (vacant)
		*flags |= MAP_FIXED_NOREPLACE;
	if (error || (*flags & MAP_FIXED_NOREPLACE))
		return error;
	return memory_vacate(*start, end);
}

long memory_leave_window(unsigned long start, unsigned long size)
{
	static unsigned long lowest_used;
	unsigned long step = round_up(size, HUGE_PAGE_MAX), to = lowest_used ?: WINDOW_START;
	long result = -ENOMEM;

	if (!touches_window(start, size))
		return (long)start;
	/* Downwards from the last place that worked, and then once from the top. */
	for (int rounds = 0;
	     is_error(result) && rounds < 2 && step < WINDOW_START - HUGE_PAGE_MAX;) {
		if (to < step + HUGE_PAGE_MAX) {
			to = WINDOW_START;
			rounds++;
		}
		to -= step;
		result = sys(mmap, to, size, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
		rounds += result == -ENOMEM;
	}
	lowest_used = to;
	if (is_error(result))
		return -ENOMEM;
	result = sys(mremap, start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
	if (is_error(result))
		sys(munmap, to, size);
	return result;
}

long memory_map(const struct call *call, struct region_attr attr)
{
	unsigned long start = call->arg[0], size = call->arg[1], unit;
	unsigned int flags = call->arg[3] & ~MAP_GROWSDOWN, type = flags & MAP_TYPE;
	int prot = (int)call->arg[2] & PROT_ACCESS;
	long result;

	if (!size || (flags & ~MAP_KNOWN))
		return -EINVAL;
	if (size > USER_END)
		return -ENOMEM;
	/* Without a size the kernel would take its default, which may be larger. */
	if ((flags & MAP_HUGETLB) && (flags & MAP_ANONYMOUS) && !(flags >> MAP_HUGE_SHIFT))
		flags |= HUGE_SHIFT_MIN << MAP_HUGE_SHIFT;
	if (type != MAP_PRIVATE && type != MAP_DROPPABLE)
		attr.flags |= REGION_SHARED;
	result = prot & PROT_EXEC ? check_code(call, &attr) : 0;
	result = result ?: choose_place(call, &start, &flags);
	if (result)
		return result;

	/* A new mapping carries key 0, so it stays out of reach until it has its own. */
	result = sys(mmap, start, size, attr.key ? PROT_NONE : kernel_prot(prot), flags,
		     call->arg[4], call->arg[5]);
	if (result == -EEXIST && !(call->arg[3] & MAP_FIXED_NOREPLACE))
		return deny(call, EPERM, "the range is not this domain's; map it elsewhere");
	if (is_error(result))
		return result;
	start = result;
	unit = mapping_unit(call, start);
	size = round_up(size, unit);
	if (unit > PAGE_SIZE)
		attr.flags |= REGION_HUGE;

	result = memory_leave_window(start, size);
	if (is_error(result))
		return sys(munmap, start, size) ?: result;
	start = result;
	if (attr.file)
		attr.origin = start - call->arg[5];
	if (attr.key)
		result = memory_protect(start, start + size, prot, attr) ?: result;
	else
		record(start, start + size, prot, attr);
	if (is_error(result) && !sys(munmap, start, size))
		map_set(start, start + size, (struct region_attr){ 0 });
	return result;
}

/* A ctime vouches for these files, and on tmpfs a store through a mapping leaves it as it is. */
static bool could_forge_library(int fd)
{
	struct stat file;

	if ((!config.privileged && !config.plugin_has_started) || sys(fstat, fd, &file))
		return false;
	return (config_plugin_links(&file) ||
		(file.st_dev == config.decoder.device && file.st_ino == config.decoder.inode)) &&
	       (sys(fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDWR;
}

long rule_mmap(struct call *call)
{
	long result;

	if ((call->arg[3] & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED &&
	    could_forge_library((int)call->arg[4]))
		return deny(call, EACCES,
			    "the monitor or a plugin loads this library; map it privately");
	if ((call->arg[3] & MAP_SHARED) && (call->arg[2] & PROT_WRITE))
		signal_catch_fatal();
	lock(&map_lock);
	result = memory_map(call, memory_attr(call->domain));
	unlock(&map_lock);
	return result;
}

long memory_unmap(const struct call *call, unsigned long start, unsigned long size)
{
	unsigned long end = start + round_up(size, PAGE_SIZE);
	long error;

	if (!page_aligned(start) || end <= start || end > USER_END)
		return -EINVAL;
	error = memory_may_remove(call, start, end) ?: code_withdraw(start, end);
	error = error ?: sys(munmap, start, size);
	if (!error)
		map_set(start, end, (struct region_attr){ 0 });
	return error;
}

long rule_munmap(struct call *call)
{
	long error;

	lock(&map_lock);
	error = memory_unmap(call, call->arg[0], call->arg[1]);
	unlock(&map_lock);
	return error;
}

/* Only the first thread's stack grows. Moves *start down to its lowest mapped page. */
static long expand_to_stack(unsigned long *start, int prot)
{
	struct region room = map_find(*start);

	if (!(room.attr.flags & REGION_STACK))
		return -EINVAL;
	while (map_find(room.start - 1).attr.flags & REGION_STACK)
		room = map_find(room.start - 1);
	while (*start > room.start && !sys(msync, *start - PAGE_SIZE, PAGE_SIZE, MS_ASYNC))
		*start -= PAGE_SIZE;
	if (*start > room.start)
		record(room.start, *start, prot, room.attr);
	return 0;
}

/* A run at a time, so that the map is right wherever the kernel stops. */
static long protect(const struct call *call, unsigned long start, unsigned long end, int prot)
{
	long error = memory_may_change(call, start, end);

	if (!error && (prot & PROT_GROWSDOWN))
		error = expand_to_stack(&start, prot) ?: memory_may_change(call, start, end);
	for_each_region(region, start, end)
		if (!error && (prot & PROT_EXEC) && (region.attr.flags & REGION_SHARED) &&
		    config.guard_code)
			error = deny(call, EACCES, "shared memory cannot be executable");
	error = error ?: code_withdraw(start, end);
	for_each_region(region, start, end) {
		if (error)
			break;
		/* Even a call that fails may have made some of the pages writable. */
		if (prot & PROT_WRITE) {
			region.attr.flags &= ~(REGION_STABLE | REGION_TEXT);
			map_set(region.start, region.end, region.attr);
		}
		if ((prot & PROT_WRITE) && region.attr.key == key_of_constants())
			region.attr.key = KEY_ROOT;
		error = memory_protect(region.start, region.end, prot & PROT_ACCESS, region.attr);
	}
	return error;
}

long rule_mprotect(struct call *call)
{
	unsigned long start = call->arg[0], end = start + round_up(call->arg[1], PAGE_SIZE);
	long error;

	if (!page_aligned(start) || (call->arg[2] & ~(PROT_ACCESS | PROT_SEM | PROT_GROWSDOWN)))
		return -EINVAL;
	if (!call->arg[1])
		return 0;
	if (end <= start || end > USER_END)
		return -ENOMEM;
	lock(&map_lock);
	error = protect(call, start, end, (int)call->arg[2]);
	unlock(&map_lock);
	return error;
}

/* A program has no keys but its default one, which it knows as 0. */
long rule_pkey_mprotect(struct call *call)
{
	if ((int)call->arg[3] != -1 && (int)call->arg[3] != 0)
		return deny(call, EINVAL, "the key is not this domain's; use jenny_key_alloc()");
	return rule_mprotect(call);
}

long rule_pkey_alloc(struct call *call)
{
	return deny(call, ENOSPC, "the monitor holds all keys; use jenny_key_alloc()");
}

long rule_pkey_free(struct call *call)
{
	return deny(call, EINVAL, "the key is not this domain's; use jenny_key_free()");
}
