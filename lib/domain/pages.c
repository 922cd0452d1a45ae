#include <sys/mman.h>

#include "code/code.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "filters/base/memory.h"
#include "gate/gate.h"
#include "monitor/config.h"
#include "monitor/memory.h"

struct selection {
	int key;
	int target; /* a new key or owner */
	int spared; /* flags */
	long error;
};

static bool is_selected(const struct region *region, const struct selection *selection)
{
	return (selection->key < 0 || region->attr.key == selection->key) &&
	       !(region->attr.flags & selection->spared);
}

static bool for_selected(int owner, struct selection *selection,
			 bool (*visit)(struct region *region, void *selection), bool until_none)
{
	bool stopped;

	lock(&map_lock);
	do
		stopped = map_each_owned(owner, visit, selection);
	while (stopped && until_none);
	unlock(&map_lock);
	return stopped;
}

long pages_map_fixed(struct domain *domain, size_t size, size_t guard)
{
	const struct call call = {
		.domain = domain,
		.arg = { 0, size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1 },
	};
	struct region_attr attr = { .owner = domain->id, .flags = REGION_FIXED };
	long start;

	lock(&map_lock);
	start = memory_map(&call, attr);
	attr.key = domain->key;
	if (!is_error(start) &&
	    memory_protect(start + guard, start + size, PROT_READ | PROT_WRITE, attr)) {
		sys(munmap, start, size);
		map_set(start, start + size, (struct region_attr){ 0 });
		start = -ENOMEM;
	}
	unlock(&map_lock);
	return start;
}

/* Pages that stayed would pass for the root's, under a key that goes to someone else. */
static void unmap(unsigned long start, unsigned long end)
{
	if (code_withdraw(start, end) || sys(munmap, start, end - start))
		fatal("stopped: a domain's memory cannot be unmapped; raise vm.max_map_count");
	map_set(start, end, (struct region_attr){ 0 });
}

void pages_unmap(unsigned long start, size_t size)
{
	lock(&map_lock);
	unmap(start, start + size);
	unlock(&map_lock);
}

static bool unmap_one(struct region *region, void *selection)
{
	/* A stub goes with the code that it serves. */
	if (!is_selected(region, selection) ||
	    ((region->attr.flags & REGION_FIXED) && region->attr.code))
		return false;
	unmap(region->start, region->end);
	return true;
}

void pages_unmap_all(int owner, int key)
{
	for_selected(owner, &(struct selection){ .key = key }, unmap_one, true);
}

void pages_unmap_except(int owner, int flags)
{
	for_selected(owner, &(struct selection){ .key = -1, .spared = flags }, unmap_one, true);
}

static bool find_one(struct region *region, void *selection)
{
	return is_selected(region, selection);
}

bool pages_exist(int owner, int key)
{
	return for_selected(owner, &(struct selection){ .key = key }, find_one, false);
}

static bool change_one(struct region *region, void *context)
{
	const struct selection *selection = context;
	struct region_attr attr = region->attr;

	if (!is_selected(region, selection))
		return false;
	attr.owner = selection->target;
	map_set(region->start, region->end, attr);
	return true;
}

void pages_change_owner(int owner, int key, int new_owner)
{
	if (owner != new_owner)
		for_selected(owner, &(struct selection){ .key = key, .target = new_owner },
			     change_one, true);
}

/* What the page tables say. */
static int real_prot(struct region_attr attr)
{
	if (attr.code == CODE_LIVE)
		return PROT_READ | PROT_EXEC;
	if (attr.code == CODE_STEPPED)
		return PROT_READ;
	if (attr.code == CODE_PENDING)
		return PROT_READ | (attr.prot & PROT_WRITE);
	return attr.prot & PROT_EXEC ? attr.prot | PROT_READ : attr.prot;
}

/* After a fork any part may be gone, and the kernel stops at the first hole. */
static void rekey_range(unsigned long start, size_t size, int prot, int key)
{
	size_t half = round_down(size / 2, PAGE_SIZE);
	long overlap;

	if (!size || !sys(pkey_mprotect, start, size, prot, key))
		return;
	overlap = pages_probe(start, size);
	if (overlap == -EINVAL)
		return;
	if (overlap != -EEXIST || !half || !sys(msync, start, size, MS_ASYNC))
		fatal("stopped: a domain's memory cannot change its key; raise vm.max_map_count");
	rekey_range(start, half, prot, key);
	rekey_range(start + half, size - half, prot, key);
}

/* Neighbours with the same rights, which one call can give their key. */
struct run {
	struct selection selection;
	unsigned long start, end;
	int prot;
};

static void end_run(const struct run *run)
{
	rekey_range(run->start, run->end - run->start, run->prot, run->selection.target);
}

