/*
 *   WRPKRU    0F 01 EF
 *   XRSTOR    0F AE /5, with a memory operand
 *   WRGSBASE  F3, any other prefixes, 0F AE /3, with a register operand
 *
 * On CPUs with APX a REX2 prefix can stand for the 0F, except in XRSTOR.
 */
#include "code/scan.h"
#include "code/vectors.h"

#define ESCAPE 0x0f
#define REX2 0xd5
#define REX2_ESCAPES 0x80
#define REP 0xf3

typedef char block __attribute__((vector_size(16), aligned(1), may_alias));

static bool is_prefix(u8 byte)
{
	return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
	       byte == 0xf0 || byte == 0xf2;
}

/* Extends @hit back to the REP prefix that makes it WRGSBASE, if there is one. */
static bool find_rep(const u8 *bytes, struct hit *hit)
{
	while (hit->start && hit->end - hit->start < INSN_MAX) {
		u8 byte = bytes[--hit->start];

		if (!is_prefix(byte))
			return byte == REP;
	}
	return false;
}

/* Whether the opcode at @at and the byte after it end a hit. */
static bool match(const u8 *bytes, size_t at, struct hit *hit)
{
	u8 opcode = bytes[at], modrm = bytes[at + 1];
	bool escaped = bytes[at - 1] == ESCAPE;

	if (!escaped && !(at >= 2 && bytes[at - 2] == REX2 && (bytes[at - 1] & REX2_ESCAPES)))
		return false;
	*hit = (struct hit){ at - (escaped ? 1 : 2), at + 2, HIT_WRPKRU };
	if (opcode != 0xae)
		return opcode == 0x01 && modrm == 0xef;
	if ((modrm & 0xf8) == 0xd8) {
		hit->kind = HIT_WRGSBASE;
		return find_rep(bytes, hit);
	}
	hit->kind = HIT_XRSTOR;
	return escaped && modrm < 0xc0 && (modrm & 0x38) == 0x28;
}

/* One bit for each of 16 offsets that is worth a closer look. Reads 17 bytes. */
__attribute__((target("sse2"))) static inline u64 candidates(const u8 *bytes)
{
	block first = *(const block *)bytes, second = *(const block *)(bytes + 1);
	block found = (block)((first == (char)0xae) | ((first == 0x01) & (second == (char)0xef)));

	return (u32)__builtin_ia32_pmovmskb128(found);
}

__attribute__((target("sse2"), noinline)) static bool search(const u8 *bytes, size_t size,
							     size_t at, struct hit *hit)
{
	for (; at + 64 < size; at += 64) {
		u64 found = candidates(bytes + at) | candidates(bytes + at + 16) << 16 |
			    candidates(bytes + at + 32) << 32 | candidates(bytes + at + 48) << 48;

		/* The CPU's own prefetcher stops at the end of each page. */
		__builtin_prefetch(bytes + at + PAGE_SIZE / 2);
		for (; found; found &= found - 1)
			if (match(bytes, at + __builtin_ctzl(found), hit))
				return true;
	}
	for (; at + 1 < size; at++)
		if (match(bytes, at, hit))
			return true;
	return false;
}

bool scan_next(const u8 *bytes, size_t size, size_t after, struct hit *hit)
{
	struct vectors saved;
	bool found;

	vectors_save(&saved);
	found = search(bytes, size, after > 2 ? after - 1 : 1, hit);
	vectors_load(&saved);
	return found;
}

bool scan_is_clean(const u8 *bytes, size_t size)
{
	struct hit hit;

	return !scan_next(bytes, size, 0, &hit);
}
