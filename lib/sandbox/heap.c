#include <search.h>
#include <stdlib.h>

#include "sandbox/sandbox.h"

#define SLAB_BLOCKS 512UL
#define SLAB_MAX (16 * BLOCK_MAX)

/* Blocks of one size. A large block or a loan has a slab to itself. */
struct slab {
	char *start;
	size_t size, block, free;
	jenny_lib *lib;
	struct slab *next; /* of its class, while it has a free block */
	bool alone;
	enum jenny_loan loan;
	void *lender;
	u64 used[SLAB_BLOCKS / 64];
};

static int compare(const void *left, const void *right)
{
	const struct slab *a = left, *b = right;

	if ((uintptr_t)a->start < (uintptr_t)b->start)
		return (uintptr_t)b->start - (uintptr_t)a->start >= a->size ? -1 : 0;
	return (uintptr_t)a->start - (uintptr_t)b->start >= b->size;
}

static void destroy(void *data)
{
	struct slab *slab = data;

	slab->lib->backend->unmap(slab->lib, slab->start, slab->size);
	free(slab);
}

void heap_clear(jenny_lib *lib)
{
	tdestroy(lib->heap.slabs, destroy);
	lib->heap = (struct heap){ 0 };
}

static struct slab *add_slab(jenny_lib *lib, size_t block, size_t count)
{
	struct slab *slab = block < USER_END ? malloc(sizeof(*slab)) : NULL;

	if (!slab)
		return NULL;
	*slab = (struct slab){ .size = round_up(block * count ?: 1, PAGE_SIZE),
			       .block = block,
			       .free = count,
			       .lib = lib,
			       .alone = count == 1 };
	slab->start = lib->backend->map(lib, slab->size);
	if (!slab->start) {
		free(slab);
		return NULL;
	}
	if (tsearch(slab, &lib->heap.slabs, compare))
		return slab;
	destroy(slab);
	return NULL;
}

static struct slab **class_of(jenny_lib *lib, size_t size)
{
	int class = 0;

	while (BLOCK_MIN << class < size)
		class ++;
	return &lib->heap.partial[class];
}

static void *take_block(struct slab *slab)
{
	size_t word = 0, bit;

	while (!~slab->used[word])
		word++;
	bit = __builtin_ctzl(~slab->used[word]);
	slab->used[word] |= BIT(bit);
	slab->free--;
	return slab->start + (word * 64 + bit) * slab->block;
}

static void *take_small(jenny_lib *lib, size_t size)
{
	struct slab **class = class_of(lib, size);
	size_t block = BLOCK_MIN << (class - lib->heap.partial);
	void *memory;

	*class = *class ?: add_slab(lib, block, min(SLAB_BLOCKS, SLAB_MAX / block));
	if (!*class)
		return NULL;
	memory = take_block(*class);
	if (!(*class)->free)
		*class = (*class)->next;
	return memory;
}

static void *take_alone(jenny_lib *lib, size_t size, enum jenny_loan loan, const void *lender)
{
	struct slab *slab = add_slab(lib, size, 1);

	if (!slab)
		return NULL;
	slab->loan = loan;
	slab->lender = (void *)lender;
	return take_block(slab);
}

static void *allocate(jenny_lib *lib, size_t size, enum jenny_loan loan, const void *lender)
{
	void *memory;

	if (!lib_check(lib))
		return NULL;
	pthread_mutex_lock(&lib->lock);
	memory = loan || size > BLOCK_MAX ? take_alone(lib, size, loan, lender) :
					    take_small(lib, size);
	pthread_mutex_unlock(&lib->lock);
	if (!memory)
		api_fail(ENOMEM, "no memory for %zu bytes in %s", size, lib->name);
	return memory;
}

/* The slab of the live block that holds @pointer, and how far into the block that is. */
static struct slab *find(jenny_lib *lib, const void *pointer, size_t *index, size_t *into)
{
	struct slab **found = tfind(&(struct slab){ .start = (char *)pointer, .size = 1 },
				    &lib->heap.slabs, compare);
	struct slab *slab = found ? *found : NULL;

	if (!slab)
		return NULL;
	*into = (const char *)pointer - slab->start;
	*index = slab->alone ? 0 : *into / slab->block;
	*into -= *index * slab->block;
	return *into <= slab->block && (slab->used[*index / 64] & BIT(*index % 64)) ? slab : NULL;
}

