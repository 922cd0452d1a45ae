/* Following pointers that a library has returned. */
#include <stdlib.h>

#include "sandbox/sandbox.h"

/* The monitor holds its locks during a copy. */
#define STEP_MAX BIT(20)

static bool transfer(jenny_lib *lib, struct guest_copy copy)
{
	if (copy.size >= USER_END)
		return false;
	if (heap_copy(lib, &copy))
		return true;
	for (size_t left = copy.size; left; left -= copy.size) {
		copy.size = min(left, STEP_MAX);
		if (lib->backend->copy(lib, &copy))
			return false;
		copy.to += copy.size;
		copy.from += copy.size;
	}
	return true;
}

bool access_read(jenny_lib *lib, void *to, const void *from, size_t size)
{
	return transfer(lib, (struct guest_copy){ (uintptr_t)to, (uintptr_t)from, size, false });
}

bool access_write(jenny_lib *lib, void *to, const void *from, size_t size)
{
	return transfer(lib, (struct guest_copy){ (uintptr_t)to, (uintptr_t)from, size, true });
}

long access_string(jenny_lib *lib, char *to, const char *from, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		const char *end;

		step = heap_room(lib, from + done) ?:
						     PAGE_SIZE - (uintptr_t)(from + done) % PAGE_SIZE;
		step = min(step, size - done);
		if (!access_read(lib, to + done, from + done, step))
			return -EFAULT;
		end = memchr(to + done, '\0', step);
		if (end)
			return end - to;
	}
	to[size - 1] = '\0';
	return -ERANGE;
}

static int not_reachable(const jenny_lib *lib, const void *address, size_t size, const char *use)
{
	return api_fail(EFAULT, "%zu bytes at 0x%lx are not %s memory of %s", size,
			(unsigned long)address, use, lib->name);
}

int jenny_lib_read(jenny_lib *lib, void *to, const void *from, size_t size)
{
	if (!lib_check(lib))
		return -1;
	return access_read(lib, to, from, size) ? 0 : not_reachable(lib, from, size, "readable");
}

int jenny_lib_write(jenny_lib *lib, void *to, const void *from, size_t size)
{
	if (!lib_check(lib))
		return -1;
	return access_write(lib, to, from, size) ? 0 : not_reachable(lib, to, size, "writable");
}

char *jenny_lib_string(jenny_lib *lib, const char *from, size_t limit)
{
	long length = -ERANGE;
	char *text = NULL;

	if (!lib_check(lib))
		return NULL;
	/* The limit may be far more than the string needs. */
	for (size_t size = 0; length == -ERANGE && size <= limit;) {
		size = min(4 * size + 255, limit) + 1;
		free(text);
		text = malloc(size);
		length = text ? access_string(lib, text, from, size) : -ENOMEM;
	}
	if (length >= 0)
		return text;
	free(text);
	api_fail((int)-length, "there is no string of at most %zu characters at 0x%lx in %s", limit,
		 (unsigned long)from, lib->name);
	return NULL;
}

void *jenny_lib_pointer(jenny_lib *lib, const void *pointer, size_t size)
{
	if (!lib_check(lib))
		return NULL;
	if (heap_room(lib, pointer) >= (size ?: 1))
		return (void *)pointer;
	not_reachable(lib, pointer, size, "shared");
	return NULL;
}
