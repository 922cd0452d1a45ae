/*
 * Until the file has proved to be the installed one, it is only copied, within bounds. After
 * that it is trusted like the monitor itself.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "code/code.h"
#include "code/library.h"
#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"

#define LIBRARY_MAX (16UL << 20)

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[16];
};

void code_identify_decoder(void)
{
	struct stat file;

	if (!sys(stat, DECODER_PATH, &file))
		config.decoder = file_identity(&file);
}

/* Any write changes the file's ctime before its bytes, so this comes after the copy. */
static bool is_installed_file(int fd)
{
	struct stat file;

	return !sys(fstat, fd, &file) &&
	       (file_has_identity(&file, &config.decoder) || code_file_is_stable(fd));
}

/* Returns the size of the image, or zero if the headers are not those of a small library. */
static size_t read_headers(int fd, struct headers *headers)
{
	size_t size = 0;

	if (sys(pread64, fd, headers, sizeof(*headers), 0) != sizeof(*headers) ||
	    memcmp(headers->file.e_ident, ELFMAG, SELFMAG) != 0 ||
	    headers->file.e_phoff != sizeof(headers->file) ||
	    headers->file.e_phnum > ARRAY_SIZE(headers->segments))
		return 0;
	for (int i = 0; i < headers->file.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];

		if (segment->p_vaddr > LIBRARY_MAX || segment->p_memsz > LIBRARY_MAX ||
		    segment->p_filesz > segment->p_memsz)
			return 0;
		size = max(size, segment->p_vaddr + segment->p_memsz);
	}
	return round_up(size, PAGE_SIZE);
}

static int copy_file(struct library *library, struct headers *headers, int fd)
{
	library->size = read_headers(fd, headers);
	if (!library->size)
		return -ENOEXEC;
	library->base = pages_alloc(library->size, KEY_MONITOR);
	if (!library->base)
		return -ENOMEM;
	sys(madvise, library->base, library->size, MADV_POPULATE_WRITE);
	for (int i = 0; i < headers->file.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];

		if (segment->p_type == PT_LOAD &&
		    sys(pread64, fd, library->base + segment->p_vaddr, segment->p_filesz,
			segment->p_offset) != (long)segment->p_filesz)
			return -EIO;
	}
	return is_installed_file(fd) ? 0 : -ESTALE;
}

_Noreturn static void missing_import(void)
{
	fatal("the instruction decoder failed; reinstall %s", DECODER_PATH);
}

static unsigned long resolve(const struct library *library, const Elf64_Sym *symbol)
{
	const char *name = library->names + symbol->st_name;

	if (symbol->st_shndx != SHN_UNDEF)
		return (unsigned long)library->base + symbol->st_value;
	if (!strcmp(name, "memcpy"))
		return (unsigned long)memcpy;
	if (!strcmp(name, "memset"))
		return (unsigned long)memset;
	if (!strcmp(name, "strlen"))
		return (unsigned long)strlen;
	/* The rest are for failed assertions and smashed stacks. */
	return (unsigned long)missing_import;
}

static int relocate(const struct library *library, size_t table, size_t size)
{
	const Elf64_Rela *first = (const Elf64_Rela *)(library->base + table);

	for (const Elf64_Rela *entry = first; entry < first + size / sizeof(*entry); entry++) {
		unsigned long *slot = (unsigned long *)(library->base + entry->r_offset);

		switch (ELF64_R_TYPE(entry->r_info)) {
		case R_X86_64_RELATIVE:
			*slot = (unsigned long)library->base + entry->r_addend;
			break;
		case R_X86_64_64:
		case R_X86_64_GLOB_DAT:
		case R_X86_64_JUMP_SLOT:
			*slot = resolve(library, &library->symbols[ELF64_R_SYM(entry->r_info)]) +
				entry->r_addend;
			break;
		default:
			return -ENOEXEC;
		}
	}
	return 0;
}

static int link_library(struct library *library, const Elf64_Dyn *dynamic)
{
	size_t values[DT_NUM] = { 0 };

	for (; dynamic->d_tag != DT_NULL; dynamic++)
		if (dynamic->d_tag < DT_NUM)
			values[dynamic->d_tag] = dynamic->d_un.d_val;
	if (values[DT_RELR])
		return -ENOEXEC;
	library->symbols = (const Elf64_Sym *)(library->base + values[DT_SYMTAB]);
	library->names = (const char *)library->base + values[DT_STRTAB];
	return relocate(library, values[DT_RELA], values[DT_RELASZ]) ?:
		       relocate(library, values[DT_JMPREL], values[DT_PLTRELSZ]);
}

/* There is one such segment, and nothing executable lies next to it. */
static int admit_text(const struct library *library, const Elf64_Phdr *text)
{
	size_t start = round_down(text->p_vaddr, PAGE_SIZE);
	size_t size = round_up(text->p_vaddr + text->p_memsz, PAGE_SIZE) - start;

	if (code_has_hit(library->base + start, size))
		return -EILSEQ;
	return (int)sys(pkey_mprotect, library->base + start, size, PROT_READ | PROT_EXEC,
			KEY_MONITOR);
}

static int prepare(struct library *library, const struct headers *headers)
{
	const Elf64_Phdr *dynamic = NULL, *text = NULL;

	for (int i = 0; i < headers->file.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];

		if (segment->p_type == PT_DYNAMIC)
			dynamic = segment;
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			text = segment;
	}
	if (!dynamic || !text)
		return -ENOEXEC;
	return link_library(library, (const Elf64_Dyn *)(library->base + dynamic->p_vaddr)) ?:
		       admit_text(library, text);
}

int library_load(struct library *library)
{
	int fd =
		(int)fd_hold(sys(open, DECODER_PATH, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
	struct headers headers;
	int error;

	if (fd < 0)
		return fd;
	*library = (struct library){ 0 };
	error = copy_file(library, &headers, fd);
	fd_release(fd);
	if (!error)
		error = prepare(library, &headers);
	if (error && library->base)
		pages_free(library->base, library->size);
	return error;
}

/* The linker puts the names right after the symbols. */
void *library_find(const struct library *library, const char *name)
{
	for (const Elf64_Sym *symbol = library->symbols;
	     (const char *)(symbol + 1) <= library->names; symbol++)
		if (symbol->st_shndx != SHN_UNDEF &&
		    !strcmp(library->names + symbol->st_name, name))
			return library->base + symbol->st_value;
	return NULL;
}
