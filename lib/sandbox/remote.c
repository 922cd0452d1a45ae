/* The life of a library in a helper process. */
#include <stdlib.h>
#include <unistd.h>

#include "sandbox/calls.h"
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
	struct remote *remote = remotes[lib->domain - 1];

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
		-error,
		"cannot start a process for %.*s: %s; check the limits on processes, descriptors, address space and file sizes",
		100, lib->name, strerror(-error));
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
				   .snapshot = -1 };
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

/* The requests that mean something without domains. */
static bool answer_request(long request, long a, long b, long *result)
{
	struct remote *remote = b > 0 && b <= REMOTES_MAX ? READ_ONCE(remotes[b - 1]) : NULL;
	bool is_open;

	if (request == REQUEST_dcall_failed) {
		*result = callers_take_failure();
		return true;
	}
	if (request != REQUEST_fd_give || !remote)
		return false;
	remote_lock(remote);
	is_open = remote->setup.arena;
	*result = is_open ? fds_give(remote, (int)a) : -1;
	return leave(remote, is_open);
}

int remote_start(struct remote *remote, int plan)
{
	struct process *process = &remote->process;
	int error;

	if (process->pidfd >= 0)
		return 0;
	remote->setup.loading = plan >= 0;
	arena_clear_control(remote);
	thunks_publish(remote);
	/* Its first words answer nothing. */
	control_of(remote)->channels[0].turn = plan >= 0 ? TURN_HELPER : TURN_HOST;
	error = process_start(process);
	error = error ?: process_send(process, &remote->setup, sizeof(remote->setup));
	error = error ?: process_send_fd(process, remote->files.heap);
	error = error ?: process_send_fd(process, remote->files.memory);
	error = error ?: plan >= 0 ? process_send_fd(process, plan) : 0;
	error = error ?: process_add_workers(process, 1 + (plan >= 0 ? 0 : remote->setup.threads));
	error = error ?: fds_pass_on(remote);
	if (error)
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_LOST });
	return error;
}

static void revive(struct remote *remote)
{
	remote->failure = (struct guest_failure){ 0 };
	WRITE_ONCE(remote->generation, remote->generation + 1);
	WRITE_ONCE(remote->cause, GUEST_HEALTHY);
}

static int restart(struct remote *remote)
{
	size_t end = memory_end(remote->setup.memory_limit, 0);
	int error = arena_use_memory(remote, file_copy(remote->snapshot, end - HEAP_SPAN));

	if (error) {
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_LOST });
		return error;
	}
	remote->memory_end = end;
	fds_close(remote, ALL_FDS);
	revive(remote);
	return remote_start(remote, -1);
}

static long open_for_loader(struct remote *remote, const char *library)
{
	char path[sizeof(control_of(remote)->path)];
	int fd, error;

	memcpy(path, control_of(remote)->path, sizeof(path));
	path[sizeof(path) - 1] = '\0';
	fd = calls_open_for_loader(path, library);
	error = fd < 0 ? fd : process_send_fd(&remote->process, fd);
	file_close(&fd);
	return error;
}

/* Returns the address of the report, or zero. */
static u64 serve_loader(struct remote *remote, const char *path)
{
	struct channel *channel = &control_of(remote)->channels[0];
	long allowed, *time_left = remote_allowance(remote, &allowed);

	while (remote_await(remote, 0, &remote->misses, time_left)) {
		if (READ_ONCE(channel->message) != MESSAGE_OPEN)
			return READ_ONCE(channel->arguments.words[0]) ?: 1;
		channel->arguments.words[0] = open_for_loader(remote, path);
		remote_post(channel, MESSAGE_RETURN, 0);
	}
	return 0;
}

/* The helper that loads leaves nothing behind but its memory, which is the snapshot. */
static void *load(struct remote *remote, const char *path, const struct guest_plan *plan)
{
	int file = file_with_bytes(plan, guest_plan_size(plan), 0);
	int error = !remote->setup.thunks ? -ENOMEM : file < 0 ? file : arena_create(remote);
	u64 report;

	if (!error) {
		revive(remote);
		error = remote_start(remote, file);
	}
	file_close(&file);
	if (remote_cannot_start(remote->lib, error))
		return NULL;
	report = serve_loader(remote, path);
	if (!report) {
		api_fail(ECANCELED, "it failed while it was loading");
		return NULL;
	}
	process_end(&remote->process);
	remote->snapshot = remote->files.memory;
	remote->files.memory = -1;
	return remote_cannot_start(remote->lib, restart(remote)) ? NULL : (void *)report;
}

static const struct guest_report *open_remote(jenny_lib *lib, const char *path,
					      const struct guest_plan *plan,
					      const struct jenny_lib_options *options)
{
	struct remote *remote;

	if (options->filter || options->policy) {
		api_fail(
			ENOTSUP,
			"without protection keys a library can have no %s; give it descriptors with jenny_fd_give() instead",
			options->filter ? "filter" : "policy");
		return NULL;
	}
	if (claim(lib))
		return NULL;
	WRITE_ONCE(api_request_without_keys, answer_request);
	remote = enter(lib);
	remote->setup = (struct setup){ .thunks = thunks_prepare(),
					.memory_limit = options->memory_limit,
					.threads = options->threads };
	remote->time_limit_ms = options->time_limit_ms;
	return leave_with(remote, load(remote, path, plan));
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

	return leave(remote, remote_cannot_start(lib, restart(remote)));
}

static void close_remote(jenny_lib *lib)
{
	struct remote *remote = lib->domain ? enter(lib) : NULL;

	if (!remote)
		return;
	remote_fail(remote, (struct guest_failure){ .cause = GUEST_STOPPED });
	thunks_free(remote);
	fds_close(remote, ALL_FDS);
	file_close(&remote->snapshot);
	arena_destroy(remote);
	WRITE_ONCE(remote->lib, NULL);
	leave(remote, 0);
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
