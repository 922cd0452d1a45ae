/* The domain's vector registers are live in the monitor, so code that uses SSE saves them. */
#ifndef JENNY_VECTORS_H
#define JENNY_VECTORS_H

#include "base/base.h"

/* Enough for legacy SSE code, which leaves the upper halves of the registers alone. */
struct vectors {
	u16 control;
	u8 x87[22];
	u32 mxcsr;
	u8 registers[484];
} __attribute__((aligned(16)));

__attribute__((target("fxsr"))) static inline void vectors_save(struct vectors *to)
{
	__builtin_ia32_fxsave64(to);
}

__attribute__((target("fxsr"))) static inline void vectors_load(const struct vectors *from)
{
	__builtin_ia32_fxrstor64((void *)from);
}

#endif
