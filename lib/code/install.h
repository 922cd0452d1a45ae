/*
 * Puts code in place. Apart from the decoder's own text, nothing becomes executable anywhere
 * else, so this file's scan is all that safety rests on. Callers hold map_lock.
 */
#ifndef JENNY_INSTALL_H
#define JENNY_INSTALL_H

#include <sys/mman.h>

#include "monitor/map.h"

/* A copy of [start, start + size) in fresh monitor pages, for pages_free(). NULL if none. */
u8 *install_stage(unsigned long start, size_t size);

/*
 * Makes the most of @region executable that is clean and holds @page, and records it. @bytes is
 * its content: staged pages, which move there, or the region itself if it cannot change.
 * Returns -EILSEQ if @page is not clean.
 */
int install_code(struct region region, const u8 *bytes, unsigned long page);

/* The same in place, for as much of @region as an earlier scan has found clean. */
int install_known(struct region region, unsigned long page);

/* Moves staged pages over @region as readable data. */
int install_pending(struct region region, const u8 *bytes);

/* Takes execute rights from @region, and records @state. Only pending code is writable. */
int install_state(struct region region, enum code_state state);

#endif
