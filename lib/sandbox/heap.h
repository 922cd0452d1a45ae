/* The shared heap. All that describes it lies in the host's memory. */
#ifndef JENNY_SANDBOX_HEAP_H
#define JENNY_SANDBOX_HEAP_H

#include "base/base.h"
#include "jenny.h"

#define HEAP_CLASSES 13
#define BLOCK_MIN 16UL
#define BLOCK_MAX (BLOCK_MIN << (HEAP_CLASSES - 1)) /* a larger one has fresh pages to itself */

struct heap {
	void *slabs; /* a tsearch() tree, by address */
	struct slab *partial[HEAP_CLASSES];
};

/* Frees every block and loan. Needs the library's lock. */
void heap_clear(jenny_lib *lib);

/* Copies within a block, which cannot be freed meanwhile. False if there is no such block. */
struct guest_copy;
bool heap_copy(jenny_lib *lib, const struct guest_copy *copy);

/* How many bytes of a block start at @pointer. */
size_t heap_room(jenny_lib *lib, const void *pointer);

#endif
