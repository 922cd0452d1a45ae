#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>

#include "monitor/config.h"
#include "monitor/fd.h"
#include "monitor/lock.h"
#include "monitor/memory.h"
#include "monitor/thread.h"

/* All that is known of one number. It changes only by compare-and-swap. */
union slot {
	u64 word;
	struct {
		u64 pins : 15;
		u64 uses : 15;
		u64 owner : 11; /* a domain's id plus one; zero if closed or just being opened */
		u64 standard : 1; /* 0, 1 or 2 of the top domain, which all may use */
		u64 ordinary : 1;
		u64 locked : 1; /* the kernel is closing or replacing it */
		u64 closing : 1; /* whoever lets go last closes it */
		u64 generation : 19; /* counts changes of owner */
	};
};

#define HOLDERS_MAX 0x7fff
#define FIRST_CHUNK 64U
#define CHUNK_COUNT 26

_Static_assert(sizeof(union slot) == sizeof(u64) && DOMAIN_MAX < 2047, "a slot is one word");

/* Each chunk after the first is as large as all before it, so that no slot ever moves. */
struct fd_table {
	union slot *chunk[CHUNK_COUNT];
	union slot directory;
	const struct fd_table *original;
};

/* Keeps a domain from gaining a number between fork()'s copies of descriptors and of memory. */
static DEFINE_LOCK(owner_lock, 7);

static bool guards_unowned, hides_unowned;

void fd_guard_unowned(void)
{
	WRITE_ONCE(guards_unowned, true);
}

bool fd_guards_unowned(void)
{
	return READ_ONCE(guards_unowned);
}

void fd_hide_unowned(void)
{
	WRITE_ONCE(hides_unowned, true);
}

bool fd_is_checked_for(const struct domain *domain)
{
	return READ_ONCE(hides_unowned) || !domain_owns_all(domain);
}

static int chunk_of(unsigned int fd)
{
	return fd < FIRST_CHUNK ? 0 : 32 - __builtin_clz(fd / FIRST_CHUNK);
}

static unsigned int chunk_start(int chunk)
{
	return chunk ? FIRST_CHUNK << (chunk - 1) : 0;
}

static size_t chunk_slots(int chunk)
{
	return chunk ? chunk_start(chunk) : FIRST_CHUNK;
}

static union slot *slot_in(const struct fd_table *table, int fd)
{
	int chunk = chunk_of(fd);
	union slot *slots = fd < 0 ? NULL : READ_ONCE(table->chunk[chunk]);

	return slots ? slots + (fd - chunk_start(chunk)) : NULL;
}

static union slot *slot_create(struct fd_table *table, int fd)
{
	int chunk = chunk_of(fd);
	size_t size = chunk_slots(chunk) * sizeof(union slot);
	union slot *slots = heap_alloc(size), *none = NULL;

