/* What syscall/args.c expects of the monitor. */
#include <stdlib.h>

#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/memory.h"
#include "sandbox/remote.h"
#include "sandbox/remote_copies.h"

struct config config;

static __thread const struct copies *current_copies __attribute__((tls_model("initial-exec")));

unsigned int fd_limit(void)
{
	return INT32_MAX;
}

/* So each copy comes from pages_alloc(), and is freed by itself. */
void *call_alloc(size_t size)
{
	(void)size;
	return NULL;
}

/*
 * A call may count bytes that it has not written, and those must not be an earlier call's. What
 * the kernel goes on reading after the call gets pages that no later call writes to.
 */
void *pages_alloc(size_t size, int key)
{
	jenny_lib *storage = current_copies->storage;

	(void)key;
	if (!storage)
		return calloc(1, size);
	if (size > BLOCK_MAX || current_copies->snapshot.zero_copy)
		return jenny_malloc(storage, max(size, BLOCK_MAX + 1));
	return jenny_calloc(storage, 1, size);
}

void pages_free(void *pages, size_t size)
{
	(void)size;
	if (current_copies->storage)
		jenny_free(current_copies->storage, pages);
	else
		free(pages);
}

/* How many bytes at @address may be touched directly. Zero leaves it to the library's rights. */
static size_t direct_room(const struct copies *copies, unsigned long address)
{
	for (int i = 0; copies->earlier && i < copies->earlier->count; i++) {
		const struct arg_copy *copy = &copies->earlier->copy[i];
		size_t offset = address - (unsigned long)copy->data;

		if (offset < (copy->size ?: 1))
			return copy->size - offset;
	}
	if (address - (unsigned long)remote_of(copies->lib)->setup.arena < ARENA_SPAN)
		return 0;
	return copies->into_host && address >= PAGE_SIZE && address < USER_END ? SIZE_MAX : 0;
}

int caller_read(const struct call *call, void *to, unsigned long from, size_t size)
{
	const struct copies *copies = (const struct copies *)call;

	if (size > direct_room(copies, from))
		return access_read(copies->lib, to, (void *)from, size) ? 0 : -EFAULT;
	if (size)
		memcpy(to, (void *)from, size);
	return 0;
}

int caller_write(const struct call *call, unsigned long to, const void *from, size_t size)
{
	const struct copies *copies = (const struct copies *)call;

	if (size > direct_room(copies, to))
		return access_write(copies->lib, (void *)to, from, size) ? 0 : -EFAULT;
	if (size)
		memcpy((void *)to, from, size);
	return 0;
}

long caller_read_string(const struct call *call, char *to, unsigned long from, size_t size)
{
	const struct copies *copies = (const struct copies *)call;
	size_t room = direct_room(copies, from);
	long length;

	if (room)
		return memccpy(to, (void *)from, 0, min(room, size)) ? (long)strlen(to) :
								       -ENAMETOOLONG;
	length = access_string(copies->lib, to, (const char *)from, size);
	return length == -ERANGE ? -ENAMETOOLONG : length;
}

/*
 * A signal handler may be making copies inside another's. The library chooses how much there is
 * to copy, so it pays for the time.
 */
static long step(struct copies *copies, bool finish, long result)
{
	long start = copies->time_left ? lib_now() : 0;
	const struct copies *outer = current_copies;

	current_copies = copies;
	result = finish ? args_finish(&copies->call, &copies->snapshot, result) :
			  args_capture(&copies->call, &copies->snapshot);
	current_copies = outer;
	if (copies->time_left)
		*copies->time_left -= lib_now() - start;
	return result;
}

long copies_make(struct copies *copies)
{
	static struct domain unlimited, limited = { .has_memory_limit = true };

	copies->call.domain = copies->lib->options.memory_limit ? &limited : &unlimited;
	return step(copies, false, 0);
}

long copies_finish(struct copies *copies, long result)
{
	return step(copies, true, result);
}
