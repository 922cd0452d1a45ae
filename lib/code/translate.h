/* Turns instructions into clean code that does the same at another address. Pure. */
#ifndef JENNY_TRANSLATE_H
#define JENNY_TRANSLATE_H

#include "code/emit.h"

struct source {
	unsigned long address;
	const u8 *bytes;
	size_t size;
	size_t overwritten; /* this many bytes of the original give way to a patch */
};

/*
 * Translates as many instructions as it can, followed by a jump to the rest, for @address and
 * at most @capacity bytes. Returns the bytes of @source that they took; zero is a failure. The
 * code reads no data of its own, and pushes the original return addresses.
 */
size_t translate(struct output *out, const struct source *source, unsigned long address,
		 size_t capacity);

/* The mark at which the instruction at @origin starts, or NULL. */
const struct mark *mark_find_entry(const struct mark *marks, size_t count, unsigned long origin);

/* The mark that holds at @offset. */
const struct mark *mark_find_at(const struct mark *marks, size_t count, size_t offset);

#endif
