/* Changes to code that is not writable. Callers hold map_lock. */
#ifndef JENNY_PATCH_H
#define JENNY_PATCH_H

#include "monitor/map.h"
#include "monitor/thread.h"

/* Admits one pending page, with each of its hits patched away. */
int patch_repair(struct region page);

/* Where no mechanism catches syscalls, makes those in @copy of a file's code trap. */
void patch_mark_sites(struct region region, u8 *copy);

/* Gives the patched pages of [start, end) their own bytes back. */
int patch_revert(unsigned long start, unsigned long end);

/* If @regs->rip is an instruction that a jump covers, moves it to the stub. */
bool patch_redirect(struct regs *regs);

#endif
