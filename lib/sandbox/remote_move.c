/* Moving a library to new files and a new helper: for a seal, or for the child of a fork. */
#include <linux/capability.h>
#include <unistd.h>

#include "sandbox/remote.h"

/* New calls wait for the lock. Returns whether the files hold all of the library's state. */
static bool pause_calls(struct remote *remote)
{
	WRITE_ONCE(remote->generation, remote->generation + 1);
	return !callers_inside(remote) && !READ_ONCE(state_of(remote)->own_threads);
}

static void resume_calls(struct remote *remote)
{
	WRITE_ONCE(remote->generation, remote->generation - 1);
}

/* Root, or any capability, is a way into a process that is not dumpable. */
static bool is_privileged(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];
	uid_t real, effective, saved;

	return getresuid(&real, &effective, &saved) || !real || !effective || !saved ||
	       syscall(__NR_capget, &header, sets) || sets[0].permitted || sets[1].permitted;
}

/* The library moves to a file that the host has never mapped, and then cannot grow or open. */
static int move_to_vault(struct remote *remote)
{
	size_t end = memory_end(remote->setup.memory_limit, CONTEXTS_MAX);
	int error;

	process_end(&remote->process);
	thunks_withdraw(remote, remote->lib->lookup);
	remote->setup.sealed = true;
	remote->memory_end = end;
	error = arena_hide_memory(remote);
	error = error ?: arena_use_memory(remote, file_copy(remote->files.memory, end - HEAP_SPAN));
	if (error)
		remote_fail(remote, (struct guest_failure){ .cause = GUEST_LOST });
	else if (!remote->cause)
		error = remote_start(remote, -1);
	/* Once it has answered, it is no longer dumpable. */
	remote_order(remote, MESSAGE_READY, 0, 0, 0);
	file_close(&remote->files.memory);
	file_close(&remote->snapshot);
	return error;
}

int remote_seal(struct remote *remote)
{
	const jenny_lib *lib = remote->lib;

	if (is_privileged())
		return api_fail(
			ENOTSUP,
			"without protection keys no vault keeps out root or a process with capabilities; drop them before sealing");
	if (remote->setup.sealed)
		return api_fail(ECANCELED, "%s was lost in sealing; open it again", lib->name);
	if (pause_calls(remote))
		return remote_cannot_start(lib, move_to_vault(remote));
	resume_calls(remote);
	return api_fail(EBUSY, "a thread is inside %s; let it end first", lib->name);
}

static void copy_for_child(struct remote *remote)
{
	bool sealed = remote->setup.sealed;

	remote_has_failed(remote, true);
	/* Nobody can copy a vault, nor the files that a library has opened under a policy or
	 * filter. */
	if (sealed || !pause_calls(remote))
		remote->child_cause = sealed ? GUEST_STAYED : GUEST_FORK;
	else
		remote->child_cause =
			remote->parts >= 0 || remote->deputy ? GUEST_STAYED : GUEST_HEALTHY;
	remote->for_child.heap = file_copy(remote->files.heap, remote->heap_end);
	remote->for_child.memory =
		sealed ? -1 : file_copy(remote->files.memory, remote->memory_end - HEAP_SPAN);
	if (!sealed)
		resume_calls(remote);
}

/* A child starts a helper of its own when it first needs one. */
static void adopt_copies(struct remote *remote)
{
	process_forget(&remote->process);
	callers_after_fork(remote);
	remote->generation++;
	if (arena_use_heap(remote, remote->for_child.heap) ||
	    (!remote->setup.sealed && arena_use_memory(remote, remote->for_child.memory))) {
		arena_disown(remote);
		remote->child_cause = GUEST_LOST;
	}
	if (!remote->cause)
		remote->failure.cause = remote->cause = remote->child_cause;
}

void remote_fork(jenny_lib *lib, enum fork_stage stage)
{
	struct remote *remote = lib->domain ? remote_of(lib) : NULL;
	int error = errno;

	if (!remote)
		return;
	if (stage == FORK_BEFORE) {
		remote_lock(remote);
		remote->for_child = (struct files){ -1, -1 };
		if (remote->files.heap >= 0)
			copy_for_child(remote);
	} else if (stage == FORK_IN_PARENT) {
		file_close(&remote->for_child.heap);
		file_close(&remote->for_child.memory);
		remote_unlock(remote);
	} else {
		remote_renew_lock(remote);
		pthread_setcancelstate(remote->cancel_state, NULL);
		if (remote->files.heap >= 0)
			adopt_copies(remote);
	}
	errno = error;
}
