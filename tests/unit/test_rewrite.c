/* Plans for hits and syscall sites, in a small ELF image with a hole and one function. */
#include <elf.h>

#include "code/rewrite.h"
#include "code_unit.h"

#define BASE 0x7f0000000000UL
#define HOLE (BASE + PAGE_SIZE)
#define TEXT (HOLE + PAGE_SIZE)
#define FUNCTION (TEXT + 16)
#define BYTES(text) (const u8 *)(text), sizeof(text) - 1

static struct file {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	u8 format[4];
	int32_t frames, count, function, entry;
	int32_t length, common, entry_function, size;
	u8 hole[PAGE_SIZE] __attribute__((aligned(PAGE_SIZE)));
	u8 text[2 * PAGE_SIZE];
} file;

static bool read_file(const struct image *image, void *to, unsigned long from, size_t size)
{
	(void)image;
	if (from < BASE || from - BASE > sizeof(file) - size || (from + size > HOLE && from < TEXT))
		return false;
	memcpy(to, (u8 *)&file + (from - BASE), size);
	return true;
}

static const struct image image = { read_file, TEXT, TEXT + sizeof(file.text) };

static void build(unsigned long function, const u8 *bytes, size_t size, bool has_table)
{
	const size_t table = offsetof(struct file, format);

	file = (struct file){
		.header = { .e_ident = ELFMAG, .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2 },
		.segments = { { .p_type = PT_LOAD },
			      { .p_type = has_table ? PT_GNU_EH_FRAME : 0, .p_vaddr = table } },
		.format = { 1, 0x1b, 0x03, 0x3b },
		.count = 1,
		.function = function - BASE - table,
		.entry = offsetof(struct file, length) - table,
		.entry_function = function - BASE - offsetof(struct file, entry_function),
		.size = size,
	};
	memcpy(file.text + (function - TEXT), bytes, size);
	decoder_calls = 0;
}

struct row {
	const u8 *bytes;
	size_t size;
	bool has_table;
	enum remedy remedy;
	u8 start, overwritten, boundaries;
	bool needs_decoder;
	u32 nr;
};

static void check(const struct row *row, struct plan plan)
{
	assert_int_equal(plan.remedy, row->remedy);
	if (plan.remedy == REMEDY_STEP)
		return;
	assert_int_equal(plan.address - FUNCTION, row->start);
	assert_int_equal(plan.overwritten, row->overwritten);
	assert_int_equal(plan.boundaries, row->boundaries);
	assert_int_equal(decoder_calls > 0, row->needs_decoder);
	assert_memory_equal(plan.original, row->bytes + row->start, plan.size);
}

#define ROW(text, ...)                                                                             \
	{                                                                                          \
		BYTES(text), __VA_ARGS__                                                           \
	}
#define STEPS REMEDY_STEP, 0, 0, 0, false

static void plans_for_hits(void **state)
{
	static const struct row rows[] = {
		ROW("\xb8\xee\0\0\0\x31\xd2\x0f\xae\x6c\x24\x40\xc3", false, REMEDY_CALL, 7, 5, 0,
		    false, 0),
		ROW("\x09\xf0\x0f\x01\xef\x31\xc0\xc3", false, REMEDY_SKIP, 2, 3, 0, false, 0),
		ROW("\x90\x0f\x01\xef\xc3", true, REMEDY_SKIP, 1, 3, 0, true, 0),
		ROW("\x90\x0f\x01\xef\xc3", false, STEPS, 0),
		ROW("\xf3\x48\x0f\xae\xd8\xc3", true, REMEDY_TRAP, 0, 5, 0, true, 0),
		ROW("\x90\xb8\x0f\x01\xef\0\xc3", true, REMEDY_MOVE, 1, 5, 0, true, 0),
		ROW("\x41\xc1\xc7\x0f\x01\xef\xc3", true, REMEDY_MOVE, 0, 6, BIT(4), true, 0),
		/* The jump would not fit before the function's end. */
		ROW("\x31\xd2\x0f\xae\x2f\xc3", true, REMEDY_MOVE, 0, 5, BIT(2), true, 0),
		/* Data inside the function. */
		ROW("\xb8\x0f\x01\xef\0\xc3\x06\x06", true, STEPS, 0),
	};
	struct hit hit;

	(void)state;
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		build(FUNCTION, row->bytes, row->size, row->has_table);
		assert_true(scan_next(row->bytes, row->size, 0, &hit));
		check(row, rewrite_plan_hit(&image, FUNCTION + hit.start));
	}
}

