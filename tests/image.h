/* Reads monitor.elf, the monitor's image with its symbols. */
#ifndef JENNY_TESTS_IMAGE_H
#define JENNY_TESTS_IMAGE_H

#include <elf.h>
#include <sys/stat.h>

#include "probe.h"

static inline const Elf64_Ehdr *image(void)
{
	static const Elf64_Ehdr *header;

	if (!header) {
		int fd = open(build_path("monitor.elf"), O_RDONLY);
		struct stat file;

		CHECK(fd >= 0 && !fstat(fd, &file));
		header = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
		CHECK(header != MAP_FAILED && !close(fd));
	}
	return header;
}

static inline const void *image_at(size_t offset)
{
	return (const char *)image() + offset;
}

#define IMAGE_TABLE(type, item, offset, count)                                                     \
	for (const type *item = image_at(offset), *item##_end = (item) + (count);                  \
	     (item) < item##_end; (item)++)
#define for_each_segment(item) IMAGE_TABLE(Elf64_Phdr, item, image()->e_phoff, image()->e_phnum)
#define for_each_section(item) IMAGE_TABLE(Elf64_Shdr, item, image()->e_shoff, image()->e_shnum)
#define for_each_symbol(item)                                                                      \
	IMAGE_TABLE(Elf64_Sym, item, symbol_table()->sh_offset,                                    \
		    symbol_table()->sh_size / sizeof(Elf64_Sym))

static inline const Elf64_Shdr *symbol_table(void)
{
	for_each_section(section) {
		if (section->sh_type == SHT_SYMTAB)
			return section;
	}
	check_failed(__FILE__, __LINE__, "no symbol table");
}

static inline const char *symbol_name(const Elf64_Sym *symbol)
{
	const Elf64_Shdr *sections = image_at(image()->e_shoff);

	return image_at(sections[symbol_table()->sh_link].sh_offset + symbol->st_name);
}

static inline unsigned long symbol_address(const char *name)
{
	for_each_symbol(symbol) {
		if (!strcmp(symbol_name(symbol), name))
			return symbol->st_value;
	}
	check_failed(__FILE__, __LINE__, name);
}

/* The file's bytes for an address in the running monitor. */
static inline const unsigned char *image_bytes(unsigned long address)
{
	for_each_segment(segment) {
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return image_at(segment->p_offset + address - segment->p_vaddr);
	}
	check_failed(__FILE__, __LINE__, "address outside the image");
}

static inline bool is_wrpkru(const unsigned char *code)
{
	return code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xef;
}

static inline bool is_xrstor(const unsigned char *code)
{
	return code[0] == 0x0f && code[1] == 0xae && (code[2] & 0x38) == 0x28 && code[2] < 0xc0;
}

#endif
