/* The life of a library in a helper process. */
#include <stdlib.h>
#include <unistd.h>

#include "sandbox/remote.h"

#define STOP_PAUSE_US 100
#define STOP_TRIES 10000

struct remote *remotes[REMOTES_MAX];

/* Much of what runs under the lock is a cancellation point. */
void remote_lock(struct remote *remote)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&remote->lock);
	if (!remote->lock_depth++)
		remote->cancel_state = state;
}

void remote_unlock(struct remote *remote)
{
	int state = --remote->lock_depth ? PTHREAD_CANCEL_DISABLE : remote->cancel_state;

	pthread_mutex_unlock(&remote->lock);
	pthread_setcancelstate(state, NULL);
}

static struct remote *enter(const jenny_lib *lib)
{
	struct remote *remote = remote_of(lib);

	remote_lock(remote);
	return remote;
}

static int leave(struct remote *remote, int result)
{
	remote_unlock(remote);
	return result;
}

static void *leave_with(struct remote *remote, void *result)
{
	leave(remote, 0);
	return result;
}

int remote_cannot_start(const jenny_lib *lib, int error)
{
	if (!error)
		return 0;
	return api_fail(
		-error, "cannot start " HELPER_NAME " for %.*s: %s; %s", 100, lib->name,
		strerror(-error),
		error == -ENOENT || error == -EACCES ?
			"install it with libjenny.so, and let this process run it" :
			"check the limits on processes, descriptors, address space and file sizes");
}

void remote_renew_lock(struct remote *remote)
{
	remote->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	remote->lock_depth = 0;
}

static struct remote *make_remote(int slot)
{
	struct remote *remote = malloc(sizeof(*remote));

	if (!remote)
		return NULL;
	*remote = (struct remote){ .cause = GUEST_STOPPED,
				   .process = { -1, -1, -1 },
				   .files = { -1, -1 },
				   .snapshot = -1,
				   .parts = -1 };
	remote_renew_lock(remote);
	if (!__sync_bool_compare_and_swap(&remotes[slot], NULL, remote))
		free(remote);
	return remotes[slot];
}

static int claim(jenny_lib *lib)
{
	for (int slot = 0; slot < REMOTES_MAX; slot++) {
		struct remote *remote = READ_ONCE(remotes[slot]) ?: make_remote(slot);

		if (remote && __sync_bool_compare_and_swap(&remote->lib, NULL, lib)) {
			pthread_mutex_lock(&lib->lock);
			lib->domain = slot + 1;
			return pthread_mutex_unlock(&lib->lock);
		}
	}
	return api_fail(ENOSPC, "no room for more than %d libraries; close one", REMOTES_MAX);
}

/* A library with a filter has its descriptors in its deputy. */
static bool give_descriptor(int fd, long domain, long *result)
{
	struct remote *remote =
		domain > 0 && domain <= REMOTES_MAX ? READ_ONCE(remotes[domain - 1]) : NULL;
	struct remote *holder;
	bool is_open;

	if (!remote)
		return false;
	remote_lock(remote);
	holder = remote->deputy ? remote_of(remote->deputy) : remote;
	remote_lock(holder);
	is_open = remote->setup.arena;
	*result = leave(holder, is_open ? fds_give(holder, fd) : -1);
	return leave(remote, is_open);
}

static bool answer_request(long request, long a, long b, long *result)
{
	if (request == REQUEST_dcall_failed)
		*result = callers_take_failure();
	else if (request == REQUEST_impersonate)
		*result = filter_impersonate(a, (const long *)b);
	else
		return request == REQUEST_fd_give && give_descriptor((int)a, b, result);
	return true;
}

/* The supervisor or the host would have to read the vault's memory. */
static int check_options(const struct jenny_lib_options *options)
{
	if ((options->policy || options->filter) && (options->flags & JENNY_LIB_VAULT))
		return api_fail(
			ENOTSUP,
			"without protection keys a vault can have no policy or filter; use jenny_fd_give()");
	return 0;
}

