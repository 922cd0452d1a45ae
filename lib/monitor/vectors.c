#include <cpuid.h>

#include "gate/gate.h"
#include "monitor/vectors.h"

u64 vector_features;
u32 vector_size;

/* An XSAVE image with an empty header, and the control words that a program starts with. */
const struct {
	u32 words[(512 + 64) / sizeof(u32)];
} __attribute__((aligned(64))) initial_vectors = { .words = { [0] = 0x37f, [6] = 0x1f80 } };

__attribute__((target("xsave"))) bool vectors_init(void)
{
	u32 unused[3];

	__cpuid_count(0xd, 0, unused[0], vector_size, unused[1], unused[2]);
	vector_features = __builtin_ia32_xgetbv(0) & ~XFEATURE_PKRU;
	return (vector_features & XFEATURES_AVX) == XFEATURES_AVX;
}

void vectors_reset(u64 features)
{
	gate_load_vectors((unsigned long)&initial_vectors, features, PKRU_MONITOR);
}
