/* Finds the byte sequences that could change PKRU or the GS base, at any offset. Pure. */
#ifndef JENNY_SCAN_H
#define JENNY_SCAN_H

#include "base/base.h"

/* No instruction is longer, so no hit is. */
#define INSN_MAX 15

enum hit_kind {
	HIT_WRPKRU,
	HIT_XRSTOR,
	HIT_WRGSBASE
};

/* The shortest run of bytes that the CPU would take for the instruction. */
struct hit {
	size_t start, end;
	enum hit_kind kind;
};

/* Finds the first hit that lies wholly in the buffer and ends beyond offset @after. */
bool scan_next(const u8 *bytes, size_t size, size_t after, struct hit *hit);

bool scan_is_clean(const u8 *bytes, size_t size);

#endif