	if (slots && !__atomic_compare_exchange_n(&table->chunk[chunk], &none, slots, false,
						  __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		heap_free(slots, size);
	return slot_in(table, fd);
}

/* Only numbers that are really open make the table grow. */
static union slot *slot_of(int fd)
{
	struct fd_table *table = current()->process->fds;
	union slot *slot = fd == AT_FDCWD ? &table->directory : slot_in(table, fd);

	if (likely(slot) || sys(fcntl, fd, F_GETFD) < 0)
		return slot;
	return slot_create(table, fd);
}

static union slot load(const union slot *slot)
{
	return (union slot){ .word = READ_ONCE(slot->word) };
}

static bool swap(union slot *slot, union slot old, union slot new)
{
	return __atomic_compare_exchange_n(&slot->word, &old.word, new.word, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

void fd_pause(void)
{
	static const struct timespec pause = { .tv_nsec = 20000 };

	sys(nanosleep, &pause, NULL);
}

static union slot load_unlocked(const union slot *slot)
{
	union slot value = load(slot);

	for (; unlikely(value.locked); value = load(slot))
		fd_pause();
	return value;
}

static bool owns(const struct domain *domain, union slot value)
{
	if (!domain || domain_owns_all(domain))
		return true;
	if (value.standard)
		return domain_is_top(domain);
	return value.owner && domain_owns(domain, (int)value.owner - 1);
}

/* A plugin governs the root. Any other guest is a library, and has no standard descriptors. */
static bool may_use(const struct domain *domain, union slot value)
{
	if (domain && !value.owner && READ_ONCE(hides_unowned))
		return false;
	return !domain || owns(domain, value) ||
	       (value.standard && (!domain->guest || domain_governs(domain, root_domain)));
}

/* Only another thread can be opening a number. */
static bool may_replace(const struct domain *domain, union slot value)
{
	if (domain && !value.owner && fd_guards_unowned() &&
	    READ_ONCE(current()->process->threads) > 1)
		return false;
	return owns(domain, value);
}

static union slot with_owner(union slot value, const struct domain *domain, int fd)
{
	value.owner = domain ? domain->id + 1 : 0;
	value.standard = domain && fd <= 2 && domain_is_top(domain);
	value.ordinary = false;
	value.generation++;
	return value;
}

static void unlock_slot(union slot *slot)
{
	__atomic_and_fetch(&slot->word, ~(union slot){ .locked = true }.word, __ATOMIC_RELEASE);
}

/* Stores @new, and closes the descriptor if that is due. False if the slot has changed. */
static bool settle(union slot *slot, union slot old, union slot new, int fd, long *result)
{
	bool due = new.closing && !new.pins && !new.uses;

	if (due) {
		new.closing = new.ordinary = false;
		new.locked = true;
	}
	if (!swap(slot, old, new))
		return false;
	*result = due ? sys(close, fd) : 0;
	if (due)
		unlock_slot(slot);
	return true;
}

struct fd_table *fd_table_create(const struct fd_table *original)
{
	struct fd_table *table = heap_alloc(sizeof(*table));

	if (!table)
		return NULL;
	table->original = original;
	for (int chunk = 0; chunk < CHUNK_COUNT; chunk++) {
		const union slot *from = original ? READ_ONCE(original->chunk[chunk]) : NULL;

		if ((from || !chunk) && !slot_create(table, (int)chunk_start(chunk))) {
			fd_table_free(table);
			return NULL;
		}
		for (size_t i = 0; from && i < chunk_slots(chunk); i++) {
			union slot value = load(&from[i]);

			if (value.owner && !value.locked)
				table->chunk[chunk][i] =
					(union slot){ .owner = value.owner,
						      .standard = value.standard,
						      .generation = value.generation };
		}
	}
	return table;
}

void fd_table_free(struct fd_table *table)
{
	if (!table)
		return;
	for (int chunk = 0; chunk < CHUNK_COUNT; chunk++)
		heap_free(table->chunk[chunk], chunk_slots(chunk) * sizeof(union slot));
	heap_free(table, sizeof(*table));
}

static void reset_slot(const struct fd_table *table, union slot *slot, int fd)
{
	union slot value = *slot;

	if (value.closing)
		sys(close, fd);
	if (table->original && load(slot_in(table->original, fd)).generation != value.generation)
		value = with_owner(value, NULL, fd);
	*slot = (union slot){ .owner = value.owner, .standard = value.standard };
}

void fd_table_after_fork(struct fd_table *table)
{
	for (int chunk = 0; chunk < CHUNK_COUNT; chunk++)
		for (size_t i = 0; table->chunk[chunk] && i < chunk_slots(chunk); i++)
			if (table->chunk[chunk][i].word)
				reset_slot(table, &table->chunk[chunk][i],
					   (int)(chunk_start(chunk) + i));
	table->directory.word = 0;
	table->original = NULL;
}

static void set_owner(union slot *slot, const struct domain *domain, int fd)
{
	bool limited = !domain_owns_all(domain);
	union slot old;

	if (limited)
		lock(&owner_lock);
	do
		old = load(slot);
	while (!swap(slot, old, with_owner(old, domain, fd)));
	if (limited)
		unlock(&owner_lock);
}

long fd_adopt(const struct domain *domain, long fd)
{
	union slot *slot;

	/* Without the base rules no close is seen, so a record would go stale. */
	if (fd < 0 || !config.guard_calls)
		return fd;
	slot = slot_of((int)fd);
	if (!slot) {
		sys(close, fd);
		return -ENOMEM;
	}
	set_owner(slot, domain, (int)fd);
	return fd;
}

int fd_give(struct domain *from, int fd, struct domain *to)
{
	union slot *slot;
	bool allowed;

	if (fd < 0 || fd_pin(from, fd))
		return -EBADF;
	slot = slot_of(fd);
	allowed = load(slot).owner && owns(from, load(slot));
	if (allowed && !load(slot).standard)
		set_owner(slot, to, fd);
	fd_unpin(fd);
	return allowed ? 0 : -EBADF;
}

bool fd_is_open(int fd)
{
	const union slot *slot = slot_in(current()->process->fds, fd);

	return slot && load(slot).owner;
}

unsigned int fd_limit(void)
{
	const struct fd_table *table = current()->process->fds;
	int chunk = CHUNK_COUNT - 1;

	while (chunk && !READ_ONCE(table->chunk[chunk]))
		chunk--;
	return chunk_start(chunk) + chunk_slots(chunk);
}

/* Another process's descriptors cannot be closed from here, so they are left with no owner. */
static void disown(struct fd_table *table, int id)
{
	for (int chunk = 0; chunk < CHUNK_COUNT; chunk++) {
		union slot *slots = READ_ONCE(table->chunk[chunk]), old;

		for (size_t i = 0; slots && i < chunk_slots(chunk); i++)
			do
				old = load(&slots[i]);
			while (old.owner == id + 1 &&
			       !swap(&slots[i], old, with_owner(old, NULL, -1)));
	}
}

void fd_forget_domain(int id)
{
	for (unsigned int fd = 0, limit = fd_limit(); fd < limit; fd++) {
		const union slot *slot = slot_in(current()->process->fds, (int)fd);

		if (slot && load(slot).owner == id + 1)
			fd_close(NULL, (int)fd);
	}
	lock(&threads_lock);
	for_each_thread(thread)
		if (thread->process->vforked)
			disown(thread->process->fds, id);
	unlock(&threads_lock);
}

static const union slot one_pin = { .pins = 1 }, one_use = { .uses = 1 };

static int take(const struct domain *domain, int fd, union slot one)
{
	union slot *slot = slot_of(fd), old;

	if (!slot)
		return -EBADF;
	do {
		old = load_unlocked(slot);
		if (old.closing || (fd != AT_FDCWD && !may_use(domain, old)))
			return -EBADF;
		if (old.pins == HOLDERS_MAX || old.uses == HOLDERS_MAX)
			return -ENOMEM;
	} while (!swap(slot, old, (union slot){ .word = old.word + one.word }));
	return 0;
}

static void drop(int fd, union slot one)
{
	union slot *slot = slot_of(fd), old;
	long result;

	do
		old = load(slot);
	while (!settle(slot, old, (union slot){ .word = old.word - one.word }, fd, &result));
}

int fd_pin(const struct domain *domain, int fd)
{
	return take(domain, fd, one_pin);
}

void fd_unpin(int fd)
{
	drop(fd, one_pin);
}

int fd_use(const struct domain *domain, int fd)
{
	return take(domain, fd, one_use);
}

void fd_unuse(int fd)
{
	drop(fd, one_use);
}

long fd_hold(long fd)
{
	if (fd < 0)
		return fd;
	if (fd_pin(NULL, (int)fd))
		return -EBUSY;
	if (!load(slot_of((int)fd)).owner)
		return fd;
	fd_unpin((int)fd);
	return -EBUSY;
}

void fd_release(int fd)
{
	fd_close(NULL, fd);
	fd_unpin(fd);
}

void fd_set_ordinary(int fd)
{
	__atomic_or_fetch(&slot_of(fd)->word, (union slot){ .ordinary = true }.word,
			  __ATOMIC_RELEASE);
}

bool fd_is_ordinary(int fd)
{
	return load(slot_of(fd)).ordinary;
}

long fd_close(const struct domain *domain, int fd)
{
	union slot *slot = fd < 0 ? NULL : slot_of(fd), old, new;
	long result;

	if (!slot)
		return -EBADF;
	do {
		old = load_unlocked(slot);
		/* A pinned number with no owner is the monitor's own. */
		if (old.closing || !may_replace(domain, old) || (domain && old.pins && !old.owner))
			return -EBADF;
		new = with_owner(old, NULL, fd);
		new.closing = true;
	} while (!settle(slot, old, new, fd, &result));
	return result;
}

/* The target of a dup2() need not be open, but it must be below the limit. */
static union slot *target_slot(int fd)
{
	union slot *slot = slot_of(fd);
	struct rlimit limit;

	if (slot || fd < 0 || sys(getrlimit, RLIMIT_NOFILE, &limit) || (u64)fd >= limit.rlim_cur)
		return slot;
	return slot_create(current()->process->fds, fd);
}

int fd_lock(const struct domain *domain, int fd)
{
	union slot *slot = target_slot(fd), old, new;

	if (!slot)
		return -EBADF;
	do {
		old = new = load_unlocked(slot);
		if (fd != AT_FDCWD && !may_replace(domain, old))
			return old.owner ? -EBADF : -ENOENT;
		if (old.pins || old.closing ||
		    (old.uses && !old.standard && old.owner != domain->id + 1))
			return -EBUSY;
		new.locked = true;
		new.ordinary = false;
		new.generation++;
	} while (!swap(slot, old, new));
	return 0;
}

void fd_unlock(const struct domain *domain, int fd, bool replaced)
{
	union slot *slot = slot_of(fd);

	if (replaced && fd != AT_FDCWD)
		set_owner(slot, domain, fd);
	unlock_slot(slot);
}
