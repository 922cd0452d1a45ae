#include "code/install.h"
#include "code/code.h"
#include "code/known.h"
#include "code/scan.h"
#include "gate/gate.h"
#include "monitor/config.h"
#include "monitor/memory.h"

#define EDGE (INSN_MAX - 1UL)

bool code_has_hit(const void *start, size_t size)
{
	return !scan_is_clean(start, size);
}

u8 *install_stage(unsigned long start, size_t size)
{
	u8 *copy = pages_alloc(size, KEY_MONITOR);

	if (!copy)
		return NULL;
	/* One call is cheaper than a fault for each page. */
	if (size > PAGE_SIZE)
		sys(madvise, copy, size, MADV_POPULATE_WRITE);
	if (!gate_copy(copy, (void *)start, size, PKRU_MONITOR))
		return copy;
	pages_free(copy, size);
	return NULL;
}

/* Whether no hit spans the edge between @ours and the @neighbour's bytes, if those can run. */
static bool edge_is_clean(const u8 *ours, unsigned long neighbour, bool neighbour_first)
{
	u8 joined[2 * EDGE];
	struct hit hit;

	if (neighbour >= USER_END || map_find(neighbour).attr.code != CODE_LIVE)
		return true;
	if (gate_copy(joined + (neighbour_first ? EDGE : 0), ours, EDGE, PKRU_MONITOR) ||
	    gate_copy(joined + (neighbour_first ? 0 : EDGE), (void *)neighbour, EDGE, PKRU_MONITOR))
		return false;
	return !scan_next(joined, sizeof(joined), EDGE, &hit) || hit.start >= EDGE;
}

/* Shrinks clean @region until no hit lies across its edges. False if that loses @page. */
static bool keep_clean_edges(struct region *region, const u8 *bytes, unsigned long page)
{
	const u8 *end = bytes + (region->end - region->start);

	/* A page that is left out is not executable, so the edge that it leaves is safe. */
	if (!edge_is_clean(bytes, region->start - EDGE, true))
		region->start += PAGE_SIZE;
	if (!edge_is_clean(end - EDGE, region->end, false))
		region->end -= PAGE_SIZE;
	return region->start <= page && page < region->end;
}

/* The same for a region that has yet to be scanned. */
static bool keep_clean_part(struct region *region, const u8 *bytes, unsigned long page)
{
	unsigned long base = region->start;
	struct hit hit = { 0 };

	while (scan_next(bytes, region->end - base, hit.end, &hit)) {
		if (base + hit.start < page)
			region->start = round_down(base + hit.start, PAGE_SIZE) + PAGE_SIZE;
		else if (base + hit.end > page + PAGE_SIZE)
			region->end = round_down(base + hit.end - 1, PAGE_SIZE);
		else
			return false;
	}
	return keep_clean_edges(region, bytes + (region->start - base), page);
}

/* mremap() swaps the pages in one step, so a running thread sees the old ones or the new. */
static int place(struct region region, const u8 *bytes, int prot)
{
	size_t size = region.end - region.start;
	long result = sys(pkey_mprotect, bytes, size, prot, region.attr.key);

	/* The kernel may have stopped halfway, and no edge is checked against a pending page. */
	if (result && (prot & PROT_EXEC) && (unsigned long)bytes == region.start &&
	    sys(pkey_mprotect, bytes, size, PROT_READ, region.attr.key))
		fatal("stopped: half of a mapping stays executable; raise vm.max_map_count");
	if (!result && (unsigned long)bytes != region.start) {
		result =
			sys(mremap, bytes, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, region.start);
		region.attr.flags = (region.attr.flags & ~REGION_STABLE) | REGION_COPIED;
	}
	if (is_error(result))
		return (int)result;
	map_set(region.start, region.end, region.attr);
	return 0;
}

int install_code(struct region region, const u8 *bytes, unsigned long page)
{
	unsigned long base = region.start;

	if (config.guard_code && !keep_clean_part(&region, bytes, page))
		return -EILSEQ;
	region.attr.code = CODE_LIVE;
	return place(region, bytes + (region.start - base), PROT_READ | PROT_EXEC);
}

int install_known(struct region region, unsigned long page)
{
	region = known_around(region, page);
	if (region.start == region.end ||
	    !keep_clean_edges(&region, (const u8 *)region.start, page))
		return -ENOENT;
	region.attr.code = CODE_LIVE;
	return place(region, (const u8 *)region.start, PROT_READ | PROT_EXEC);
}

int install_pending(struct region region, const u8 *bytes)
{
	region.attr.code = CODE_PENDING;
	return place(region, bytes, PROT_READ);
}

int install_state(struct region region, enum code_state state)
{
	int writable = state == CODE_PENDING ? region.attr.prot & PROT_WRITE : 0;

	region.attr.code = state;
	return place(region, (const u8 *)region.start, PROT_READ | writable);
}
