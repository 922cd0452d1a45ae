/* Moves code between its states, on a fault or before a change to its mapping. */
#include "code/code.h"
#include "code/install.h"
#include "code/known.h"
#include "code/patch.h"
#include "code/scan.h"
#include "code/step.h"
#include "code/stub.h"
#include "mechanism/mechanism.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "monitor/upcalls.h"

#define CHUNK_IN_PLACE (32 * 1024UL)
#define CHUNK_COPIED (32 * 1024UL)
/* Each copy is a mapping, and a thousand guests must stay within the kernel's limit on those. */
#define CHUNK_OF_GUEST (128 * 1024UL)
/* Scanning this much costs less than the faults that would admit it piece by piece. */
#define SMALL_CODE (256 * 1024UL)

/* A process that starts this many others scans its libc whole, so that they need not. */
#define MANY_CHILDREN 3
#define SHARED_CODE (2048 * 1024UL)

/* Bits of a page fault's error code. */
#define FAULT_WRITE 0x02
#define FAULT_FETCH 0x10

/* Bounds all code that was ever writable. They only widen, so they are read without a lock. */
static unsigned long writable_start, writable_end;

static struct region clip(struct region region, unsigned long address, size_t unit)
{
	region.start = max(region.start, round_down(address, unit));
	region.end = min(region.end, round_down(address, unit) + unit);
	return region;
}

static bool runs_in_place(struct region region)
{
	return (region.attr.flags & REGION_STABLE) && !mechanism_needs_sites();
}

static int scan_in_place(struct region chunk, unsigned long page)
{
	/* Fails past the end of the file, where reading would raise SIGBUS. */
	long error = sys(madvise, chunk.start, chunk.end - chunk.start, MADV_POPULATE_READ);

	return error ? -EFAULT : install_code(chunk, (const u8 *)chunk.start, page);
}

/* Admits what is known of @region around @page, or else what a scan of @chunk finds. */
static int admit_in_place(struct region region, struct region chunk, unsigned long page)
{
	int error = install_known(region, page) ? scan_in_place(chunk, page) : 0;

	if (!error)
		known_learn(map_find(page));
	return error;
}

static int admit_copy(struct region chunk, unsigned long page)
{
	size_t size = chunk.end - chunk.start;
	u8 *copy = install_stage(chunk.start, size);
	int error;

	if (!copy)
		return -EFAULT;
	patch_mark_sites(chunk, copy);
	error = install_code(chunk, copy, page);
	pages_free(copy, size);
	return error;
}

/* Leaves the page live, or else stepped. */
static int admit(struct region region, unsigned long page)
{
	struct region single = clip(region, page, PAGE_SIZE);
	int error;

	if (region.attr.prot & PROT_WRITE) {
		/* Stop other threads' stores first: the copy would lose them. */
		error = install_state(single, CODE_STEPPED);
		if (!error)
			admit_copy(single, page);
		return error;
	}
	if (runs_in_place(region))
		error = admit_in_place(region, clip(region, page, CHUNK_IN_PLACE), page);
	else
		error = admit_copy(
			clip(region, page, region.attr.owner ? CHUNK_OF_GUEST : CHUNK_COPIED),
			page);
	/* With no mapping to spare, none can be split. */
	if (error == -ENOMEM && runs_in_place(region))
		error = admit_in_place(region, region, page);
	if (error && patch_repair(single)) {
		single.attr.code = CODE_STEPPED;
		map_set(single.start, single.end, single.attr);
	}
	return 0;
}

static void admit_whole(unsigned long start, unsigned long end, size_t limit)
{
	for_each_region(region, start, end) {
		if (region.attr.code != CODE_PENDING || !runs_in_place(region) ||
		    region.end - region.start > limit || !config.guard_code)
			continue;
		/* Each round gets as far as the next page with a hit, which stays pending. */
		while (region.start < region.end)
			region.start = admit_in_place(region, region, region.start) ?
					       region.start + PAGE_SIZE :
					       map_find(region.start).end;
	}
}

void code_admit_small(unsigned long start, unsigned long end)
{
	admit_whole(start, end, SMALL_CODE);
}

