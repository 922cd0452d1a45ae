/*
 * The stub: the static program that a helper process runs. It stands in for the monitor, and
 * keeps all of a library's memory in the arena. The library can overwrite it at will, so only
 * start.c, filter.c and the thread that makes workers protect anything from the library.
 */
#ifndef JENNY_HELPER_STUB_H
#define JENNY_HELPER_STUB_H

#include <linux/futex.h>
#include <signal.h>
#include <sys/ucontext.h>

#include "sandbox/helper/channel.h"

#pragma GCC visibility push(hidden)

#define OWN_THREAD (-1)

/* What a worker is to run. */
struct job {
	gregset_t registers;
	unsigned long fs;
	int *set_tid, *clear_tid;
	int context; /* or OWN_THREAD */
};

/* A thread, at the foot of its own stack. GS points here. */
struct worker {
	int tid;
	struct worker *self; /* not first, or the compiler takes it for a read of NULL */
	struct job job;
	unsigned int misses;
	struct level *level;
	const ucontext_t *trap; /* of the syscall that is being emulated */
};

extern struct setup setup;
extern struct control *control;
extern struct state *state;

static inline struct worker *self(void)
{
	return *(struct worker *volatile __seg_gs *)offsetof(struct worker, self);
}

static inline bool is_supervised(void)
{
	return setup.parts_size && !setup.loading;
}

static inline bool is_filtered(void)
{
	return setup.filtered && !setup.loading;
}

/* Seccomp cannot tell /dev/zero from a file, and no limit would bound its shared pages. */
static inline bool may_share_files(void)
{
	return is_supervised() && !setup.is_deputy && !setup.memory_limit;
}

static inline bool is_shared(unsigned long address)
{
	return address - SHARED_START < SHARED_SPAN;
}

static inline size_t pages_in(size_t size)
{
	return round_up(size, PAGE_SIZE) / PAGE_SIZE;
}

/* gate/helper/stub.S, and what it calls */
_Noreturn void gate_make_workers(void);
_Noreturn void gate_resume(const gregset_t registers);
void gate_sigreturn(void);
_Noreturn void start_helper(void);
_Noreturn void start_worker(struct worker *worker);
long serve_request(long a, long b, long c, long d, long e, long f, long request);

/* start.c */
long receive_fd(void);

/* filter.c: builds the filter that each worker takes on, and makes it read-only. */
long filter_prepare(void);

/* traps.c */
long traps_install(void);
void traps_unblock(void);
_Noreturn void fail(struct guest_failure failure);

/* memory.c: these take and return what the syscalls do. */
long memory_map(unsigned long start, size_t size, int prot, int flags, int fd, long offset);
long memory_unmap(unsigned long start, size_t size);
long memory_protect(unsigned long start, size_t size, int prot);
long memory_remap(unsigned long start, size_t size, size_t new_size, int flags);
long memory_advise(unsigned long start, size_t size, int advice);
long memory_protect_heap(unsigned long start, size_t size, int prot);
void memory_restore(void);

/* shared.c: likewise. */
long shared_map(size_t size, int prot, int fd, long offset);
long shared_unmap(unsigned long start, size_t size);

/* workers.c */
void lock(u32 *word);
void unlock(u32 *word);
long workers_clone(const ucontext_t *trap);
long workers_start_context(unsigned long context);
_Noreturn void workers_end_own_thread(void);
int workers_tid(unsigned int context);

/* serve.c */
_Noreturn void serve_context(void);
long serve_open(const char *path);
long serve_close(int fd);

/* Waits for the host to do something. -EPERM on a thread that no host thread waits for. */
long serve_ask(enum message message, u32 number, const long args[6]);

/* load.c: sets the registers that the guest's loader starts with. */
void load_guest(gregset_t registers);

#pragma GCC visibility pop

#endif
