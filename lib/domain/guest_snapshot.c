/*
 * A reset puts back the memory that a guest had when it first parked. Those mappings are sealed,
 * so their contents are all that can have changed.
 */
#include <sys/mman.h>

#include "code/code.h"
#include "domain/dcall.h"
#include "domain/guest.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/request.h"
#include "domain/visit.h"
#include "filters/base/rules.h"
#include "gate/gate.h"
#include "monitor/map.h"
#include "monitor/memory.h"

/* Fewer zero pages than this are quicker to copy than to map anew. */
#define ZERO_RUN_MIN (4 * PAGE_SIZE)
/* Every page of it is read, with the map locked. */
#define WRITABLE_MAX BIT(31)
#define FLAGS_OF_SURVIVORS (REGION_FIXED | REGION_KEPT | REGION_SEALED)

struct piece {
	struct piece *next;
	unsigned long start, size;
	char *bytes; /* NULL for zeros */
};

void guest_drop_snapshot(struct guest *guest)
{
	for (struct piece *piece; (piece = guest->snapshot);) {
		guest->snapshot = piece->next;
		heap_free(piece->bytes, piece->size);
		heap_free(piece, sizeof(*piece));
	}
}

static long keep(struct guest *guest, unsigned long start, unsigned long end, bool zeros)
{
	struct piece *piece;

	if (start == end)
		return 0;
	piece = heap_alloc(sizeof(*piece));
	if (!piece)
		return -ENOMEM;
	*piece = (struct piece){ guest->snapshot, start, end - start,
				 zeros ? NULL : heap_alloc(end - start) };
	guest->snapshot = piece;
	if (zeros)
		return 0;
	return piece->bytes ? gate_copy(piece->bytes, (void *)start, piece->size, PKRU_MONITOR) :
			      -ENOMEM;
}

/* A page past the end of its file counts as zeros. */
static bool is_blank(unsigned long address)
{
	u64 page[PAGE_SIZE / sizeof(u64)], bits = 0;

	if (gate_copy(page, (void *)address, PAGE_SIZE, PKRU_MONITOR))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(page); i += 4)
		bits |= page[i] | page[i + 1] | page[i + 2] | page[i + 3];
	return !bits;
}

static long keep_range(struct guest *guest, unsigned long start, unsigned long end)
{
	unsigned long live = round_down(guest->first.rsp, PAGE_SIZE), blank;
	long error = 0;

	if (start == guest->stack && live > start && live < end) {
		error = keep(guest, start, live, true);
		start = live;
	}
	sys(madvise, start, end - start, MADV_POPULATE_READ);
	blank = start;
	for (unsigned long at = start; !error && at <= end; at += PAGE_SIZE) {
		if (at < end && is_blank(at))
			continue;
		if (at - blank >= ZERO_RUN_MIN) {
			error = keep(guest, start, blank, false) ?: keep(guest, blank, at, true);
			start = at;
		}
		blank = at + PAGE_SIZE;
	}
	return error ?: keep(guest, start, end, false);
}

struct taking {
	struct guest *guest;
	size_t writable;
	long error;
};

static bool seal_one(struct region *region, void *context)
{
	struct taking *taking = context;
	struct region copy = *region;

	if (copy.attr.flags & FLAGS_OF_SURVIVORS)
		return false;
	copy.attr.flags |= REGION_SEALED;
	map_set(copy.start, copy.end, copy.attr);
	if (copy.attr.prot & PROT_WRITE) {
		taking->writable += copy.end - copy.start;
		taking->error = taking->writable > WRITABLE_MAX ?
					-E2BIG :
					keep_range(taking->guest, copy.start, copy.end);
	}
	return true;
}

long guest_take_snapshot(struct domain *domain)
{
	struct taking taking = { .guest = domain->guest };

	lock(&map_lock);
	while (!taking.error && map_each_owned(domain->id, seal_one, &taking))
		;
	unlock(&map_lock);
	return taking.error;
}

static long restore(const struct piece *piece, int key)
{
	long error = code_withdraw(piece->start, piece->start + piece->size);

	if (error || piece->bytes)
		return error ?:
			       gate_copy((void *)piece->start, piece->bytes, piece->size,
					 PKRU_MONITOR);
	if (is_error(sys(mmap, piece->start, piece->size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1)))
		fatal("stopped: a library's memory cannot be mapped anew; raise vm.max_map_count");
	return sys(pkey_mprotect, piece->start, piece->size, PROT_READ | PROT_WRITE, key);
}

long request_guest_reset(struct call *call)
{
	struct domain *domain;
	struct guest *guest;
	long error = guest_find(call, &domain);

	if (error)
		return error;
	guest = domain->guest;
	if (!domain_governs(call->domain, domain))
		return refuse(EPERM, "a sealed library cannot be reset; close it and open another");
	if (!guest->started || !domain->failed || !dcall_close(domain))
		return refuse(EBUSY, "the library is still running");
	visit_end_everywhere(domain);
	guest_drop_contexts(guest);
	base_rules_forget_domain(domain->id);
	pages_unmap_except(domain->id, FLAGS_OF_SURVIVORS);
	lock(&map_lock);
	for (const struct piece *piece = guest->snapshot; piece && !error; piece = piece->next)
		error = restore(piece, domain->key);
	unlock(&map_lock);
	if (error)
		return refuse(ENOMEM, "no memory to reset the library");
	guest->contexts = 0;
	guest->stopped = false;
	WRITE_ONCE(domain->failed, false);
	if (!key_is_parked(domain))
		dcall_open(domain);
	return 0;
}
