/* Files that a library maps with MAP_SHARED. They lie outside the arena, and end with the helper.
 */
#include <sys/mman.h>

#include "sandbox/helper/stub.h"

static u8 used[SHARED_SPAN / PAGE_SIZE];
static size_t lowest_free;
static u32 shared_lock;

long shared_map(size_t size, int prot, int fd, long offset)
{
	long result = -ENOMEM;
	size_t page;

	lock(&shared_lock);
	/* Page zero stands for none. */
	lowest_free = max(lowest_free, 1);
	page = pages_find(used, &lowest_free, sizeof(used), pages_in(size));
	if (page)
		result = sys(mmap, SHARED_START + page * PAGE_SIZE, size, prot,
			     MAP_SHARED | MAP_FIXED, fd, offset);
	if (!is_error(result))
		memset(used + page, true, pages_in(size));
	unlock(&shared_lock);
	return result;
}

long shared_unmap(unsigned long start, size_t size)
{
	size_t page = (start - SHARED_START) / PAGE_SIZE;
	long error;

	if (size > SHARED_START + SHARED_SPAN - start)
		return -EPERM;
	lock(&shared_lock);
	error = sys(munmap, start, size);
	if (!error) {
		memset(used + page, false, pages_in(size));
		lowest_free = min(lowest_free, page);
	}
	unlock(&shared_lock);
	return error;
}
