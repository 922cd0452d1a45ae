#include <sys/mman.h>

#include "code/scan.h"
#include "code_unit.h"

#define BYTES(text) (const u8 *)(text), sizeof(text) - 1

/* Reads forward from @start, as the CPU does. Returns where the hit ends, or zero. */
static size_t naive_hit_end(const u8 *bytes, size_t start, size_t size)
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	bool rep = false, rex2;
	size_t at = start;

	while (at < size && (bytes[at] >> 4 == 4 || (bytes[at] && strchr(prefixes, bytes[at]))))
		rep |= bytes[at++] == 0xf3;
	rex2 = at + 1 < size && bytes[at] == 0xd5 && bytes[at + 1] >= 0x80;
	at += rex2;
	if (at + 3 > size || at + 3 - start > INSN_MAX || (!rex2 && bytes[at] != 0x0f))
		return 0;
	if (bytes[at + 1] == 0x01 && bytes[at + 2] == 0xef)
		return at + 3;
	if (bytes[at + 1] != 0xae)
		return 0;
	if (bytes[at + 2] >> 6 == 3)
		return rep && (bytes[at + 2] >> 3 & 7) == 3 ? at + 3 : 0;
	return !rex2 && (bytes[at + 2] >> 3 & 7) == 5 ? at + 3 : 0;
}

static void tells_hits_from_their_neighbours(void **state)
{
	static const struct {
		const u8 *bytes;
		size_t size;
		int kind;
	} rows[] = {
		{ BYTES("\x0f\x01\xef"), HIT_WRPKRU },
		{ BYTES("\xd5\x80\x01\xef"), HIT_WRPKRU },
		{ BYTES("\x0f\xae\x28"), HIT_XRSTOR },
		{ BYTES("\x0f\xae\x6c"), HIT_XRSTOR },
		{ BYTES("\x0f\xae\xaf"), HIT_XRSTOR },
		{ BYTES("\xf3\x0f\xae\xd8"), HIT_WRGSBASE },
		{ BYTES("\xf3\x2e\x66\x48\x49\x0f\xae\xdf"), HIT_WRGSBASE },
		{ BYTES("\xf3............\x0f\xae\xd8"), -1 }, /* 16 bytes long */
		{ BYTES("\xf3...........\x0f\xae\xd8"), HIT_WRGSBASE },
		{ BYTES("\x0f\x01\xee"), -1 }, /* RDPKRU */
		{ BYTES("\x0f\xae\xe8"), -1 }, /* LFENCE */
		{ BYTES("\x0f\xae\x20"), -1 }, /* XSAVE */
		{ BYTES("\x0f\xae\x18"), -1 }, /* STMXCSR */
		{ BYTES("\xf3\x48\x0f\xae\xd0"), -1 }, /* WRFSBASE */
		{ BYTES("\x58\x0f\xae\xdc"), -1 },
	};
	struct hit hit;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		assert_int_equal(scan_next(rows[i].bytes, rows[i].size, 0, &hit),
				 rows[i].kind >= 0);
		if (rows[i].kind < 0)
			continue;
		assert_int_equal(hit.kind, rows[i].kind);
		assert_int_equal(hit.start, 0);
		assert_int_equal(hit.end, rows[i].size);
	}
}

/* The buffers touch unmapped pages in turn, so a read outside them faults. */
static void agrees_with_a_naive_scanner(void **state)
{
	u8 *page = (u8 *)mmap(NULL, 3 * PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
		   PAGE_SIZE;
	int hits = 0;

	(void)state;
	assert_int_equal(mprotect(page, PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
	srandom(1);
	for (int round = 0; round < 5000; round++) {
		size_t size = pick(300);
		u8 *bytes = round % 2 ? page : page + PAGE_SIZE - size;
		bool expected[301] = { 0 }, found[301] = { 0 };
		struct hit hit = { 0 };

		for (size_t i = 0; i < size; i++)
			bytes[i] = pick_byte();
		for (size_t i = 0; i < size; i++)
			expected[naive_hit_end(bytes, i, size)] = true;
		for (; scan_next(bytes, size, hit.end, &hit); hits++) {
			assert_int_equal(naive_hit_end(bytes, hit.start, size), hit.end);
			found[hit.end] = true;
		}
		assert_memory_equal(found + 1, expected + 1, sizeof(found) - 1);
	}
	assert_true(hits > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tells_hits_from_their_neighbours),
		cmocka_unit_test(agrees_with_a_naive_scanner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
