/* The back end that runs a library in a domain of this process. */
#include <sys/mman.h>
#include <time.h>

#include "sandbox/calls.h"
#include "sandbox/sandbox.h"

#define STOP_PAUSE_NS 100000
#define STOP_TRIES 10000

static int request(long number, const jenny_lib *lib, const void *data)
{
	return (int)api_request(number, READ_ONCE(lib->domain), (long)data, 0);
}

/* The host loses a vault's own key, so their heap has one that both keep. */
static int share_key(jenny_lib *lib)
{
	int key = jenny_key_alloc();

	if (key < 0)
		return -1;
	lib->key = key;
	return jenny_key_give(key, lib->domain, JENNY_KEY_COPY);
}

static const struct guest_report *open_guest(jenny_lib *lib, struct loading *loading,
					     const struct guest_plan *plan,
					     const struct jenny_lib_options *options)
{
	/* jenny_domain_create() would share the program's constants, which no guest needs. */
	long domain = api_request(REQUEST_domain_create, 0, 0, 0), report;

	if (domain < 0)
		return NULL;
	WRITE_ONCE(lib->domain, (int)domain);
	if (((options->flags & JENNY_LIB_VAULT) && share_key(lib)) ||
	    calls_restrict(lib->domain, loading))
		return NULL;
	report = api_request(REQUEST_guest_start, domain, (long)plan, (long)guest_plan_size(plan));
	if (report == -1 || calls_settle(lib->domain, options))
		return NULL;
	return (void *)(report ?: 1);
}

static int stop(jenny_lib *lib)
{
	for (int tries = 0; request(REQUEST_guest_stop, lib, NULL); tries++) {
		if (errno != EAGAIN)
			return -1;
		if (tries == STOP_TRIES)
			return api_fail(
				EBUSY, "another thread is in a callback of %s; let it return first",
				lib->name);
		nanosleep(&(struct timespec){ .tv_nsec = STOP_PAUSE_NS }, NULL);
	}
	return 0;
}

static int reset(jenny_lib *lib)
{
	return request(REQUEST_guest_reset, lib, NULL);
}

static void close_guest(jenny_lib *lib)
{
	if (lib->domain)
		jenny_domain_free(lib->domain);
	if (lib->key)
		jenny_key_free(lib->key);
}

/* A lookup would read a string at any address that the host chose. */
static int seal(jenny_lib *lib)
{
	int host = jenny_domain_current();

	if (jenny_dcall_deny(lib->lookup, host))
		return -1;
	if (!jenny_domain_release_child(lib->domain))
		return 0;
	jenny_dcall_allow(lib->lookup, host);
	return -1;
}

static void *create_dcall(int domain, void *function, const char *signature)
{
	long dcall = api_request(REQUEST_dcall_create, domain, (long)function, (long)signature);

	return dcall == -1 ? NULL : (void *)dcall;
}

static void *entry(jenny_lib *lib, void *function, const char *signature)
{
	return create_dcall(lib->domain, function, signature);
}

static void *callback(jenny_lib *lib, void *function, const char *signature)
{
	void *dcall = create_dcall(jenny_domain_current(), function, signature);

	return dcall && !jenny_dcall_allow(dcall, lib->domain) ? dcall : NULL;
}

static void *map(jenny_lib *lib, size_t size)
{
	return lib->key ? jenny_key_mmap(lib->key, size, PROT_READ | PROT_WRITE) :
			  jenny_mmap(lib->domain, size, PROT_READ | PROT_WRITE);
}

static int make_read_only(jenny_lib *lib, void *pages, size_t size)
{
	(void)lib;
	return jenny_mprotect(pages, size, PROT_READ);
}

static void unmap(jenny_lib *lib, void *pages, size_t size)
{
	(void)lib;
	jenny_munmap(pages, size);
}

static int copy(jenny_lib *lib, const struct guest_copy *what)
{
	return request(REQUEST_guest_copy, lib, what);
}

static void tick(jenny_lib *lib)
{
	request(REQUEST_guest_tick, lib, NULL);
}

static int failure(jenny_lib *lib, struct guest_failure *what)
{
	return request(REQUEST_guest_failure, lib, what);
}

const struct backend backend_in_process = {
	.open = open_guest,
	.stop = stop,
	.reset = reset,
	.close = close_guest,
	.seal = seal,
	.entry = entry,
	.callback = callback,
	.map = map,
	.make_read_only = make_read_only,
	.unmap = unmap,
	.copy = copy,
	.tick = tick,
	.failure = failure,
};
