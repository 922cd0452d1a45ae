/* Starting helpers: the one that loads a library, and those that run it. */
#include <stdlib.h>

#include "api/companion.h"
#include "filters/policy/format.h"
#include "monitor/parts.h"
#include "sandbox/remote.h"
#include "supervisor/protocol.h"

int remote_start(struct remote *remote, int plan)
{
	struct process *process = &remote->process;
	int error;

	if (process->pidfd >= 0)
		return 0;
	remote->setup.loading = plan >= 0;
	arena_clear(remote, HEAP_START);
	thunks_publish(remote);
	/* Its first words answer nothing. */
	control_of(remote)->channels[0].turn = plan >= 0 ? TURN_HELPER : TURN_HOST;
	error = process_start(process);
	error = error ?: process_send(process, &remote->setup, sizeof(remote->setup));
	error = error ?: process_send_fd(process, remote->files.heap);
	error = error ?: process_send_fd(process, remote->files.memory);
	if (plan >= 0 || remote->parts >= 0)
		error = error ?: process_send_fd(process, plan >= 0 ? plan : remote->parts);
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

int remote_restart(struct remote *remote)
{
	size_t end = memory_end(remote->setup.memory_limit, 0);
	int error = arena_use_memory(remote, file_copy(remote->snapshot, end - HEAP_SPAN));

	if (error) {
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_LOST });
		return error;
	}
	remote->memory_end = end;
	/* A library can write pages of the heap that are free. */
	arena_clear(remote, remote->heap_end);
	fds_close(remote, ALL_FDS);
	revive(remote);
	return remote_start(remote, -1);
}

static long open_for_loader(struct remote *remote, struct loading *loading)
{
	char path[sizeof(control_of(remote)->text)];
	int fd, error;

	memcpy(path, control_of(remote)->text, sizeof(path));
	path[sizeof(path) - 1] = '\0';
	fd = loading_open(loading, path);
	error = fd < 0 ? fd : process_send_fd(&remote->process, fd);
	file_close(&fd);
	return error;
}

/* Returns the address of the report, or zero. */
static u64 serve_loader(struct remote *remote, struct loading *loading)
{
	struct channel *channel = &control_of(remote)->channels[0];
	long allowed, *time_left = remote_allowance(remote, &allowed);

	while (remote_await(remote, 0, &remote->misses, time_left)) {
		if (READ_ONCE(channel->message) != MESSAGE_OPEN)
			return READ_ONCE(channel->arguments.words[0]) ?: 1;
		channel->arguments.words[0] = open_for_loader(remote, loading);
		remote_post(channel, MESSAGE_RETURN, 0);
	}
	return 0;
}

static int check_policy(struct remote *remote)
{
	if (remote->parts < 0 || !remote_order(remote, MESSAGE_READY, 0, 0, 0))
		return 0;
	return api_fail(ENOTSUP, "cannot put %.*s under its policy: %.*s", 100, remote->lib->name,
			SUPERVISOR_ERROR_SIZE,
			*control_of(remote)->text ?
				control_of(remote)->text :
				"the policy denies a call that its process needs");
}

/* The helper that loads leaves nothing behind but its memory, which is the snapshot. */
void *remote_load(struct remote *remote, struct loading *loading, const struct guest_plan *plan)
{
	int file = file_with_bytes(plan, guest_plan_size(plan));
	int error = !remote->setup.thunks ? -ENOMEM : file < 0 ? file : arena_create(remote);
	u64 report;

	if (!error) {
		revive(remote);
		error = remote_start(remote, file);
	}
	file_close(&file);
	if (remote_cannot_start(remote->lib, error))
		return NULL;
	report = serve_loader(remote, loading);
	if (!report) {
		api_fail(ECANCELED, "it failed while it was loading");
		return NULL;
	}
	process_end(&remote->process);
	remote->snapshot = remote->files.memory;
	remote->files.memory = -1;
	if (remote_cannot_start(remote->lib, remote_restart(remote)) || check_policy(remote))
		return NULL;
	return (void *)report;
}

static int keep_parts(struct remote *remote, const struct policy *outer, const struct policy *inner)
{
	size_t first = part_room(outer->size), size = first + (inner ? part_room(inner->size) : 0);
	char *room = calloc(1, size);
	int fd;

	if (!room)
		return -ENOMEM;
	part_put(room, PART_POLICY, outer, outer->size);
	if (inner)
		part_put(room + first, PART_POLICY, inner, inner->size);
	fd = file_with_bytes(room, size);
	free(room);
	remote->parts = max(fd, -1);
	remote->setup.parts_size = size;
	return min(fd, 0);
}

/* A supervisor takes a helper for a whole program, which may read what others were started with. */
int remote_supervise(struct remote *remote, const jenny_policy *policy)
{
	jenny_policy *outer;
	int error;

	if (!companion_find(SUPERVISOR_NAME, remote->setup.supervisor))
		return api_fail(ELIBACC, "a library with a policy or a filter needs %s",
				remote->setup.supervisor);
	outer = jenny_policy_parse("preset = unconfined\ndeny = /proc/**/environ, /proc/**/auxv");
	if (!outer)
		return -1;
	if (remote->setup.memory_limit)
		((struct policy *)outer)->flags |= POLICY_MEMORY_LIMIT;
	error = keep_parts(remote, (const struct policy *)outer, (const struct policy *)policy);
	jenny_policy_free(outer);
	return remote_cannot_start(remote->lib, error);
}
