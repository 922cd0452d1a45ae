/* Function pointers that cross. The table of thunks lies at one address in every helper too. */
#include <sys/mman.h>

#include "sandbox/remote.h"

#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

struct thunk *thunks;
static u8 *code;

static void make_table(void)
{
	const size_t size = THUNKS_SPAN + THUNKS_MAX * sizeof(*thunks);
	u8 *pages;

	/* If this fails, what is there keeps an arena away as well. */
	(void)mmap((void *)STUB_START, STUB_SPAN, PROT_NONE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0);
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, PRIVATE, -1, 0);
	if (pages == MAP_FAILED)
		return;
	thunks_write(pages);
	thunks = (struct thunk *)(pages + THUNKS_SPAN);
	if (!mprotect(pages, THUNKS_SPAN, PROT_READ | PROT_EXEC))
		code = pages;
}

u8 *thunks_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_table);
	return code;
}

/* In turn, so that a stale pointer names a free thunk for as long as possible. */
static struct thunk *claim(void)
{
	static unsigned int next;

	for (int tries = 0; tries < THUNKS_MAX; tries++) {
		struct thunk *thunk =
			&thunks[__atomic_fetch_add(&next, 1, __ATOMIC_RELAXED) % THUNKS_MAX];

		if (__sync_bool_compare_and_swap(&thunk->taken, false, true))
			return thunk;
	}
	return NULL;
}

/* The helper learns no address of the host's. */
static void publish(const struct remote *remote, const struct thunk *thunk)
{
	struct entry entry = thunk->entry;

	entry.function = thunk->is_callback ? ENTRY_CALLBACK : entry.function;
	if (!remote->setup.sealed)
		state_of(remote)->entries[thunk - thunks] = entry;
	else if (thunk->is_callback)
		control_of(remote)->later_callbacks[thunk - thunks] = entry;
}

static bool is_same(const struct entry *a, const struct entry *b)
{
	return a->function == b->function &&
	       !memcmp(&a->signature, &b->signature, offsetof(struct signature, result) + 1);
}

void *thunk_create(struct remote *remote, void *function, const char *signature, bool is_callback)
{
	struct entry entry = { .function = (unsigned long)function };
	const char *why = signature_parse(signature ?: "", &entry.signature);
	struct thunk *thunk = remote->thunks;

	if (why) {
		api_fail(EINVAL, "bad signature \"%.*s\": %s", 40, signature ?: "", why);
		return NULL;
	}
	if (entry.function < PAGE_SIZE || entry.function >= USER_END) {
		api_fail(EINVAL, "0x%lx is not the address of a function", entry.function);
		return NULL;
	}
	while (thunk && !(thunk->is_callback == is_callback && is_same(&thunk->entry, &entry)))
		thunk = thunk->next;
	if (!thunk) {
		thunk = claim();
		if (!thunk) {
			api_fail(ENOSPC, "no room for more than %d functions; close a library",
				 THUNKS_MAX);
			return NULL;
		}
		*thunk = (struct thunk){ NULL, remote->thunks, true, is_callback, entry };
		__atomic_store_n(&thunk->remote, remote, __ATOMIC_RELEASE);
		remote->thunks = thunk;
		publish(remote, thunk);
	}
	return code + (thunk - thunks) * THUNK_SIZE;
}

void thunks_publish(const struct remote *remote)
{
	for (const struct thunk *thunk = remote->thunks; thunk; thunk = thunk->next)
		publish(remote, thunk);
}

void thunks_withdraw(const struct remote *remote, const void *thunk)
{
	state_of(remote)->entries[((const u8 *)thunk - code) / THUNK_SIZE].function = 0;
}

void thunks_free(struct remote *remote)
{
	for (struct thunk *thunk; (thunk = remote->thunks);) {
		remote->thunks = thunk->next;
		WRITE_ONCE(thunk->remote, NULL);
		__atomic_store_n(&thunk->taken, false, __ATOMIC_RELEASE);
	}
}
