#include <sys/mman.h>

#include "domain/dcall.h"
#include "domain/key.h"
#include "domain/pages.h"
#include "domain/request.h"
#include "domain/tree.h"
#include "domain/visit.h"
#include "filters/base/memory.h"
#include "include/jenny.h"
#include "signal/signal.h"

enum key_use {
	KEY_ABSENT,
	KEY_FREE,
	KEY_OWN,
	KEY_ALLOCATED,
	KEY_PARKING,
	KEY_CONSTANTS
};

static struct key {
	enum key_use use;
	struct domain *owner;
	int handle; /* the low bits are the hardware key */
} keys[KEY_COUNT];

static int parking, clock_hand;
static unsigned long changes;

void keys_note_change(void)
{
	__atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST);
}

bool keys_changed_lately(void)
{
	struct thread *thread = current();
	unsigned long now = READ_ONCE(changes);

	if (thread->changes_seen == now)
		return false;
	lock(&map_lock);
	unlock(&map_lock);
	thread->changes_seen = now;
	return true;
}

void key_pause(void)
{
	const struct timespec pause = { .tv_nsec = 50000 };

	WRITE_ONCE(current()->asleep, true);
	sys(nanosleep, &pause);
	__atomic_store_n(&current()->asleep, false, __ATOMIC_SEQ_CST);
}

static u32 both_bits(int key)
{
	return pkru_no_access(key) | pkru_no_write(key);
}

/* The PKRU bits that @domain clears for the memory of its creators. */
static u32 inherited(const struct domain *domain)
{
	const u32 reading = 0x55555555;
	u32 bits = 0, limit = ~0U;

	for (; domain->flags & (JENNY_HOST_READ | JENNY_HOST_WRITE) && domain->creator;
	     domain = domain->creator) {
		limit &= domain->flags & JENNY_HOST_WRITE ? ~0U : reading;
		bits |= both_bits(domain->creator->key) & limit;
	}
	return bits;
}

/* The root holds free keys too, so that giving one to its child changes nothing for it. */
static u32 rights_of(const struct domain *domain)
{
	u32 bits = pkru_no_access(KEY_PUBLIC) | domain->granted | inherited(domain) |
		   (domain->guest ? 0 : pkru_no_access(constants_key));

	for (int key = 0; key < KEY_COUNT; key++)
		if (keys[key].use && domain_governs(domain, keys[key].owner))
			bits |= both_bits(key);
	return ~bits;
}

/* With threads_lock held. A thread that has been in @domain may still have the old rights. */
static void renew_rights(struct domain *domain)
{
	u32 pkru = rights_of(domain);

	if (__atomic_exchange_n(&domain->pkru, pkru, __ATOMIC_SEQ_CST) == pkru)
		return;
	for_each_thread(thread)
		if (thread != current() && thread->tid &&
		    READ_ONCE(thread->visits[domain->id].left_by))
			__atomic_store_n(&thread->rights_stale, true, __ATOMIC_SEQ_CST);
}

/* A kick ends a blocked call, and the exit that follows loads the new rights. */
static void wait_for_threads(void)
{
	keys_note_change();
	for_each_thread(thread)
		if (READ_ONCE(thread->rights_stale) && thread != current())
			signal_kick(thread);
	for_each_thread(thread)
		while (READ_ONCE(thread->rights_stale) && READ_ONCE(thread->tid) &&
		       !READ_ONCE(thread->asleep) && thread != current() &&
		       !sys(tgkill, thread->process->pid, thread->tid, 0))
			sys(sched_yield);
}

void keys_apply(void)
{
	lock(&threads_lock);
	for_each_domain(domain)
		renew_rights(domain);
	wait_for_threads();
	unlock(&threads_lock);
}

void keys_apply_upwards(struct domain *domain)
{
	lock(&threads_lock);
	for (; domain; domain = domain->parent)
		renew_rights(domain);
	/* The root holds the free keys. */
	for (domain = root_domain; domain; domain = domain->parent)
		renew_rights(domain);
	wait_for_threads();
	unlock(&threads_lock);
}

static void set_use(int key, enum key_use use, struct domain *owner)
{
	keys[key].use = use;
	keys[key].owner = owner;
}

bool keys_init(void)
{
	long key;

	while ((key = sys(pkey_alloc, 0, 0)) > 0) {
		set_use((int)key, constants_key ? KEY_FREE : KEY_CONSTANTS, root_domain);
		constants_key = constants_key ?: (int)key;
	}
	if (!constants_key)
		return false;
	set_use(KEY_ROOT, KEY_OWN, root_domain);
	keys_apply();
	return true;
}

/* Nobody but the root may hold its key, so that the parking key shows its pages to no one new. */
static bool can_be_parked(const struct domain *domain)
{
	return domain->parent == root_domain && !domain->dependents;
}

static void park(struct domain *domain)
{
	int key = domain->key;

	/* The first to be parked keeps its key, which becomes the parking key. */
	if (!parking) {
		parking = key;
		set_use(key, KEY_PARKING, root_domain);
	} else {
		pages_rekey(domain, key, parking);
		set_use(key, KEY_FREE, root_domain);
	}
	WRITE_ONCE(domain->pkru, rights_of(domain));
}

