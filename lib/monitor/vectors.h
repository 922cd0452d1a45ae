/* The vector registers, which belong to the domain that the monitor has interrupted. */
#ifndef JENNY_VECTORS_H
#define JENNY_VECTORS_H

#include "base/base.h"

/* All that XSAVE can hold on this CPU but PKRU, and its size. Zero until vectors_init(). */
extern u64 vector_features;
extern u32 vector_size;

/* Asks the CPU, which is slow in a virtual machine. False if it lacks AVX. */
bool vectors_init(void);

/* Puts the registers in their initial state. */
void vectors_reset(u64 features);

#endif
