/*
 * The kernel does not say whether a signal went to a process or to its group. A witness is a
 * member of the group that nobody has a reason to name, so what it gets went to the group.
 */
#ifndef JENNY_WITNESS_H
#define JENNY_WITNESS_H

#include "base/base.h"

/* All signals must be blocked. */
void witness_start(void);

/* Whether it has had the same signal from the same sender. Ask once for each signal. */
bool witness_saw(int number, int sender);

#endif