static int free_key(void)
{
	for (int key = 0; key < KEY_COUNT; key++)
		if (keys[key].use == KEY_FREE)
			return key;
	return -ENOSPC;
}

static int find_key(void)
{
	struct thread *thread = current();
	int error = -ENOSPC;

	for (int tries = 0; free_key() < 0 && tries < KEY_COUNT; tries++) {
		struct key *key = &keys[clock_hand = (clock_hand + 1) % KEY_COUNT];

		if (key->use != KEY_OWN || !can_be_parked(key->owner) ||
		    visit_is_busy(thread, &thread->visits[key->owner->id]))
			continue;
		if (dcall_close(key->owner))
			park(key->owner);
		else
			error = -EAGAIN;
	}
	return free_key() < 0 ? error : free_key();
}

long key_assign(struct domain *domain)
{
	bool may_park = can_be_parked(domain) && parking;
	int key = may_park ? free_key() : find_key();

	if (key < 0 && !may_park)
		return key;
	if (key >= 0)
		set_use(key, KEY_OWN, domain);
	domain->key = key < 0 ? parking : key;
	domain->closed = key < 0;
	return 0;
}

bool key_is_parked(const struct domain *domain)
{
	return parking && domain->key == parking;
}

long key_wake(struct domain *domain)
{
	int key;

	if (!key_is_parked(domain))
		return 0;
	key = find_key();
	if (key < 0)
		return key;
	set_use(key, KEY_OWN, domain);
	pages_rekey(domain, parking, key);
	WRITE_ONCE(domain->pkru, rights_of(domain));
	dcall_open(domain);
	return 0;
}

static void release(int key)
{
	for_each_domain(domain)
		domain->granted &= ~both_bits(key);
	set_use(key, KEY_FREE, root_domain);
}

bool keys_forget_domain(struct domain *domain)
{
	bool allocated = false;

	for (int key = 0; key < KEY_COUNT; key++) {
		if (!keys[key].use || keys[key].owner != domain)
			continue;
		allocated |= keys[key].use == KEY_ALLOCATED;
		if (keys[key].use == KEY_ALLOCATED)
			release(key);
		else
			set_use(key, KEY_FREE, root_domain);
	}
	return allocated;
}

long request_key_alloc(struct call *call)
{
	int key = find_key();

	if (key < 0)
		return refuse(ENOSPC, "all hardware keys are in use; free a key or a domain");
	set_use(key, KEY_ALLOCATED, call->domain);
	keys[key].handle = (keys[key].handle / KEY_COUNT % 0xffffff + 1) * KEY_COUNT + key;
	keys_apply();
	return keys[key].handle;
}

static long find_owned(const struct call *call, int handle)
{
	const struct key *key = &keys[(unsigned int)handle % KEY_COUNT];

	if (key->use != KEY_ALLOCATED || key->handle != handle)
		return refuse(EINVAL, "%d is no key; pass what jenny_key_alloc() returned", handle);
	if (!domain_governs(call->domain, key->owner))
		return refuse(EPERM, "key %d belongs to domain %d; ask it to do this", handle,
			      key->owner->id);
	return key - keys;
}

long request_key_free(struct call *call)
{
	long key = find_owned(call, (int)call->arg[0]);

	if (key < 0)
		return key;
	if (pages_exist(keys[key].owner->id, (int)key))
		return refuse(EBUSY, "key %d still has memory; unmap that first",
			      (int)call->arg[0]);
	release((int)key);
	keys_apply();
	return 0;
}

long request_key_give(struct call *call)
{
	long key = find_owned(call, (int)call->arg[0]);
	unsigned int access = call->arg[2];
	struct domain *to, *owner;
	long error = key < 0 ? key : tree_find((int)call->arg[1], &to);
	u32 before;

	if (error)
		return error;
	if (access > JENNY_KEY_OWNER)
		return refuse(EINVAL, "%u is no kind of access; use one of JENNY_KEY_*", access);
	owner = keys[key].owner;
	before = to->granted;
	to->granted &= ~both_bits((int)key);
	if (access == JENNY_KEY_OWNER) {
		pages_change_owner(owner->id, (int)key, to->id);
		keys[key].owner = to;
	} else if (access != JENNY_KEY_NONE) {
		to->granted |=
			access == JENNY_KEY_COPY ? both_bits((int)key) : pkru_no_access((int)key);
	}
	keys_apply();
	if (((before & ~to->granted) || !domain_governs(owner, keys[key].owner)) &&
	    pages_renew(keys[key].owner->id, (int)key))
		return refuse(ENOMEM,
			      "no memory to copy the key's pages, which I/O may still reach");
	return 0;
}

long request_key_mmap(struct call *call)
{
	long key = find_owned(call, (int)call->arg[0]);

	return key < 0 ? key : tree_map(call, keys[key].owner, (int)key);
}
