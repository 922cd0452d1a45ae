/* The rules on address ranges, for other rules and for the monitor's own mappings. */
#ifndef JENNY_BASE_MEMORY_H
#define JENNY_BASE_MEMORY_H

#include "monitor/map.h"
#include "syscall/call.h"

/* Whether the caller owns every page of the range. Takes map_lock. */
bool memory_owned(const struct call *call, unsigned long start, unsigned long size);

/* The rest need map_lock. */

/* Zero if the caller may discard or reprotect [start, end). */
long memory_may_change(const struct call *call, unsigned long start, unsigned long end);

/* The same for unmapping it, here or in a fork. */
long memory_may_remove(const struct call *call, unsigned long start, unsigned long end);

/* The same for a new mapping. Sets *vacant if it is allowed only where nothing is mapped. */
long memory_may_place(const struct call *call, unsigned long start, unsigned long end,
		      bool *vacant);

/* Before a call that replaces [start, end), and may leave a hole there if it fails. */
long memory_vacate(unsigned long start, unsigned long end);

/* The attributes of plain memory that @domain maps. It may end up in a shared heap. */
struct region_attr memory_attr(const struct domain *domain);

/* If the kernel chose a place in the window for a mapping, moves it below. Returns where. */
long memory_leave_window(unsigned long start, unsigned long size);

/* mmap() with the arguments in @call, for the owner and key in @attr. */
long memory_map(const struct call *call, struct region_attr attr);
long memory_unmap(const struct call *call, unsigned long start, unsigned long size);

/* mremap() to a fixed address, which must be free unless @replace. */
long memory_move_to(const struct call *call, unsigned long from, unsigned long old_size,
		    unsigned long to, unsigned long size, unsigned long flags, bool replace);

/* Gives mapped pages @prot and @attr, in the page tables and the map. */
long memory_protect(unsigned long start, unsigned long end, int prot, struct region_attr attr);

/* The pages that hold the program's arguments and environment. */
void memory_note_arguments(unsigned long start, unsigned long end);

/* Where the root domain's heap starts, and where it ends now. */
void memory_set_break(unsigned long start, unsigned long end);

#endif
