#include <sys/mman.h>

#include "monitor/lock.h"
#include "monitor/memory.h"

#define ORDERS 40
#define SMALL_MAX 2048UL
#define SLAB_SIZE (60 * 1024UL)

/* A free block of the heap, or a note of free addresses in the window. */
struct spare {
	struct spare *next;
	unsigned long address;
};

static DEFINE_LOCK(heap_lock, 8);
static DEFINE_LOCK(window_lock, 9);
static struct spare *spare_blocks[ORDERS], *spare_ranges[ORDERS];
static char *slab;
static size_t slab_left, window_used;

static int order_of(size_t size)
{
	return 64 - __builtin_clzl(max(size, sizeof(struct spare)) - 1);
}

static struct spare *spare_pop(struct spare **list)
{
	struct spare *spare = *list;

	if (spare)
		*list = spare->next;
	return spare;
}

static void spare_push(struct spare **list, struct spare *spare)
{
	spare->next = *list;
	*list = spare;
}

static unsigned long range_alloc(int order, bool reuse)
{
	unsigned long address = 0;
	struct spare *note;

	lock(&window_lock);
	note = reuse ? spare_pop(&spare_ranges[order]) : NULL;
	if (note) {
		address = note->address;
	} else if (BIT(order) <= WINDOW_END - WINDOW_HEAP - window_used) {
		address = WINDOW_HEAP + window_used;
		window_used += BIT(order);
	}
	unlock(&window_lock);
	heap_free(note, sizeof(*note));
	return address;
}

/* The pages are out of reach until they have their key. */
static void *pages_map(size_t size, int key, bool reuse)
{
	unsigned long address;

	if (size > BIT(ORDERS - 2))
		return NULL;
	address = range_alloc(order_of(size + PAGE_SIZE), reuse);
	if (!address)
		return NULL;
	address += PAGE_SIZE;
	if (is_error(sys(mmap, address, size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE, -1)))
		return NULL;
	if (sys(pkey_mprotect, address, size, PROT_READ | PROT_WRITE, key)) {
		sys(munmap, address, size);
		return NULL;
	}
	return (void *)address;
}

void *pages_alloc(size_t size, int key)
{
	return pages_map(size, key, true);
}

/* Without a type nothing is mapped, but the kernel looks for an overlap first. */
long pages_probe(unsigned long start, size_t size)
{
	return sys(mmap, start, size, PROT_NONE, MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
}

void pages_free(void *pages, size_t size)
{
	struct spare *note = heap_alloc(sizeof(*note));

	/* Without a note the addresses are lost, of which there are plenty. */
	if (sys(munmap, pages, size) || !note) {
		heap_free(note, sizeof(*note));
		return;
	}
	note->address = (unsigned long)pages - PAGE_SIZE;
	lock(&window_lock);
	spare_push(&spare_ranges[order_of(size + PAGE_SIZE)], note);
	unlock(&window_lock);
}

/* Never reuses a range, as that would free its note under heap_lock. */
static void *slab_take(size_t size)
{
	if (slab_left < size) {
		char *fresh = pages_map(SLAB_SIZE, KEY_MONITOR, false);

		if (!fresh)
			return NULL;
		slab = fresh;
		slab_left = SLAB_SIZE;
	}
	slab_left -= size;
	return slab + slab_left;
}

void *heap_alloc(size_t size)
{
	int order = order_of(size);
	void *block;

	if (size > SMALL_MAX)
		return pages_alloc(size, KEY_MONITOR);
	lock(&heap_lock);
	block = spare_pop(&spare_blocks[order]) ?: slab_take(BIT(order));
	unlock(&heap_lock);
	return block ? memset(block, 0, size) : NULL;
}

void heap_free(void *memory, size_t size)
{
	if (!memory)
		return;
	if (size > SMALL_MAX) {
		pages_free(memory, size);
		return;
	}
	lock(&heap_lock);
	spare_push(&spare_blocks[order_of(size)], memory);
	unlock(&heap_lock);
}
