/* The new program's half of exec: all that the kernel would have done for it. */
#ifndef JENNY_LAUNCH_H
#define JENNY_LAUNCH_H

#include "loader/handover.h"
#include "monitor/thread.h"

/* A value from the auxiliary vector on the kernel's initial @stack, or zero. */
unsigned long launch_aux(const unsigned long *stack, unsigned long type);

/* Loads the program for the root domain and closes its descriptors, or ends the process. */
struct regs launch(const struct handover *handover, const unsigned long *stack, u64 random);

#endif