static const struct guest_report *open_remote(jenny_lib *lib, struct loading *loading,
					      const struct guest_plan *plan,
					      const struct jenny_lib_options *options)
{
	jenny_lib *deputy = NULL;
	struct remote *remote;

	if (check_options(options) || claim(lib) ||
	    (options->filter && !(deputy = lib_open_deputy(lib))))
		return NULL;
	WRITE_ONCE(api_library_requests, answer_request);
	remote = enter(lib);
	remote->deputy = deputy;
	remote->setup = (struct setup){ .thunks = thunks_prepare(),
					.memory_limit = options->memory_limit,
					.threads = options->threads,
					.filtered = deputy,
					.is_deputy = lib->principal };
	if (!deputy && (options->policy || lib->principal) &&
	    remote_supervise(remote, options->policy))
		return leave_with(remote, NULL);
	return leave_with(remote, remote_load(remote, loading, plan));
}

static int stop(jenny_lib *lib)
{
	struct remote *remote = enter(lib);

	if (callers_inside(remote) == THIS_THREAD)
		return leave(
			remote,
			api_fail(
				EBUSY,
				"this thread is inside the library; return from the callback first"));
	remote_fail(remote, (struct guest_failure){ .cause = GUEST_STOPPED });
	for (int tries = 0; leave(remote, callers_inside(remote)); tries++) {
		if (tries == STOP_TRIES)
			return api_fail(
				EBUSY, "another thread is in a callback of %s; let it return first",
				lib->name);
		usleep(STOP_PAUSE_US);
		enter(lib);
	}
	return 0;
}

static int reset(jenny_lib *lib)
{
	struct remote *remote = enter(lib);

	if (remote->deputy && jenny_lib_reset(remote->deputy))
		return leave(remote, -1);
	return leave(remote, remote_cannot_start(lib, remote_restart(remote)));
}

static void close_remote(jenny_lib *lib)
{
	struct remote *remote = lib->domain ? enter(lib) : NULL;
	jenny_lib *deputy;

	if (!remote)
		return;
	remote_fail(remote, (struct guest_failure){ .cause = GUEST_STOPPED });
	thunks_free(remote);
	fds_close(remote, ALL_FDS);
	file_close(&remote->snapshot);
	file_close(&remote->parts);
	arena_destroy(remote);
	deputy = remote->deputy;
	remote->deputy = NULL;
	WRITE_ONCE(remote->lib, NULL);
	leave(remote, 0);
	if (deputy)
		jenny_dlclose(deputy);
}

static int seal(jenny_lib *lib)
{
	struct remote *remote = enter(lib);

	return leave(remote, remote_seal(remote));
}

static void *entry(jenny_lib *lib, void *function, const char *signature)
{
	struct remote *remote = enter(lib);

	return leave_with(remote, thunk_create(remote, function, signature, false));
}

static void *callback(jenny_lib *lib, void *function, const char *signature)
{
	struct remote *remote = enter(lib);

	return leave_with(remote, thunk_create(remote, function, signature, true));
}

static void *map(jenny_lib *lib, size_t size)
{
	struct remote *remote = enter(lib);

	return leave_with(remote, arena_map(remote, size));
}

static int make_read_only(jenny_lib *lib, void *pages, size_t size)
{
	struct remote *remote = enter(lib);

	if (leave(remote, arena_make_read_only(remote, pages, size)))
		return api_fail(ENOMEM, "no memory to lend %zu bytes to %s", size, lib->name);
	return 0;
}

static void unmap(jenny_lib *lib, void *pages, size_t size)
{
	struct remote *remote = enter(lib);

	arena_unmap(remote, pages, size);
	leave(remote, 0);
}

static int copy(jenny_lib *lib, const struct guest_copy *what)
{
	struct remote *remote = enter(lib);

	return leave(remote, arena_copy(remote, what) ? 0 : -1);
}

static int failure(jenny_lib *lib, struct guest_failure *what)
{
	struct remote *remote = enter(lib);

	remote_has_failed(remote, true);
	*what = remote->failure;
	return leave(remote, 0);
}

const struct backend backend_remote = {
	.open = open_remote,
	.stop = stop,
	.reset = reset,
	.close = close_remote,
	.seal = seal,
	.entry = entry,
	.callback = callback,
	.map = map,
	.make_read_only = make_read_only,
	.unmap = unmap,
	.copy = copy,
	.failure = failure,
	.fork = remote_fork,
};
