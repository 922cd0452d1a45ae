/* A library's mappings, as pages of the arena. Free pages are holes, and a file is copied. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "domain/guest_calls.h"
#include "sandbox/helper/stub.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define FIRST_PAGE (MEMORY_START / PAGE_SIZE)

static u32 memory_lock;

static char *address_of(size_t page)
{
	return setup.arena + page * PAGE_SIZE;
}

static size_t page_of(unsigned long address)
{
	return (address - (unsigned long)setup.arena) / PAGE_SIZE;
}

static size_t end_page(void)
{
	return memory_end(setup.memory_limit, state->contexts_made) / PAGE_SIZE;
}

static long check(unsigned long start, size_t size, size_t first, size_t end)
{
	size_t page = page_of(start);

	if (!page_aligned(start) || !pages_in(size))
		return -EINVAL;
	return page >= first && page < end && pages_in(size) <= end - page ? 0 : -EPERM;
}

static bool all_are(size_t page, size_t count, bool used)
{
	while (count && !!state->pages[page + count - 1] == used)
		count--;
	return !count;
}

static void apply(size_t page, size_t count, int prot)
{
	if (sys(mprotect, address_of(page), count * PAGE_SIZE, prot & ~PAGE_USED))
		fail((struct guest_failure){ .cause = GUEST_MEMORY });
}

static void mark(size_t page, size_t count, int byte)
{
	apply(page, count, byte);
	memset(&state->pages[page], byte, count);
	if (page >= FIRST_PAGE && byte)
		state->highest_used = max(state->highest_used, page + count);
	else if (page >= FIRST_PAGE)
		state->lowest_free = min(state->lowest_free, page);
	else
		state->heap_used = max(state->heap_used, page + count);
}

/* Before Linux 6.7, only a writable mapping can punch a hole. */
static void release(size_t page, size_t count)
{
	apply(page, count, READ_WRITE);
	sys(madvise, address_of(page), count * PAGE_SIZE, MADV_REMOVE);
	mark(page, count, 0);
}

static size_t find(size_t count)
{
	size_t page;

	state->lowest_free = max(state->lowest_free, FIRST_PAGE);
	page = pages_find(state->pages, &state->lowest_free, end_page(), count);
	if (!page && setup.memory_limit)
		fail((struct guest_failure){ .cause = GUEST_MEMORY });
	return page;
}

static long fetch(int fd, char *to, size_t size, size_t offset)
{
	if (is_filtered())
		return serve_ask(MESSAGE_FETCH, __NR_pread64,
				 (const long[6]){ fd, (long)to, (long)size, (long)offset });
	return sys(pread64, fd, to, size, offset);
}

static long fill(size_t page, size_t count, int fd, long offset)
{
	size_t done = 0, size = count * PAGE_SIZE;
	long step = 1;

	mark(page, count, PAGE_USED | READ_WRITE);
	for (; done < size && step > 0; done += step)
		step = fetch(fd, address_of(page) + done, size - done, offset + done);
	if (step >= 0)
		return 0;
	release(page, count);
	return step == -EBADF ? step : -ENODEV;
}

static long place(unsigned long start, size_t size, int flags)
{
	long error;

	if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
		return (long)find(pages_in(size)) ?: -ENOMEM;
	error = check(start, size, FIRST_PAGE, end_page());
	if (error)
		return error;
	if ((flags & MAP_FIXED_NOREPLACE) && !all_are(page_of(start), pages_in(size), false))
		return -EEXIST;
	release(page_of(start), pages_in(size));
	return (long)page_of(start);
}

static bool is_protection(int prot)
{
	return !(prot & ~(READ_WRITE | PROT_EXEC));
}

static bool maps_zeros(int fd)
{
	struct stat file;

	return is_supervised() && !sys(fstat, fd, &file) && is_dev_zero(&file);
}

