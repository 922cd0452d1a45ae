/* What a program's first bytes say. Pure: no syscall, no state, and any input is safe. */
#ifndef JENNY_HEADERS_H
#define JENNY_HEADERS_H

#include <elf.h>

#include "base/base.h"

/* The kernel's limits. */
#define HEAD_SIZE 256
#define SEGMENTS_MAX (PAGE_SIZE / sizeof(Elf64_Phdr))

struct elf {
	Elf64_Ehdr header;
	Elf64_Phdr segments[SEGMENTS_MAX];
};

/* The pages that a checked file spans, at the addresses that it was linked for. */
struct elf_extent {
	unsigned long start, end, align;
};

#define for_each_segment(segment, elf)                                                             \
	for (const Elf64_Phdr *segment = (elf)->segments;                                          \
	     (segment) < (elf)->segments + (elf)->header.e_phnum; (segment)++)

/* These return NULL, or why a file of @size bytes cannot be loaded. The header comes first. */
const char *elf_check_header(const Elf64_Ehdr *header, u64 size);
const char *elf_check_segments(const struct elf *elf, u64 size);

/* The first segment of that type, or NULL. */
const Elf64_Phdr *elf_find(const struct elf *elf, u32 type);
struct elf_extent elf_extent(const struct elf *elf);

static inline bool is_script(const char *head)
{
	return head[0] == '#' && head[1] == '!';
}

/*
 * Cuts a "#!" line, padded with zeros, into strings. @argument may become NULL. Returns NULL,
 * or why the line is of no use.
 */
const char *script_split(char head[HEAD_SIZE], const char **interpreter, const char **argument);

#endif