static void give_back(jenny_lib *lib, struct slab *slab, size_t index)
{
	if (slab->alone) {
		if (slab->loan == JENNY_LEND_WRITE)
			memcpy(slab->lender, slab->start, slab->block);
		tdelete(slab, &lib->heap.slabs, compare);
		destroy(slab);
		return;
	}
	slab->used[index / 64] &= ~BIT(index % 64);
	if (!slab->free++) {
		slab->next = *class_of(lib, slab->block);
		*class_of(lib, slab->block) = slab;
	}
}

/* The size of the block or loan that starts at @memory, which it may also end; or -1. */
static long settle(jenny_lib *lib, void *memory, bool is_loan, bool end)
{
	struct slab *slab;
	size_t index, into;
	long size = -1;

	if (!lib_check(lib))
		return -1;
	pthread_mutex_lock(&lib->lock);
	slab = find(lib, memory, &index, &into);
	if (slab && !into && !!slab->loan == is_loan)
		size = (long)slab->block;
	if (size >= 0 && end)
		give_back(lib, slab, index);
	pthread_mutex_unlock(&lib->lock);
	if (size < 0)
		api_fail(EINVAL, "0x%lx is not from %s() for %s, or it is gone already",
			 (unsigned long)memory, is_loan ? "jenny_lend" : "jenny_malloc", lib->name);
	return size;
}

void *jenny_malloc(jenny_lib *lib, size_t size)
{
	return allocate(lib, size, 0, NULL);
}

void *jenny_calloc(jenny_lib *lib, size_t count, size_t size)
{
	size_t total;
	void *memory =
		jenny_malloc(lib, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);

	return memory ? memset(memory, 0, total) : NULL;
}

void *jenny_realloc(jenny_lib *lib, void *memory, size_t size)
{
	long had = memory ? settle(lib, memory, false, false) : 0;
	void *moved;

	if (had < 0)
		return NULL;
	if (memory && size <= (size_t)had)
		return memory;
	moved = jenny_malloc(lib, size);
	if (moved && memory) {
		memcpy(moved, memory, had);
		jenny_free(lib, memory);
	}
	return moved;
}

char *jenny_strdup(jenny_lib *lib, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = jenny_malloc(lib, size);

	return copy ? memcpy(copy, text, size) : NULL;
}

int jenny_free(jenny_lib *lib, void *memory)
{
	return memory && settle(lib, memory, false, true) < 0 ? -1 : 0;
}

/* A copy on pages of its own: the buffer's neighbours stay hidden, and no key is needed. */
void *jenny_lend(jenny_lib *lib, const void *buffer, size_t size, enum jenny_loan loan)
{
	void *lent;

	if ((loan != JENNY_LEND_READ && loan != JENNY_LEND_WRITE) || !buffer) {
		api_fail(EINVAL, "lend a buffer, with JENNY_LEND_READ or JENNY_LEND_WRITE");
		return NULL;
	}
	lent = allocate(lib, size, loan, buffer);
	if (!lent)
		return NULL;
	memcpy(lent, buffer, size);
	if (loan == JENNY_LEND_WRITE || !lib->backend->make_read_only(lib, lent, size))
		return lent;
	jenny_unlend(lib, lent);
	return NULL;
}

int jenny_unlend(jenny_lib *lib, void *lent)
{
	return settle(lib, lent, true, true) < 0 ? -1 : 0;
}

size_t heap_room(jenny_lib *lib, const void *pointer)
{
	size_t index, into, room;
	const struct slab *slab;

	pthread_mutex_lock(&lib->lock);
	slab = find(lib, pointer, &index, &into);
	room = slab ? slab->block - into : 0;
	pthread_mutex_unlock(&lib->lock);
	return room;
}

bool heap_copy(jenny_lib *lib, const struct guest_copy *copy)
{
	const struct slab *slab;
	size_t index, into;
	bool inside;

	pthread_mutex_lock(&lib->lock);
	slab = find(lib, (void *)(copy->to_guest ? copy->to : copy->from), &index, &into);
	inside = slab && copy->size <= slab->block - into &&
		 !(copy->to_guest && slab->loan == JENNY_LEND_READ);
	if (inside)
		memmove((void *)copy->to, (void *)copy->from, copy->size);
	pthread_mutex_unlock(&lib->lock);
	return inside;
}
