/* Whatever the code and its unwind tables hold, plans stay inside it and translations are clean. */
#include <elf.h>

#include "code/rewrite.h"
#include "code/translate.h"
#include "fuzz.h"
#include "unit/code_unit.h"

#define BASE 0x7f0000000000UL
#define TEXT (BASE + PAGE_SIZE)
#define CODE_MAX 256

struct tables {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	u8 format[4];
	int32_t frames, count, function, entry;
	int32_t length, common, entry_function, size;
};

static u8 file[3 * PAGE_SIZE];

static bool read_file(const struct image *image, void *to, unsigned long from, size_t size)
{
	(void)image;
	if (size > sizeof(file) || from - BASE > sizeof(file) - size)
		return false;
	memcpy(to, file + (from - BASE), size);
	return true;
}

static const struct image image = { read_file, TEXT, BASE + sizeof(file) };

static void describe(unsigned long function, size_t size)
{
	const size_t table = offsetof(struct tables, format);
	const struct tables tables = {
		.header = { .e_ident = ELFMAG, .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2 },
		.segments = { { .p_type = PT_LOAD },
			      { .p_type = PT_GNU_EH_FRAME, .p_vaddr = table } },
		.format = { 1, 0x1b, 0x03, 0x3b },
		.count = 1,
		.function = function - BASE - table,
		.entry = offsetof(struct tables, length) - table,
		.entry_function = function - BASE - offsetof(struct tables, entry_function),
		.size = size,
	};

	memcpy(file, &tables, sizeof(tables));
}

static void check_translation(const struct source *source, unsigned long address, size_t room)
{
	static struct output out;
	size_t taken = translate(&out, source, address, room);

	assert(taken <= source->size);
	assert(!taken || (out.size <= room && scan_is_clean(out.code, out.size)));
}

static void check_plan(struct plan plan)
{
	unsigned long stub = rewrite_fit_stub(&plan, BASE - BIT(29), 0);
	u8 *patch;

	if (plan.remedy == REMEDY_STEP)
		return;
	assert(plan.address >= image.code_start && plan.address + plan.size <= image.code_end);
	assert(plan.address / PAGE_SIZE == (plan.address + plan.size - 1) / PAGE_SIZE);
	assert(!memcmp(plan.original, file + (plan.address - BASE), plan.size));
	patch = malloc(plan.size);
	rewrite_apply(&plan, stub, patch);
	free(patch);
	if (plan.remedy == REMEDY_MOVE)
		check_translation(&(struct source){ plan.address, plan.original, plan.size,
						    plan.overwritten },
				  stub, PAGE_SIZE);
}

/* The input is a position, two bytes of damage to the tables with their offsets, and the code. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *code = data + 5;
	unsigned long function;
	struct hit hit = { 0 };

	if (size <= 5 || size > 5 + CODE_MAX)
		return 0;
	size -= 5;
	function = TEXT + PAGE_SIZE - data[0];
	memset(file, 0, sizeof(file));
	describe(function, size);
	file[data[1]] ^= data[2];
	file[data[3]] ^= data[4];
	memcpy(file + (function - BASE), code, size);

	while (scan_next(code, size, hit.end, &hit))
		check_plan(rewrite_plan_hit(&image, function + hit.start));
	for (size_t end = 2; end <= size; end++)
		if (!memcmp(code + end - 2, "\x0f\x05", 2))
			check_plan(rewrite_plan_site(&image, function + end, code[1]));
	check_translation(&(struct source){ function, code, size, 0 }, BASE - BIT(20),
			  (data[0] % 16 + 1) * PAGE_SIZE / 16);
	return 0;
}