static bool rekey_one(struct region *region, void *context)
{
	struct run *run = context;
	int prot = real_prot(region->attr);

	if (!is_selected(region, &run->selection))
		return false;
	region->attr.key = run->selection.target;
	/* Pages that nobody can reach get their key with their next rights. */
	if (!region->attr.prot)
		return false;
	if (prot != run->prot || (region->start != run->end && region->end != run->start)) {
		end_run(run);
		*run = (struct run){ run->selection, region->start, region->end, prot };
	}
	run->start = min(run->start, region->start);
	run->end = max(run->end, region->end);
	return false;
}

void pages_rekey(struct domain *domain, int key, int new_key)
{
	struct run run = { .selection = { .key = key, .target = new_key } };

	lock(&map_lock);
	map_each_owned(domain->id, rekey_one, &run);
	end_run(&run);
	domain->key = new_key;
	unlock(&map_lock);
}

static bool is_zero(const u64 *page)
{
	for (size_t i = 0; i < PAGE_SIZE / sizeof(*page); i++)
		if (page[i])
			return false;
	return true;
}

/* A thread that writes meanwhile faults, waits for the lock, and tries again. */
static long renew(const struct region *region)
{
	size_t size = region->end - region->start;
	char *fresh = pages_alloc(size, KEY_MONITOR);
	u64 page[PAGE_SIZE / sizeof(u64)];
	long error = fresh ? sys(pkey_mprotect, region->start, size, PROT_READ, region->attr.key) :
			     -ENOMEM;

	for (size_t at = 0; !error && at < size; at += PAGE_SIZE)
		if (!gate_copy(page, (char *)region->start + at, PAGE_SIZE, PKRU_MONITOR) &&
		    !is_zero(page))
			memcpy(fresh + at, page, PAGE_SIZE);
	error = error ?: sys(pkey_mprotect, fresh, size, real_prot(region->attr), region->attr.key);
	error = error ?:
			sys(mremap, fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
			    region->start);
	if (fresh)
		pages_free(fresh, size);
	if (!is_error(error))
		return 0;
	sys(pkey_mprotect, region->start, size, real_prot(region->attr), region->attr.key);
	return error;
}

static bool renew_one(struct region *region, void *context)
{
	struct selection *selection = context;
	struct region_attr attr = region->attr;

	/* Admitted code is a copy already, or comes from a file that nobody here can change. */
	if (!is_selected(region, selection) || attr.code == CODE_LIVE ||
	    (attr.flags & (REGION_SHARED | REGION_STABLE)) ||
	    ((attr.flags & REGION_FIXED) && !attr.prot))
		return false;
	keys_note_change();
	selection->error = renew(region);
	return selection->error;
}

long pages_renew(int owner, int key)
{
	struct selection selection = { .key = key };

	for_selected(owner, &selection, renew_one, false);
	return selection.error;
}

long pages_detach(int fd, unsigned long start, unsigned long end)
{
	struct selection selection = { .key = -1 };

	lock(&map_lock);
	if (!code_file_is_stable(fd))
		for_each_region(region, start, end)
			if (region.attr.key && renew_one(&region, &selection))
				break;
	unlock(&map_lock);
	return selection.error;
}

static void share(struct region region, int key)
{
	if (!region.attr.prot)
		region.attr.prot = PROT_READ;
	region.attr.key = key;
	if (!sys(pkey_mprotect, region.start, region.end - region.start, real_prot(region.attr),
		 key))
		map_set(region.start, region.end, region.attr);
}

/* If the kernel has sealed it, a domain that calls it faults, and its dcall fails. */
void pages_share_vdso(void)
{
	lock(&map_lock);
	for_each_region(region, LOW_END, USER_END)
		if (region.attr.flags == REGION_FIXED && region.attr.key == KEY_ROOT)
			share(region, KEY_PUBLIC);
	unlock(&map_lock);
}

void pages_share_constants(unsigned long start, unsigned long end, int key)
{
	lock(&map_lock);
	for_each_region(region, start, end)
		if (region.attr.owner == DOMAIN_ROOT && region.attr.key == KEY_ROOT &&
		    !(region.attr.prot & PROT_WRITE) &&
		    !(region.attr.flags & (REGION_FIXED | REGION_SHARED | REGION_STACK)))
			share(region, key);
	unlock(&map_lock);
}

void pages_seal(int key)
{
	lock(&map_lock);
	for_each_region(region, LOW_END, USER_END) {
		region.attr.flags |= REGION_SEALED;
		if (region.attr.key == key && !(region.attr.flags & REGION_FIXED))
			map_set(region.start, region.end, region.attr);
	}
	unlock(&map_lock);
}