static void plans_for_syscall_sites(void **state)
{
	static const struct row rows[] = {
		ROW("\xb8\x6e\0\0\0\x0f\x05\xc3", false, REMEDY_MOVE, 0, 5, 0, false, 0x6e),
		ROW("\x31\xc0\x0f\x05\x48\x3d\0\xf0\xff\xff", false, REMEDY_MOVE, 2, 8, BIT(2),
		    false, 0),
		ROW("\x0f\x05\x90\x89\xc7\xc3", false, STEPS, 0),
		ROW("\xba\x0f\x05\x90\x90\x90\xc3", true, STEPS, 0), /* inside a mov */
		ROW("\x0f\x05\x90\x89\xc7\xc3", true, REMEDY_MOVE, 0, 5, BIT(2) | BIT(3), true, 0),
		ROW("\x0f\x05\xc3", true, STEPS, 0),
		/* These only look as if they loaded the number. */
		ROW("\x41\xb8\0\0\0\0\x0f\x05\xc3", false, STEPS, 0),
		ROW("\xc7\x45\xb8\0\0\0\0\x0f\x05\xc3", false, STEPS, 0),
		ROW("\xc7\x44\x24\xb8\0\0\0\0\x0f\x05\xc3", false, STEPS, 0),
		ROW("\xb8\x6e\0\0\0\x0f\x05\xc3", false, STEPS, 0x27),
		/* The return from a signal. */
		ROW("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", true, REMEDY_MOVE, 0, 7, 0, false, 15),
		ROW("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", false, STEPS, 15),
	};

	(void)state;
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		const u8 *site = memmem(row->bytes, row->size, "\x0f\x05", 2);

		build(FUNCTION, row->bytes, row->size, row->has_table);
		check(row, rewrite_plan_site(&image, FUNCTION + (site + 2 - row->bytes), row->nr));
	}
}

static void no_patch_spans_two_pages(void **state)
{
	unsigned long function = TEXT + PAGE_SIZE - 4;

	(void)state;
	build(function, BYTES("\xb8\x0f\x01\xef\0\xc3"), true);
	assert_int_equal(rewrite_plan_hit(&image, function + 1).remedy, REMEDY_STEP);
	build(function, BYTES("\xb8\x6e\0\0\0\x0f\x05\xc3"), true);
	assert_int_equal(rewrite_plan_site(&image, function + 7, 0x6e).remedy, REMEDY_STEP);
}

static void covered_instructions_do_not_decode(void **state)
{
	struct plan plan = { .remedy = REMEDY_MOVE, .address = FUNCTION, .overwritten = 5 };
	u8 bytes[2 * INSN_MAX] = { 0 };
	struct insn insn;

	(void)state;
	for (plan.boundaries = 0; plan.boundaries < BIT(JUMP_SIZE); plan.boundaries += 2) {
		for (unsigned int attempt = 0; attempt < 20; attempt++) {
			unsigned long stub = rewrite_fit_stub(&plan, BASE - (1 << 29), attempt);

			rewrite_apply(&plan, stub, bytes);
			assert_true(insn_decode(&insn, FUNCTION, bytes, sizeof(bytes)));
			assert_int_equal(insn.target, stub);
			for (int i = 1; i < JUMP_SIZE; i++)
				if (plan.boundaries & BIT(i))
					assert_false(insn_decode(&insn, 0, bytes + i, INSN_MAX));
		}
	}
}

static void damaged_tables_keep_plans_inside_the_code(void **state)
{
	int moves = 0;

	(void)state;
	srandom(1);
	for (int round = 0; round < 20000; round++) {
		struct plan plan;

		build(FUNCTION, BYTES("\x90\xb8\x0f\x01\xef\0\xc3"), true);
		for (int i = pick(8); i >= 0; i--)
			((u8 *)&file)[pick(offsetof(struct file, size) + 4)] = pick(256);
		plan = rewrite_plan_hit(&image, FUNCTION + 2);
		if (plan.remedy == REMEDY_STEP)
			continue;
		assert_in_range(FUNCTION + 2, plan.address, plan.address + plan.size - 1);
		assert_true(plan.address >= TEXT);
		moves++;
	}
	assert_in_range(moves, 1000, 19000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plans_for_hits),
		cmocka_unit_test(plans_for_syscall_sites),
		cmocka_unit_test(no_patch_spans_two_pages),
		cmocka_unit_test(covered_instructions_do_not_decode),
		cmocka_unit_test(damaged_tables_keep_plans_inside_the_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