void code_note_child(void)
{
	static unsigned long children;

	if (__atomic_add_fetch(&children, 1, __ATOMIC_RELAXED) != MANY_CHILDREN)
		return;
	lock(&map_lock);
	for_each_region(region, 0, USER_END)
		if (region.attr.file)
			admit_whole(region.start, region.end, SHARED_CODE);
	unlock(&map_lock);
}

static int withdraw(struct region region)
{
	if (region.attr.code == CODE_STEPPED)
		step_forget(region.start, region.end);
	return install_state(region, CODE_PENDING);
}

static bool is_admitted(struct region_attr attr)
{
	return attr.code > CODE_PENDING && !(attr.flags & REGION_FIXED);
}

int code_withdraw(unsigned long start, unsigned long end)
{
	int error = patch_revert(start, end);

	if (error || !config.guard_code)
		return error;
	for_each_region(region, start, end) {
		error = is_admitted(region.attr) ? withdraw(region) : 0;
		if (error)
			return error;
	}
	return 0;
}

static bool handle_fetch(struct regs *regs, unsigned long page)
{
	struct region region = map_find(page);
	bool writable = region.attr.prot & PROT_WRITE;

	/* A block is disabled under a running thread when its source changes. */
	if (region.attr.flags & REGION_FIXED)
		return step_is_stale(page) && stub_leave(regs);
	if (region.attr.code == CODE_NONE)
		return false;
	if (writable && (current()->domain->pkru & pkru_no_access(region.attr.key)))
		return false;
	if (region.attr.code == CODE_PENDING) {
		/* The stack's top page is about to be written again, and must stay able to grow. */
		if (writable && page == round_down(regs->rsp, PAGE_SIZE))
			return step_once(regs);
		/* It fails for part of a huge page, or when the kernel has no mappings to spare. */
		if (admit(region, page))
			return step_once(regs);
	}
	return map_find(page).attr.code == CODE_LIVE || step_block(regs);
}

static bool handle_write(struct regs *regs, unsigned long page)
{
	struct region region = clip(map_find(page), page, PAGE_SIZE);
	int key = region.attr.key;

	if (region.attr.code == CODE_NONE || !(region.attr.prot & PROT_WRITE))
		return false;
	if (current()->domain->pkru & (pkru_no_access(key) | pkru_no_write(key)))
		return false;
	/* If the page is pending, another thread got here first. */
	if (withdraw(region))
		return false;
	stub_leave(regs);
	/* A store to its own page would need that page writable and executable at once. */
	if (regs->rip + INSN_MAX > page && regs->rip < region.end)
		return step_once(regs);
	return true;
}

bool code_handle_fault(struct regs *regs, const struct signal_info *info, unsigned long error)
{
	unsigned long page = round_down(info->address, PAGE_SIZE);
	bool denied = info->signal == SIGSEGV && info->code == SEGV_ACCERR && config.guard_code;
	bool handled = false;

	lock(&map_lock);
	if (info->signal == SIGILL && info->code > 0)
		handled = patch_redirect(regs);
	else if (info->signal == SIGTRAP && info->code == TRAP_TRACE)
		handled = stub_hides_step(regs->rip);
	else if (denied && (error & FAULT_FETCH))
		handled = handle_fetch(regs, page);
	else if (denied && (error & FAULT_WRITE))
		handled = handle_write(regs, page);
	unlock(&map_lock);
	return handled;
}

void code_note_writable(unsigned long start, unsigned long end)
{
	bool first = !writable_end;

	WRITE_ONCE(writable_start, first ? start : min(start, writable_start));
	WRITE_ONCE(writable_end, max(end, writable_end));
	if (first)
		domain_refresh_calls();
}

bool code_has_writable(void)
{
	return READ_ONCE(writable_end);
}

bool code_prepare_write(unsigned long start, size_t size)
{
	unsigned long end = READ_ONCE(writable_end);
	bool changed = false;

	if (start >= end || !size)
		return false;
	end = round_up(start + min(size, end - start), PAGE_SIZE);
	if (end <= READ_ONCE(writable_start))
		return false;
	lock(&map_lock);
	for_each_region(region, round_down(start, PAGE_SIZE), end)
		if (is_admitted(region.attr) && (region.attr.prot & PROT_WRITE))
			changed |= !withdraw(region);
	unlock(&map_lock);
	return changed;
}
