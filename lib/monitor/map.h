/*
 * The memory map. It records only what is special: an address outside the window and outside
 * every region is unmapped, or plain private memory of the root domain under key 0.
 */
#ifndef JENNY_MAP_H
#define JENNY_MAP_H

#include "base/base.h"
#include "monitor/lock.h"

/* Only CODE_LIVE pages are executable in the page tables, and those are never writable. */
enum code_state {
	CODE_NONE,
	CODE_PENDING, /* asked to be executable; scanned when first run */
	CODE_LIVE,
	CODE_STEPPED, /* holds a hit that cannot be removed; runs from translated copies */
};

#define REGION_SHARED 0x01
#define REGION_STABLE 0x02 /* untouched pages of a file that this process cannot change */
#define REGION_SEALED 0x04 /* by mseal() */
#define REGION_FIXED 0x08 /* placed by the monitor or the kernel; no domain may change it */
#define REGION_SHM 0x10 /* from shmat() */
#define REGION_HUGE 0x20
#define REGION_STACK 0x40 /* the room that the first thread's stack may grow into */
#define REGION_COPIED 0x80 /* code that was replaced by an anonymous copy */
#define REGION_TEXT 0x100 /* code from a file that has never been writable */
#define REGION_KEPT 0x200 /* mapped for a guest by its host, which alone may change it */

struct region_attr {
	u16 owner; /* a domain id */
	u8 key;
	u8 prot; /* as the domain asked; not kept for data under key 0 */
	u8 code; /* enum code_state */
	u8 file; /* REGION_STABLE: see code/known.h */
	u16 flags;
	unsigned long origin; /* REGION_SHM, or with a file: where offset 0 would lie */
};

struct region {
	unsigned long start, end;
	struct region_attr attr;
};

/* Guards the map and the page tables behind it: hold it across check, call and bookkeeping. */
extern struct lock map_lock;

/*
 * The longest run of like pages that holds @address. A gap between recorded regions comes
 * back with all attributes zero.
 */
struct region map_find(unsigned long address);

/* Each run within [from, to), clipped to it. The body may change the map. */
#define for_each_region(r, from, to) for (struct region r = { .end = (from) }; map_next(&(r), to);)
bool map_next(struct region *region, unsigned long end);

/*
 * Calls @visit for each recorded region of a domain, until it returns true. It may
 * change the region's key in place. If it changes the map in any other way, it must return true.
 */
bool map_each_owned(int owner, bool (*visit)(struct region *region, void *context), void *context);

/* Keeps a domain from choosing the shape of the tree. */
void map_seed(u64 random);

/* Records page-aligned [start, end); zero attributes erase. Out of memory is fatal. */
void map_set(unsigned long start, unsigned long end, struct region_attr attr);

#endif
