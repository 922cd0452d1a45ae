#include <linux/limits.h>

#include "loader/headers.h"
#include "monitor/memory.h"

static const char truncated[] = "the file is cut short; copy or build it again";
static const char damaged[] = "its ELF headers are damaged; copy or build it again";

static bool within(u64 start, u64 size, u64 limit)
{
	return start <= limit && size <= limit - start;
}

const char *elf_check_header(const Elf64_Ehdr *header, u64 size)
{
	if (size < SELFMAG || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return "it is neither an ELF program nor a script that starts with #!";
	if (size > EI_CLASS && header->e_ident[EI_CLASS] == ELFCLASS32)
		return "it is a 32-bit program, which cannot be confined; use an x86-64 build";
	if (size < sizeof(*header))
		return truncated;
	if (header->e_machine != EM_X86_64)
		return "it is for another processor; use an x86-64 build";
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return "it is an object or core file, not a program";
	if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > SEGMENTS_MAX)
		return damaged;
	return within(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), size) ? NULL :
										     truncated;
}

static const char *check_segment(const Elf64_Phdr *segment, u64 size)
{
	if (segment->p_type == PT_INTERP) {
		if (segment->p_filesz < 2 || segment->p_filesz > PATH_MAX)
			return damaged;
	} else if (segment->p_type == PT_LOAD) {
		if (segment->p_filesz > segment->p_memsz ||
		    !within(segment->p_vaddr, segment->p_memsz, USER_END) ||
		    (segment->p_filesz && !page_aligned(segment->p_vaddr - segment->p_offset)))
			return damaged;
	} else {
		return NULL;
	}
	return !segment->p_filesz || within(segment->p_offset, segment->p_filesz, size) ? NULL :
											  truncated;
}

const char *elf_check_segments(const struct elf *elf, u64 size)
{
	struct elf_extent extent;

	for_each_segment(segment, elf) {
		const char *why = check_segment(segment, size);

		if (why)
			return why;
	}
	extent = elf_extent(elf);
	if (extent.start >= extent.end || elf->header.e_entry >= USER_END)
		return damaged;
	if (elf->header.e_type == ET_EXEC &&
	    (extent.start < LOW_END || touches_window(extent.start, extent.end - extent.start)))
		return "it is linked for addresses that the monitor keeps; link it with -pie";
	return NULL;
}

const Elf64_Phdr *elf_find(const struct elf *elf, u32 type)
{
	for_each_segment(segment, elf)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

struct elf_extent elf_extent(const struct elf *elf)
{
	struct elf_extent extent = { .start = USER_END, .align = PAGE_SIZE };

	for_each_segment(segment, elf) {
		unsigned long end = segment->p_vaddr + segment->p_memsz;

		if (segment->p_type != PT_LOAD || !segment->p_memsz)
			continue;
		extent.start = min(extent.start, round_down(segment->p_vaddr, PAGE_SIZE));
		extent.end = max(extent.end, round_up(end, PAGE_SIZE));
		if (!(segment->p_align & (segment->p_align - 1)) && segment->p_align < USER_END)
			extent.align = max(extent.align, segment->p_align);
	}
	return extent;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static char *skip(char *at, const char *end, bool blanks)
{
	while (at < end && *at && is_blank(*at) == blanks)
		at++;
	return at;
}

const char *script_split(char head[HEAD_SIZE], const char **interpreter, const char **argument)
{
	char *newline = memchr(head, '\n', HEAD_SIZE), *end = newline ?: head + HEAD_SIZE - 1;
	char *name = skip(head + 2, end, true), *gap = skip(name, end, false);

	if (gap == name)
		return "its #! line names no interpreter";
	/* An argument may be cut short, but never the name. */
	if (!newline && gap == end && *end && !is_blank(*end))
		return "its #! line is longer than 255 bytes; shorten the interpreter's path";
	while (is_blank(end[-1]))
		end--;
	*end = '\0';
	*interpreter = name;
	*argument = *gap ? skip(gap, end, true) : NULL;
	*gap = '\0';
	return NULL;
}
