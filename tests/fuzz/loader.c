/* The loader maps an accepted file inside the range that it reserved, and leaves no stray page. */
#include <sys/mman.h>

#include "fuzz.h"
#include "lib/loader/load.c" /* NOLINT(bugprone-suspicious-include) */
#include "monitor/memory.h"

#define FILE_SIZE (1UL << 20)
#define ANYWHERE 0x7f0000000000L

/* The rest of the monitor, reduced to checks. */
struct lock map_lock;
static struct elf input;
static unsigned long reserved_start, reserved_end;

static void check_reserved(unsigned long start, unsigned long size)
{
	assert(start >= reserved_start && start <= reserved_end && size <= reserved_end - start);
}

void lock(struct lock *lock)
{
	assert(!lock->state++);
}

void unlock(struct lock *lock)
{
	assert(lock->state--);
}

const char *elf_read(int fd, struct elf *elf)
{
	(void)fd;
	*elf = input;
	return elf_check_header(&elf->header, FILE_SIZE) ?: elf_check_segments(elf, FILE_SIZE);
}

long memory_map(const struct call *call, struct region_attr attr)
{
	unsigned long start = call->arg[0], size = call->arg[1];

	(void)attr;
	assert(size && page_aligned(start | size | call->arg[5]));
	if (call->arg[3] & MAP_FIXED) {
		check_reserved(start, size);
		assert((call->arg[3] & MAP_ANONYMOUS) || call->arg[5] + size <= FILE_SIZE);
		return (long)start;
	}
	if (!(call->arg[3] & MAP_FIXED_NOREPLACE)) {
		if (size > ANYWHERE - WINDOW_END)
			return -ENOMEM;
		start = ANYWHERE - size;
	}
	assert(start >= LOW_END && !touches_window(start, size));
	reserved_start = start;
	reserved_end = start + size;
	return (long)start;
}

long memory_unmap(const struct call *call, unsigned long start, unsigned long size)
{
	(void)call;
	check_reserved(start, size);
	return 0;
}

long gate_copy(void *to, const void *from, size_t size, u32 pkru)
{
	(void)from, (void)pkru;
	assert(size < PAGE_SIZE);
	check_reserved((unsigned long)to, size);
	return 0;
}

void code_admit_small(unsigned long start, unsigned long end)
{
	check_reserved(start, end - start);
}

static void split_script(const u8 *data, size_t size)
{
	const char *interpreter, *argument;
	char head[HEAD_SIZE] = "";

	memcpy(head, data, min(size, sizeof(head)));
	if (!is_script(head) || script_split(head, &interpreter, &argument))
		return;
	assert(*interpreter && !strpbrk(interpreter, " \t\n"));
	assert(!argument || !strchr(argument, '\n'));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct loaded loaded;

	split_script(data, size);
	input = (struct elf){ 0 };
	memcpy(&input, data, min(size, sizeof(input)));
	reserved_start = reserved_end = 0;
	load_program(&(struct call){ 0 }, (struct region_attr){ 0 }, 0, -1, 0, &loaded);
	assert(!map_lock.state);
	return 0;
}
