/* Puts an ELF program into a domain's memory. Nothing here changes what the process shares. */
#ifndef JENNY_LOAD_H
#define JENNY_LOAD_H

#include "monitor/map.h"
#include "syscall/call.h"

/* One file in memory. */
struct loaded_file {
	unsigned long start, end; /* all of its pages */
	unsigned long bias; /* added to the addresses that it was linked for */
	unsigned long entry, segments, segment_count;
	bool executable_stack;
};

struct loaded {
	struct loaded_file program, interpreter; /* the second is all zero if there is none */
	unsigned long entry; /* of the first instruction */
};

/*
 * Maps the files that two pinned descriptors name; @interpreter may be -1. A program that can
 * move goes near @hint, if the caller may give one. Takes map_lock. Returns 0, or a negative
 * errno with nothing left mapped.
 */
long load_program(const struct call *call, struct region_attr attr, int program, int interpreter,
		  unsigned long hint, struct loaded *loaded);

/* Arrays that the monitor can read and trust, of addresses in the domain's memory. */
struct load_vectors {
	const unsigned long *argv, *envp; /* each ends with zero */
	const unsigned long *auxv; /* pairs that end with AT_NULL */
	const char *path; /* for AT_EXECFN; it is copied */
};

/* Copies @size bytes to just below *@top, as the caller, and lowers *@top. 0 or -EFAULT. */
long load_push(const struct call *call, unsigned long *top, const void *data, size_t size);

/*
 * Writes what a program's entry point expects below *@top, which becomes its stack pointer.
 * Entries of the auxiliary vector that describe the program get their values from @loaded.
 */
long load_stack(const struct call *call, unsigned long *top, const struct loaded *loaded,
		const struct load_vectors *vectors);

#endif
