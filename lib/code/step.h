/* Runs code whose page cannot be executable from translated blocks. Callers hold map_lock. */
#ifndef JENNY_STEP_H
#define JENNY_STEP_H

#include "monitor/thread.h"

/* Moves @regs->rip to a block that runs as much of its stepped page as it can. */
bool step_block(struct regs *regs);

/* The same for one instruction, from any page of code. */
bool step_once(struct regs *regs);

/* The stepped pages of [start, end) may change. */
void step_forget(unsigned long start, unsigned long end);

/* Whether @page holds this thread's block, and that has been forgotten. */
bool step_is_stale(unsigned long page);

#endif
