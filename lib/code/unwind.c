#include <elf.h>

#include "code/unwind.h"

/* How far before its code a file's header is looked for, and across how much unmapped room. */
#define HEADER_DISTANCE_MAX (32UL << 20)
#define HOLES_MAX (2UL << 20)
#define SEGMENTS_MAX 64

/* .eh_frame_hdr, in the one encoding that linkers write. */
struct table_header {
	u8 format[4];
	int32_t frames;
	u32 count;
};

static const u8 table_format[4] = { 1, 0x1b, 0x03, 0x3b };

/* Relative to the table's header, and sorted by function. */
struct table_row {
	int32_t function, entry;
};

struct frame_entry {
	u32 length, common;
	int32_t function; /* relative to this field */
	u32 size;
};

static bool find_header(const struct image *image, unsigned long *address, Elf64_Ehdr *header)
{
	size_t holes = 0;

	for (size_t distance = 0; distance <= HEADER_DISTANCE_MAX && holes <= HOLES_MAX;
	     distance += PAGE_SIZE) {
		*address = round_down(image->code_start, PAGE_SIZE) - distance;
		if (!image->read(image, header, *address, sizeof(*header)))
			holes += PAGE_SIZE;
		else if (!memcmp(header->e_ident, ELFMAG, SELFMAG))
			return header->e_phnum <= SEGMENTS_MAX;
	}
	return false;
}

/* Returns the address of .eh_frame_hdr, or zero. */
static unsigned long find_table(const struct image *image)
{
	unsigned long base, bias = 0, table = 0;
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (!find_header(image, &base, &header))
		return 0;
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (!image->read(image, &segment, base + header.e_phoff + i * sizeof(segment),
				 sizeof(segment)))
			return 0;
		if (segment.p_type == PT_LOAD && !segment.p_offset)
			bias = base - segment.p_vaddr;
		if (segment.p_type == PT_GNU_EH_FRAME)
			table = segment.p_vaddr;
	}
	return table ? table + bias : 0;
}

/* The last row that starts at or before @address. */
static bool find_row(const struct image *image, unsigned long table, unsigned long address,
		     struct table_row *found)
{
	struct table_header header;
	struct table_row row;
	size_t low = 0, high;

	if (!image->read(image, &header, table, sizeof(header)) ||
	    memcmp(header.format, table_format, sizeof(table_format)) != 0)
		return false;
	for (high = header.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (!image->read(image, &row, table + sizeof(header) + middle * sizeof(row),
				 sizeof(row)))
			return false;
		if (table + row.function <= address) {
			*found = row;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low;
}

bool unwind_find_function(const struct image *image, unsigned long address, unsigned long *start,
			  unsigned long *end)
{
	unsigned long table = find_table(image);
	struct table_row row = { 0 };
	struct frame_entry entry;

	if (!table || !find_row(image, table, address, &row) ||
	    !image->read(image, &entry, table + row.entry, sizeof(entry)))
		return false;
	*start = table + row.function;
	*end = *start + entry.size;
	/* An entry in any other encoding would not agree with the table. */
	if (table + row.entry + offsetof(struct frame_entry, function) + entry.function != *start)
		return false;
	return *start >= image->code_start && address < *end && *end <= image->code_end;
}
