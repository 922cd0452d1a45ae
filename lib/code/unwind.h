/* Finds functions through the unwind tables of a mapped ELF file, which are hostile. Pure. */
#ifndef JENNY_UNWIND_H
#define JENNY_UNWIND_H

#include "base/base.h"

/* An address space, as the program sees it. */
struct image {
	bool (*read)(const struct image *image, void *to, unsigned long from, size_t size);
	unsigned long code_start, code_end; /* the executable segment in question */
};

/* The bounds of the function that holds @address. They lie within the segment. */
bool unwind_find_function(const struct image *image, unsigned long address, unsigned long *start,
			  unsigned long *end);

#endif
