/* Usage: jenny-scan FILE... It asks the monitor's own scanner and rewriter. */
#include <fcntl.h>
#include <libelf.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "code/rewrite.h"
#include "code/scan.h"

/* Where a file that can move is taken to lie, since the rewriter expects nothing at zero. */
#define MOVABLE_BASE BIT(32)

struct file {
	struct image image;
	const char *name;
	const u8 *bytes;
	size_t size;
	const Elf64_Phdr *segments;
	size_t segment_count;
	unsigned long base;
	size_t hits, stepped;
};

static const char *const kinds[] = {
	[HIT_WRPKRU] = "WRPKRU",
	[HIT_XRSTOR] = "XRSTOR",
	[HIT_WRGSBASE] = "WRGSBASE",
};

static const char *const remedies[] = {
	[REMEDY_STEP] = "its page runs slowly, from translated copies",
	[REMEDY_SKIP] = "replaced by NOPs",
	[REMEDY_TRAP] = "replaced by an invalid instruction",
	[REMEDY_CALL] = "replaced by a call of the gate",
	[REMEDY_MOVE] = "moved to a stub and rewritten",
};

/* The whole pages of the file that a segment maps. False if it maps none. */
static bool find_pages(const struct file *file, const Elf64_Phdr *segment, unsigned long *address,
		       const u8 **bytes, size_t *size)
{
	size_t start = round_down(segment->p_offset, PAGE_SIZE);

	if (segment->p_type != PT_LOAD || !segment->p_filesz)
		return false;
	*address = file->base + round_down(segment->p_vaddr, PAGE_SIZE);
	*bytes = file->bytes + start;
	*size = min(round_up(segment->p_offset + segment->p_filesz, PAGE_SIZE), file->size) - start;
	return true;
}

static bool read_file(const struct image *image, void *to, unsigned long from, size_t wanted)
{
	const struct file *file = (const struct file *)image;
	unsigned long address;
	const u8 *bytes;
	size_t size;

	for (size_t i = 0; i < file->segment_count; i++) {
		if (find_pages(file, &file->segments[i], &address, &bytes, &size) &&
		    from - address < size && wanted <= size - (from - address)) {
			memcpy(to, bytes + (from - address), wanted);
			return true;
		}
	}
	return false;
}

static void scan_segment(struct file *file, const Elf64_Phdr *segment)
{
	struct hit hit = { 0 };
	unsigned long address;
	const u8 *bytes;
	size_t size;

	if (!(segment->p_flags & PF_X) || !find_pages(file, segment, &address, &bytes, &size))
		return;
	file->image = (struct image){ read_file, address, address + size };
	while (scan_next(bytes, size, hit.end, &hit)) {
		enum remedy remedy = rewrite_plan_hit(&file->image, address + hit.start).remedy;

		if ((segment->p_flags & PF_W) || hit.start / PAGE_SIZE != (hit.end - 1) / PAGE_SIZE)
			remedy = REMEDY_STEP;
		print("%s: 0x%lx: %s: %s", file->name, address + hit.start - file->base,
		      kinds[hit.kind], remedies[remedy]);
		file->hits++;
		file->stepped += remedy == REMEDY_STEP;
	}
}

static const char *read_segments(struct file *file, Elf *elf)
{
	static const char truncated[] = "the file is cut short or damaged";
	const Elf64_Ehdr *header = elf64_getehdr(elf);

	if (elf_kind(elf) != ELF_K_ELF)
		return "it is not a whole ELF file";
	if (!header || header->e_machine != EM_X86_64)
		return "it is 32-bit or for another processor; only x86-64 code can be confined";
	if (!header->e_phnum)
		return "it has no segments; scan the linked program or library";
	file->base = header->e_type == ET_DYN ? MOVABLE_BASE : 0;
	file->bytes = (const u8 *)elf_rawfile(elf, &file->size);
	file->segments = elf64_getphdr(elf);
	if (!file->bytes || !file->segments || elf_getphdrnum(elf, &file->segment_count))
		return truncated;
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && segment->p_filesz &&
		    (segment->p_offset > file->size ||
		     segment->p_filesz > file->size - segment->p_offset))
			return truncated;
	}
	return NULL;
}

static const char *scan_elf(const char *name, Elf *elf)
{
	struct file file = { .name = name };
	const char *why = elf ? read_segments(&file, elf) : "it is not a whole ELF file";

	if (why)
		return why;
	for (size_t i = 0; i < file.segment_count; i++)
		scan_segment(&file, &file.segments[i]);
	if (file.hits)
		print("%s: %zu found, %zu rewritten, %zu left to translated copies", name,
		      file.hits, file.hits - file.stepped, file.stepped);
	else
		print("%s: clean", name);
	return NULL;
}

static const char *scan_file(const char *name)
{
	int fd = open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	const char *why;
	Elf *elf;

	if (fd < 0)
		return strerror(errno);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	why = scan_elf(name, elf);
	elf_end(elf);
	close(fd);
	return why;
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	elf_version(EV_CURRENT);
	for (int i = 1; i < argc; i++) {
		const char *why = scan_file(argv[i]);

		if (why) {
			say("%s: %s", argv[i], why);
			status = EXIT_JENNY;
		}
	}
	return status;
}
