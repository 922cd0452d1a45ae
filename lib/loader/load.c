#include <sys/mman.h>

#include "code/code.h"
#include "filters/base/memory.h"
#include "gate/gate.h"
#include "loader/load.h"
#include "loader/target.h"

#define AUXV_WORDS_MAX 128

/* Whose memory is being filled. map_lock is held throughout. */
struct space {
	const struct call *call;
	struct region_attr attr;
};

static long map(const struct space *space, unsigned long start, size_t size, int prot, int flags,
		int fd, unsigned long offset)
{
	struct call call = {
		.domain = space->call->domain,
		.nr = __NR_mmap,
		.arg = { start, size, prot, flags | MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
			 offset },
	};

	return memory_map(&call, space->attr);
}

static void unmap(const struct space *space, unsigned long start, unsigned long end)
{
	if (start < end)
		memory_unmap(space->call, start, end - start);
}

static long reserve(const struct space *space, const struct elf *elf, unsigned long hint,
		    struct loaded_file *file)
{
	struct elf_extent extent = elf_extent(elf);
	bool fixed = elf->header.e_type == ET_EXEC;
	size_t size = extent.end - extent.start, slack = fixed ? 0 : extent.align - PAGE_SIZE;
	long start = map(space, fixed ? extent.start : hint, size + slack, PROT_NONE,
			 MAP_NORESERVE | (fixed ? MAP_FIXED_NOREPLACE : 0), -1, 0);

	if (is_error(start))
		return start;
	file->bias = round_up(start - extent.start, slack + PAGE_SIZE);
	file->start = file->bias + extent.start;
	file->end = file->start + size;
	unmap(space, start, file->start);
	unmap(space, file->end, start + size + slack);
	return 0;
}

static long map_segment(const struct space *space, int fd, const Elf64_Phdr *segment,
			unsigned long address)
{
	static char zeros[PAGE_SIZE]; /* not const, which would make the image larger */
	int prot = (segment->p_flags & PF_R ? PROT_READ : 0) |
		   (segment->p_flags & PF_W ? PROT_WRITE : 0) |
		   (segment->p_flags & PF_X ? PROT_EXEC : 0);
	unsigned long start = round_down(address, PAGE_SIZE), rest = start;
	unsigned long filled = address + segment->p_filesz;
	unsigned long end = round_up(address + segment->p_memsz, PAGE_SIZE);
	long result = 0;

	if (segment->p_filesz) {
		rest = round_up(filled, PAGE_SIZE);
		result = map(space, start, rest - start, prot, MAP_FIXED, fd,
			     round_down(segment->p_offset, PAGE_SIZE));
		if (!is_error(result) && segment->p_memsz > segment->p_filesz &&
		    (prot & PROT_WRITE))
			result = gate_copy((void *)filled, zeros, rest - filled, PKRU_MONITOR);
	}
	/* As in the kernel, the pages past the file's part are always writable. */
	if (!is_error(result) && rest < end)
		result = map(space, rest, end - rest, prot | PROT_READ | PROT_WRITE, MAP_FIXED, -1,
			     0);
	return is_error(result) ? result : 0;
}

static long map_segments(const struct space *space, int fd, const struct elf *elf,
			 struct loaded_file *file)
{
	unsigned long mapped = file->start;

	for_each_segment(segment, elf) {
		unsigned long address = file->bias + segment->p_vaddr;
		unsigned long into = elf->header.e_phoff - segment->p_offset;
		long error;

		if (segment->p_type != PT_LOAD || !segment->p_memsz)
			continue;
		error = map_segment(space, fd, segment, address);
		if (error)
			return error;
		if (into < segment->p_filesz)
			file->segments = address + into;
		unmap(space, mapped, round_down(address, PAGE_SIZE));
		mapped = max(mapped, round_up(address + segment->p_memsz, PAGE_SIZE));
	}
	return 0;
}

static long load_file(const struct space *space, int fd, unsigned long hint,
		      struct loaded_file *file)
{
	const Elf64_Phdr *stack;
	struct elf elf;
	long error;

	if (elf_read(fd, &elf))
		return -ENOEXEC;
	error = reserve(space, &elf, hint, file) ?: map_segments(space, fd, &elf, file);
	stack = elf_find(&elf, PT_GNU_STACK);
	if (!error)
		code_admit_small(file->start, file->end);
	file->entry = file->bias + elf.header.e_entry;
	file->segment_count = elf.header.e_phnum;
	file->executable_stack = stack && (stack->p_flags & PF_X);
	return error;
}

long load_program(const struct call *call, struct region_attr attr, int program, int interpreter,
		  unsigned long hint, struct loaded *loaded)
{
	const struct space space = { call, attr };
	long error;

	*loaded = (struct loaded){ 0 };
	lock(&map_lock);
	error = load_file(&space, program, hint, &loaded->program);
	if (!error && interpreter >= 0)
		error = load_file(&space, interpreter, 0, &loaded->interpreter);
	if (error) {
		unmap(&space, loaded->program.start, loaded->program.end);
		unmap(&space, loaded->interpreter.start, loaded->interpreter.end);
	}
	unlock(&map_lock);
	loaded->entry = interpreter >= 0 ? loaded->interpreter.entry : loaded->program.entry;
	return error;
}

long load_push(const struct call *call, unsigned long *top, const void *data, size_t size)
{
	*top -= size;
	return caller_write(call, *top, data, size);
}

static unsigned long aux_value(const unsigned long *pair, const struct loaded *loaded,
			       unsigned long path)
{
	switch (pair[0]) {
	case AT_PHDR:
		return loaded->program.segments;
	case AT_PHNUM:
		return loaded->program.segment_count;
	case AT_ENTRY:
		return loaded->program.entry;
	case AT_BASE:
		return loaded->interpreter.bias;
	case AT_EXECFN:
		return path;
	default:
		return pair[1];
	}
}

/* With the zero at the end. */
static size_t count_words(const unsigned long *vector)
{
	size_t count = 1;

	while (*vector++)
		count++;
	return count;
}

long load_stack(const struct call *call, unsigned long *top, const struct loaded *loaded,
		const struct load_vectors *vectors)
{
	const size_t word = sizeof(long);
	size_t args = count_words(vectors->argv), variables = count_words(vectors->envp), aux = 0;
	unsigned long auxv[AUXV_WORDS_MAX], argc = args - 1;
	long error = load_push(call, top, vectors->path, strlen(vectors->path) + 1);

	do {
		if (aux == AUXV_WORDS_MAX)
			return -E2BIG;
		auxv[aux] = vectors->auxv[aux];
		auxv[aux + 1] = aux_value(&vectors->auxv[aux], loaded, *top);
		aux += 2;
	} while (auxv[aux - 2] != AT_NULL);

	/* The stack pointer ends up aligned to 16 bytes. */
	*top = round_down(*top, 2 * word) - (1 + args + variables) % 2 * word;
	error = error ?: load_push(call, top, auxv, aux * word);
	error = error ?: load_push(call, top, vectors->envp, variables * word);
	error = error ?: load_push(call, top, vectors->argv, args * word);
	return error ?: load_push(call, top, &argc, word);
}
