/*
 * Sandboxed libraries. The front keeps handles, the shared heap, errors and the clock, and knows
 * where a library runs only through its back end.
 */
#ifndef JENNY_SANDBOX_H
#define JENNY_SANDBOX_H

#include <pthread.h>
#include <time.h>

#include "api/api.h"
#include "domain/guest_abi.h"
#include "sandbox/guest/guest.h"
#include "sandbox/heap.h"
#include "sandbox/loading.h"

#define LOADING_MS_MIN 1000U
#define NS_PER_MS 1000000L
#define NS_PER_S 1000000000L

enum fork_stage {
	FORK_BEFORE,
	FORK_IN_PARENT,
	FORK_IN_CHILD
};

/* They fail as public functions do. */
struct backend {
	/* Starts the guest. Returns the address of its report. After a failure, close() is due. */
	const struct guest_report *(*open)(jenny_lib *lib, struct loading *loading,
					   const struct guest_plan *plan,
					   const struct jenny_lib_options *options);
	/* Has every thread leave. The other two may follow it. */
	int (*stop)(jenny_lib *lib);
	int (*reset)(jenny_lib *lib);
	void (*close)(jenny_lib *lib);
	int (*seal)(jenny_lib *lib);

	void *(*entry)(jenny_lib *lib, void *function, const char *signature);
	void *(*callback)(jenny_lib *lib, void *function, const char *signature);

	/* Pages at one address for both sides, whose mapping only the host can change. */
	void *(*map)(jenny_lib *lib, size_t size);
	int (*make_read_only)(jenny_lib *lib, void *pages, size_t size);
	void (*unmap)(jenny_lib *lib, void *pages, size_t size);
	int (*copy)(jenny_lib *lib, const struct guest_copy *copy);

	/* Ages the calls in progress by one of GUEST_TICKS. NULL if calls keep their own time. */
	void (*tick)(jenny_lib *lib);
	int (*failure)(jenny_lib *lib, struct guest_failure *failure);

	/* With the library's lock held. NULL if a fork copies the library as it is. */
	void (*fork)(jenny_lib *lib, enum fork_stage stage);
};

extern const struct backend backend_in_process, backend_remote;

struct jenny_lib {
	const struct backend *backend;
	char *name;
	struct jenny_lib_options options; /* its pointers may be stale */
	struct guest_report report;
	void *(*lookup)(const char *name);
	bool sealed;

	/* A deputy's. The locks of its principal come before its own. */
	jenny_lib *principal;
	typeof(raw_syscall) *syscall;

	/* The back end's. */
	int domain, key;

	pthread_mutex_t lock; /* guards the rest */
	struct heap heap;
	char error[2 * ERROR_SIZE];

	/* The registry's. */
	jenny_lib *next, **link;
	unsigned int time_limit_ms; /* the one in force */
	long next_tick;
};

static inline long lib_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Fails unless there is a @lib, and returns whether there is. */
bool lib_check(const jenny_lib *lib);

/* Opens the deputy of @principal; see remote_filter.c. Fails as jenny_dlopen() does. */
jenny_lib *lib_open_deputy(jenny_lib *principal);

/* host.c */

/*
 * Moves a new descriptor off the standard numbers, to which a host writes even if it has closed
 * them. Takes what a libc call has returned, and gives a negative errno for a failure.
 */
int lib_keep_fd(int fd);

struct deferral {
	sigset_t mask;
	int cancel_state;
};

/* Between these two, no signal handler and no cancellation can leave the work half done. */
struct deferral lib_defer_handlers(void);
void lib_resume_handlers(const struct deferral *deferral);

/* registry.c: keeps the locks sound across a fork, and ticks for libraries with a time limit. */
void registry_add(jenny_lib *lib);
int registry_limit(jenny_lib *lib, unsigned int milliseconds);
void registry_remove(jenny_lib *lib);

/* search.c */

/* The path that dlopen() from @caller would try before the system's cache, or else @name. */
char *search_library(const char *name, const void *caller);

/* Opens @path if it is a shared library, and no program. Otherwise a negative errno. */
int search_open_library(const char *path);

/* explain.c: the sentence for a failure. */
void explain(jenny_lib *lib, const struct guest_failure *failure, char *text, size_t size);

/* access.c: copies a string. Returns its length, -EFAULT, or -ERANGE if it has been cut. */
long access_string(jenny_lib *lib, char *to, const char *from, size_t size);
bool access_read(jenny_lib *lib, void *to, const void *from, size_t size);
bool access_write(jenny_lib *lib, void *to, const void *from, size_t size);

#endif
