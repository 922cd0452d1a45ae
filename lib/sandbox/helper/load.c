/* Puts the guest's program and its loader into the arena, as the kernel would. */
#include <elf.h>
#include <sys/mman.h>

#include "sandbox/helper/stub.h"

#define INTERPRETER "/lib64/ld-linux-x86-64.so.2"
#define SEGMENTS_MAX 32
#define CLOCK_TICKS 100

struct object {
	unsigned long base;
	Elf64_Ehdr header;
};

static long require(long result)
{
	if (is_error(result))
		fail((struct guest_failure){ .cause = GUEST_EXIT, .value = EXIT_JENNY });
	return result;
}

static void read_at(long fd, void *to, size_t size, size_t offset)
{
	require(sys(pread64, fd, to, size, offset) == (long)size ? 0 : -EIO);
}

static unsigned long allocate(size_t size)
{
	return require(
		memory_map(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void load_segment(long fd, size_t offset, unsigned long base, const Elf64_Phdr *segment)
{
	unsigned long start = base + segment->p_vaddr, page = round_down(start, PAGE_SIZE);
	int prot = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
		   (segment->p_flags & PF_X ? PROT_EXEC : 0);

	read_at(fd, (void *)start, segment->p_filesz, offset + segment->p_offset);
	require(memory_protect(page, start + segment->p_memsz - page, prot));
}

static void load_object(long fd, size_t offset, struct object *object)
{
	Elf64_Phdr segments[SEGMENTS_MAX];
	size_t count, size = 0;

	read_at(fd, &object->header, sizeof(object->header), offset);
	count = min(object->header.e_phnum, SEGMENTS_MAX);
	read_at(fd, segments, count * sizeof(*segments), offset + object->header.e_phoff);
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD)
			size = segments[i].p_vaddr + segments[i].p_memsz;
	object->base = allocate(size);
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD)
			load_segment(fd, offset, object->base, &segments[i]);
}

/* The plan's text is the one variable, and then the one argument. */
static unsigned long write_vectors(const char *text, const struct object *program,
				   const struct object *loader)
{
	char *random = (char *)text - 16;
	/* clang-format off */
	const unsigned long vectors[] = {
		1, (unsigned long)text + strlen(text) + 1, 0,
		(unsigned long)text, 0,
		AT_PHDR, program->base + program->header.e_phoff,
		AT_PHENT, sizeof(Elf64_Phdr),
		AT_PHNUM, program->header.e_phnum,
		AT_ENTRY, program->base + program->header.e_entry,
		AT_BASE, loader->base,
		AT_PAGESZ, PAGE_SIZE,
		AT_CLKTCK, CLOCK_TICKS,
		AT_RANDOM, (unsigned long)random,
		AT_NULL, 0,
	};
	/* clang-format on */
	unsigned long rsp = round_down((unsigned long)random - sizeof(vectors), 16);

	require(sys(getrandom, random, 16, 0));
	memcpy((void *)rsp, vectors, sizeof(vectors));
	return rsp;
}

void load_guest(gregset_t registers)
{
	unsigned long stack = allocate(GUEST_GUARD_SIZE + GUEST_STACK_SIZE);
	long fd = require(receive_fd());
	struct object program, loader;
	struct guest_plan plan;
	char *text;

	require(memory_protect(stack, GUEST_GUARD_SIZE, PROT_NONE));
	read_at(fd, &plan, sizeof(plan), 0);
	text = (char *)stack + GUEST_GUARD_SIZE + GUEST_STACK_SIZE - plan.text_size;
	read_at(fd, text, plan.text_size, guest_plan_size(&plan) - plan.text_size);
	load_object(fd, offsetof(struct guest_plan, bytes), &program);
	sys(close, fd);

	fd = require(serve_open(INTERPRETER));
	load_object(fd, 0, &loader);
	sys(close, fd);
	registers[REG_RIP] = (greg_t)loader.base + (greg_t)loader.header.e_entry;
	registers[REG_RSP] = (greg_t)write_vectors(text, &program, &loader);
}
