/* The host's view of an arena. Only the host chooses what is mapped there. */
#include <fcntl.h>
#include <sys/mman.h>

#include "sandbox/remote.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define HEAP_PAGES (HEAP_SPAN / PAGE_SIZE)

/* The host reads a private copy of such pages, whatever the helper does to its own. */
#define LENT_TO_READ (PAGE_USED | PROT_READ)

static char *reserve(void)
{
	char *start = mmap(NULL, ARENA_SPAN + ARENA_ALIGN, PROT_NONE, RESERVED, -1, 0), *arena;

	if (start == MAP_FAILED)
		return NULL;
	arena = (char *)round_up((unsigned long)start, ARENA_ALIGN);
	munmap(start, arena - start);
	munmap(arena + ARENA_SPAN, start + ARENA_ALIGN - arena);
	return arena;
}

static int map_file(char *start, size_t size, int fd, size_t offset)
{
	if (mmap(start, size, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset) == MAP_FAILED)
		return -errno;
	madvise(start, size, MADV_DONTDUMP);
	return 0;
}

int arena_create(struct remote *remote)
{
	u8 *pages = mmap(NULL, HEAP_PAGES, READ_WRITE, RESERVED, -1, 0);

	remote->heap_pages = pages == MAP_FAILED ? NULL : pages;
	remote->setup.arena = reserve();
	if (!remote->heap_pages || !remote->setup.arena)
		return -ENOMEM;
	remote->lowest_free = HEAP_START / PAGE_SIZE;
	remote->heap_end = HEAP_START;
	remote->memory_end = memory_end(remote->setup.memory_limit, 0);
	return arena_use_heap(remote, file_create(HEAP_START)) ?:
		       arena_use_memory(remote, file_create(remote->memory_end - HEAP_SPAN));
}

void arena_destroy(struct remote *remote)
{
	if (remote->setup.arena)
		munmap(remote->setup.arena, ARENA_SPAN);
	if (remote->heap_pages)
		munmap(remote->heap_pages, HEAP_PAGES);
	remote->setup.arena = NULL;
	remote->heap_pages = NULL;
	file_close(&remote->files.heap);
	file_close(&remote->files.memory);
}

static int map_heap(const struct remote *remote, size_t page, size_t end)
{
	return map_file(remote->setup.arena + page * PAGE_SIZE, (end - page) * PAGE_SIZE,
			remote->files.heap, page * PAGE_SIZE);
}

int arena_use_heap(struct remote *remote, int fd)
{
	size_t first = 0, used = remote->heap_end / PAGE_SIZE;
	int error = 0;

	if (fd < 0)
		return fd;
	file_close(&remote->files.heap);
	remote->files.heap = fd;
	for (size_t page = 0; page < used && !error; page++) {
		if (remote->heap_pages[page] != LENT_TO_READ)
			continue;
		error = first < page ? map_heap(remote, first, page) : 0;
		first = page + 1;
	}
	return error ?: first < HEAP_PAGES ? map_heap(remote, first, HEAP_PAGES) : 0;
}

int arena_use_memory(struct remote *remote, int fd)
{
	if (fd < 0)
		return fd;
	file_close(&remote->files.memory);
	remote->files.memory = fd;
	return remote->setup.sealed ? 0 : map_file((char *)state_of(remote), MEMORY_SPAN, fd, 0);
}

int arena_hide_memory(struct remote *remote)
{
	void *start = state_of(remote);

	return mmap(start, MEMORY_SPAN, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) == start ? 0 :
											   -errno;
}

static void make_private(char *start, size_t size, int *fd)
{
	if (*fd >= 0 && mmap(start, size, READ_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, *fd,
			     0) == MAP_FAILED)
		mprotect(start, size, PROT_NONE);
	file_close(fd);
}

void arena_disown(struct remote *remote)
{
	make_private(remote->setup.arena, remote->heap_end, &remote->files.heap);
	make_private((char *)state_of(remote), remote->memory_end - HEAP_SPAN,
		     &remote->files.memory);
}

static void punch(const struct remote *remote, size_t offset, size_t size)
{
	fallocate(remote->files.heap, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
		  (off_t)size);
}

void arena_clear(struct remote *remote, size_t size)
{
	punch(remote, 0, size);
}

int arena_pay_context(struct remote *remote, size_t context)
{
	size_t end = memory_end(remote->setup.memory_limit, context);
	int error;

	if (end <= remote->memory_end)
		return 0;
	error = file_grow(remote->files.memory, end - HEAP_SPAN);
	if (!error)
		remote->memory_end = end;
	return error;
}

/* A library that has failed is told nothing: the next one starts with an empty heap. */
static void mark(struct remote *remote, const char *pages, size_t size, int prot)
{
	memset(&remote->heap_pages[(pages - remote->setup.arena) / PAGE_SIZE],
	       prot ? PAGE_USED | prot : 0, size / PAGE_SIZE);
	remote_order(remote, MESSAGE_PROTECT, (u64)pages, size, prot);
}

void *arena_map(struct remote *remote, size_t size)
{
	size_t start = PAGE_SIZE * pages_find(remote->heap_pages, &remote->lowest_free, HEAP_PAGES,
					      size / PAGE_SIZE);

	if (!start || remote->files.heap < 0 ||
	    (start + size > remote->heap_end && file_grow(remote->files.heap, start + size)))
		return NULL;
	remote->heap_end = max(remote->heap_end, start + size);
	mark(remote, remote->setup.arena + start, size, READ_WRITE);
	return remote->setup.arena + start;
}

int arena_make_read_only(struct remote *remote, void *pages, size_t size)
{
	void *copy;

	size = round_up(size ?: 1, PAGE_SIZE);
	copy = mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (copy == MAP_FAILED)
		return -ENOMEM;
	memcpy(copy, pages, size);
	if (mprotect(copy, size, PROT_READ) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages) != pages) {
		munmap(copy, size);
		return -ENOMEM;
	}
	mark(remote, pages, size, PROT_READ);
	return 0;
}

void arena_unmap(struct remote *remote, void *pages, size_t size)
{
	size_t offset = (char *)pages - remote->setup.arena, page = offset / PAGE_SIZE;

	if (remote->heap_pages[page] == LENT_TO_READ &&
	    map_heap(remote, page, page + size / PAGE_SIZE))
		return;
	mark(remote, pages, size, PROT_NONE);
	punch(remote, offset, size);
	remote->lowest_free = min(remote->lowest_free, page);
}

/* The stub's page map only tells what to refuse. The bounds are the host's own. */
bool arena_copy(const struct remote *remote, const struct guest_copy *copy)
{
	size_t start =
		(copy->to_guest ? copy->to : copy->from) - (unsigned long)remote->setup.arena;
	bool in_heap = start < HEAP_SPAN;
	size_t end = in_heap ? remote->heap_end : remote->memory_end;
	const u8 *pages = in_heap ? remote->heap_pages : state_of(remote)->pages;

	if (start >= end || copy->size > end - start || (!in_heap && remote->setup.sealed))
		return false;
	for (size_t page = start / PAGE_SIZE; page * PAGE_SIZE < start + copy->size; page++)
		if (!(pages[page] & (copy->to_guest ? PROT_WRITE : PROT_READ)))
			return false;
	memmove((void *)copy->to, (void *)copy->from, copy->size);
	return true;
}