long memory_map(unsigned long start, size_t size, int prot, int flags, int fd, long offset)
{
	long page, error;

	if (!pages_in(size) || !is_protection(prot) || !page_aligned(offset))
		return -EINVAL;
	if (!(flags & MAP_ANONYMOUS) && maps_zeros(fd))
		flags |= MAP_ANONYMOUS;
	if ((flags & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED)
		return may_share_files() && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) ?
			       shared_map(size, prot, fd, offset) :
			       -ENODEV;
	lock(&memory_lock);
	page = place(start, size, flags);
	error = page < 0 ? page : 0;
	if (!error && !(flags & MAP_ANONYMOUS))
		error = fill(page, pages_in(size), fd, offset);
	if (!error)
		mark(page, pages_in(size), PAGE_USED | prot);
	unlock(&memory_lock);
	return error ?: (long)address_of(page);
}

long memory_unmap(unsigned long start, size_t size)
{
	long error = check(start, size, FIRST_PAGE, end_page());

	if (error)
		return is_shared(start) ? shared_unmap(start, size) : error;
	lock(&memory_lock);
	release(page_of(start), pages_in(size));
	unlock(&memory_lock);
	return 0;
}

/* Takes the lock, unless it fails. */
static long lock_used(unsigned long start, size_t size)
{
	long error = check(start, size, FIRST_PAGE, end_page());

	if (error)
		return error;
	lock(&memory_lock);
	if (all_are(page_of(start), pages_in(size), true))
		return 0;
	unlock(&memory_lock);
	return -ENOMEM;
}

long memory_protect(unsigned long start, size_t size, int prot)
{
	long error;

	if (!size)
		return 0;
	if (is_shared(start))
		return sys(mprotect, start, size, prot);
	error = is_protection(prot) ? lock_used(start, size) : -EINVAL;
	if (error)
		return error;
	mark(page_of(start), pages_in(size), PAGE_USED | prot);
	unlock(&memory_lock);
	return 0;
}

static long resize(size_t page, size_t had, size_t count, bool may_move)
{
	int byte = state->pages[page];
	size_t to = page;

	if (count < had)
		release(page + count, had - count);
	if (count > had &&
	    (count > end_page() - page || !all_are(page + had, count - had, false))) {
		to = may_move ? find(count) : 0;
		if (!to)
			return -ENOMEM;
		apply(page, had, READ_WRITE);
		apply(to, had, READ_WRITE);
		memcpy(address_of(to), address_of(page), had * PAGE_SIZE);
		release(page, had);
	}
	mark(to, count, byte);
	return (long)address_of(to);
}

long memory_remap(unsigned long start, size_t size, size_t new_size, int flags)
{
	long result =
		(flags & ~MREMAP_MAYMOVE) || !pages_in(new_size) ? -EINVAL : lock_used(start, size);

	if (result)
		return result;
	result = resize(page_of(start), pages_in(size), pages_in(new_size), flags);
	unlock(&memory_lock);
	return result;
}

long memory_advise(unsigned long start, size_t size, int advice)
{
	long error = lock_used(start, size);

	if (error)
		return is_shared(start) ? 0 : error;
	if (advice == MADV_DONTNEED || advice == MADV_FREE)
		error = sys(madvise, start, size, MADV_REMOVE);
	unlock(&memory_lock);
	return error;
}

long memory_protect_heap(unsigned long start, size_t size, int prot)
{
	long error = check(start, size, HEAP_START / PAGE_SIZE, HEAP_SPAN / PAGE_SIZE);

	if (!error)
		mark(page_of(start), pages_in(size), prot ? PAGE_USED | (prot & READ_WRITE) : 0);
	return error;
}

static void restore(size_t page, size_t end)
{
	for (size_t next; page < end; page = next) {
		next = pages_run_end(state->pages, page, end);
		apply(page, next - page, state->pages[page]);
	}
}

void memory_restore(void)
{
	restore(HEAP_START / PAGE_SIZE, state->heap_used);
	restore(FIRST_PAGE, state->highest_used);
}
