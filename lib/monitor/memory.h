/* The monitor's own memory, all of it inside the window. */
#ifndef JENNY_MEMORY_H
#define JENNY_MEMORY_H

#include "base/base.h"
#include "gate/layout.h"

/* A range that wraps around counts as touching the window. */
static inline bool touches_window(unsigned long start, unsigned long size)
{
	return start < WINDOW_END && (start >= WINDOW_START || size > WINDOW_START - start);
}

/* Fresh zeroed pages under @key, readable and writable, above a guard page. NULL if none. */
void *pages_alloc(size_t size, int key);

/* Gives the addresses back. The pages may have been moved away with mremap(). */
void pages_free(void *pages, size_t size);

/* Zeroed memory under the monitor's key, aligned to 16 bytes. NULL if none. */
void *heap_alloc(size_t size);
void heap_free(void *memory, size_t size);

/* -EEXIST if any page of the range is mapped, and -EINVAL if none is. */
long pages_probe(unsigned long start, size_t size);

#endif
