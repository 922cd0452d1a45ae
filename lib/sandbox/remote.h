/*
 * The back end that runs a library in a helper process, for hosts without protection keys. See
 * helper/abi.h for what the two share. All of the library's state lies in two files, so a reset,
 * a fork and a seal each copy those, and start another helper on the copies.
 */
#ifndef JENNY_SANDBOX_REMOTE_H
#define JENNY_SANDBOX_REMOTE_H

#include "sandbox/helper/channel.h"
#include "sandbox/sandbox.h"

#define REMOTES_MAX 1024
#define ALL_FDS (-1)
#define CALLS_NESTED_MAX 4096

/* A host thread's use of one context. It is never freed, and passes on when the thread ends. */
struct caller {
	struct caller *next;
	const void *thread;
	u32 context;
	u64 generation; /* of the helper in which the context runs */
	unsigned int misses;
	bool waiting; /* its latest call is not in a callback */
	u32 depth;
	const volatile u64 *frames[CALLS_NESTED_MAX];
};

struct thunk {
	struct remote *remote; /* set last: a library can name any thunk at any time */
	struct thunk *next;
	bool taken, is_callback;
	struct entry entry;
};

/* Descriptors are -1 where there is none. */
struct process {
	int pidfd, tokens, socket;
};

struct files {
	int heap, memory;
};

/* It is never freed, so a stale thunk finds a library that has failed, or another one. */
struct remote {
	jenny_lib *lib; /* NULL while it is free */
	int cause; /* once it is set, no call reaches the arena */
	u64 generation; /* a call that finds another than its caller's takes the lock */
	struct caller *callers;

	pthread_mutex_t lock; /* recursive; guards the rest, and context 0 */
	int lock_depth, cancel_state;
	struct guest_failure failure;
	struct setup setup;
	u32 callers_made;
	unsigned int misses;
	struct process process;
	struct files files, for_child;
	int snapshot, parts, child_cause;
	size_t heap_end, memory_end; /* as far as the files reach, from the arena's start */
	size_t lowest_free;
	u8 *heap_pages;
	struct thunk *thunks;
	struct given *given;
	jenny_lib *deputy; /* if it has a filter */
};

extern struct remote *remotes[REMOTES_MAX];

static inline struct remote *remote_of(const jenny_lib *lib)
{
	return remotes[lib->domain - 1];
}

static inline struct control *control_of(const struct remote *remote)
{
	return (struct control *)remote->setup.arena;
}

static inline struct state *state_of(const struct remote *remote)
{
	return (struct state *)(remote->setup.arena + HEAP_SPAN);
}

/* Unless a comment says otherwise, errors are negative errnos, and a remote's lock is held. */

/* remote.c */
void remote_lock(struct remote *remote);
void remote_unlock(struct remote *remote);
void remote_renew_lock(struct remote *remote);

/* Makes a negative errno the failure of a public function. */
int remote_cannot_start(const jenny_lib *lib, int error);

/* remote_start.c: the first two fail as public functions do. */
int remote_supervise(struct remote *remote, const jenny_policy *policy);
void *remote_load(struct remote *remote, struct loading *loading, const struct guest_plan *plan);

/* Brings a library that has failed back from its snapshot. */
int remote_restart(struct remote *remote);

/* Starts a helper on the files, unless one runs. @plan is a descriptor or -1. */
int remote_start(struct remote *remote, int plan);

/* remote_move.c: as in struct backend. */
int remote_seal(struct remote *remote);
void remote_fork(jenny_lib *lib, enum fork_stage stage);

/* remote_fds.c: the first is jenny_fd_give(). */
int fds_give(struct remote *remote, int fd);
int fds_pass_on(struct remote *remote);
void fds_close(struct remote *remote, int fd);

/* remote_process.c */
int process_start(struct process *process);
int process_send(const struct process *process, const void *data, size_t size);
int process_send_fd(const struct process *process, int fd);
int process_add_workers(const struct process *process, size_t count);
bool process_ends_within(const struct process *process, int milliseconds);
void process_end(struct process *process);
void process_forget(struct process *process);

/* remote_files.c */
int file_create(size_t size);
int file_with_bytes(const void *bytes, size_t size);
int file_copy(int from, size_t size);
int file_grow(int fd, size_t size);
void file_close(int *fd);

/* remote_memory.c */
int arena_create(struct remote *remote);
void arena_destroy(struct remote *remote);

/* These take the descriptor over, or pass a negative one on. */
int arena_use_heap(struct remote *remote, int fd);
int arena_use_memory(struct remote *remote, int fd);
int arena_hide_memory(struct remote *remote);

/* For a fork child that has no copies: from now on it changes nothing of its parent's. */
void arena_disown(struct remote *remote);

void arena_clear(struct remote *remote, size_t size);
int arena_pay_context(struct remote *remote, size_t context);
void *arena_map(struct remote *remote, size_t size);
int arena_make_read_only(struct remote *remote, void *pages, size_t size);
void arena_unmap(struct remote *remote, void *pages, size_t size);
bool arena_copy(const struct remote *remote, const struct guest_copy *copy);

/* remote_thunks.c */
extern struct thunk *thunks;

/* The code of the thunks, or NULL. */
u8 *thunks_prepare(void);
void *thunk_create(struct remote *remote, void *function, const char *signature, bool is_callback);
void thunks_publish(const struct remote *remote);
void thunks_withdraw(const struct remote *remote, const void *thunk);
void thunks_free(struct remote *remote);

/* remote_wait.c: none needs the lock. */

/* Keeps the first cause, ends the helper, and wakes every caller. */
void remote_fail(struct remote *remote, struct guest_failure failure);

/* Whether it has failed. Only a @thorough look finds a helper that has died without a word. */
bool remote_has_failed(struct remote *remote, bool thorough);

/* Waits for the host's turn. False if the library has failed. @time_left may be NULL. */
bool remote_await(struct remote *remote, u32 context, unsigned int *misses, long *time_left);
void remote_post(struct channel *channel, enum message message, u32 depth);
long *remote_allowance(const struct remote *remote, long *time_left);

/* Has context 0 do something. Needs the lock. -ECANCELED if the library has failed. */
long remote_order(struct remote *remote, enum message message, u64 a, u64 b, u64 c);

/* remote_filter.c: none needs the lock. The first two fail as the syscall does. */
long filter_syscall(struct remote *remote, const struct channel *channel, bool is_fetch,
		    long *time_left);
long filter_impersonate(long nr, const long args[6]);

/* What a call into a deputy may take, as for remote_await(). */
long *filter_time_left(void);

/* remote_call.c */
enum presence {
	NOBODY,
	OTHER_THREAD,
	THIS_THREAD
};

enum presence callers_inside(struct remote *remote);
void callers_after_fork(struct remote *remote);
int callers_take_failure(void);

#endif
