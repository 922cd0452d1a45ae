/*
 * Jenny: domains, calls between them, and nested syscall filters, inside one process.
 *
 * Functions that fail return -1 or NULL and set errno; jenny_error() then gives the sentence.
 */
#ifndef JENNY_H
#define JENNY_H

#include <signal.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Without the PLT, which an isolated domain cannot read, so that any domain can call these. */
#if defined(__GNUC__) && !defined(__clang__)
#define JENNY_API __attribute__((visibility("default"), noplt))
#else
#define JENNY_API __attribute__((visibility("default")))
#endif

struct jenny_config {
	size_t size; /* sizeof(struct jenny_config) */
	const char *filter; /* NULL: $FILTER, or "base-mpk" */
	const char *mechanism; /* NULL: $MECHANISM, or "auto" */
};

/* Starts the monitor; the program becomes the root domain. Call it before the first thread. */
JENNY_API int jenny_init(const struct jenny_config *config);

/* Why this thread's last call or dcall failed. */
JENNY_API const char *jenny_error(void);

/* Domains */

#define JENNY_ROOT 0

#define JENNY_HOST_READ 0x1U /* it can read its creator's memory */
#define JENNY_HOST_WRITE 0x2U /* it shares its creator's memory, TLS and descriptors */

JENNY_API int jenny_domain_create(unsigned int flags);
JENNY_API int jenny_domain_free(int domain);

/*
 * Hands a child to this domain's parent. The caller keeps its dcalls, and may still free it.
 * If the caller could change the program's code and constants, they are sealed as by mseal().
 */
JENNY_API int jenny_domain_release_child(int domain);

JENNY_API int jenny_domain_current(void);

/* The domain that made the dcall that is running. */
JENNY_API int jenny_domain_caller(void);

/* Makes @domain the owner of a descriptor. */
JENNY_API int jenny_fd_give(int fd, int domain);

/* Memory and keys */

/* Zeroed memory that belongs to @domain. */
JENNY_API void *jenny_mmap(int domain, size_t size, int prot);
JENNY_API int jenny_mprotect(void *memory, size_t size, int prot);
JENNY_API int jenny_munmap(void *memory, size_t size);

enum jenny_key_access {
	JENNY_KEY_NONE, /* takes back a copy */
	JENNY_KEY_READ_ONLY,
	JENNY_KEY_COPY, /* read and write */
	JENNY_KEY_OWNER, /* the key and its memory change hands */
};

JENNY_API int jenny_key_alloc(void);
JENNY_API int jenny_key_free(int key);
JENNY_API int jenny_key_give(int key, int domain, enum jenny_key_access access);

/* Zeroed memory that every holder of @key can reach. */
JENNY_API void *jenny_key_mmap(int key, size_t size, int prot);

/* Dcalls */

/*
 * Returns a pointer that is called like @function, and runs it in @domain. @signature is
 * "result(arguments)" in the letters v(oid), i(nt), l(ong), p(ointer), f(loat) and d(ouble).
 * A dcall that fails returns -1, NULL or NaN.
 */
JENNY_API void *jenny_dcall_create(int domain, void *function, const char *signature);

/* At first only the domain that created a dcall may call it. */
JENNY_API int jenny_dcall_allow(void *dcall, int caller);
JENNY_API int jenny_dcall_deny(void *dcall, int caller);

/* The errno of this domain's last failed dcall on this thread, or 0. Forgets it. */
JENNY_API int jenny_dcall_failed(void);

/* Filters */

#define JENNY_TRACE_EXIT 0x1U
#define JENNY_TRACE_RETURN 0x2U

typedef struct jenny_trace_info {
	int did; /* the domain that made the call */
	unsigned int flags;
	long syscall_nr;
	long args[6]; /* strings, buffers and structs are copies in the filter's own memory */
	long return_value; /* the result, or a negative errno */
	long real_nr; /* differs from syscall_nr when openat() is shown as open(), and so on */
	int directory[2]; /* then, what the first and the second path are relative to */
	void *data; /* the filter's own, from the enter half to the exit half */
} trace_info_t;

typedef void (*jenny_filter)(trace_info_t *ti);

#define IS_SYSCALL_ENTER(ti) (!((ti)->flags & JENNY_TRACE_EXIT))
#define IS_SYSCALL_EXIT(ti) (!IS_SYSCALL_ENTER(ti))

/* Ends the filter with this result. From the enter half, the call is not made. */
#define SYSFILTER_RETURN(ti, value)                                                                \
	do {                                                                                       \
		(ti)->return_value = (value);                                                      \
		(ti)->flags |= JENNY_TRACE_RETURN;                                                 \
		return;                                                                            \
	} while (0)

#define SYSCALL_ALLOWED ((jenny_filter)0)
#define SYSCALL_DENIED ((jenny_filter)1) /* fails with EPERM */
#define JENNY_ALL_SYSCALLS (-1L)

/* Filters a call of a child and of all its descendants. The filter runs in the calling domain. */
JENNY_API int jenny_sysfilter_domain(int domain, long nr, jenny_filter filter);

/*
 * From a filter: makes a call as the domain that is being filtered, with its rights and those
 * to the filter's copies. Returns the result or a negative errno, as return_value takes it.
 * Calls on the thread's own state, such as clone(), exit() and sigaltstack(), give -EPERM.
 */
JENNY_API long jenny_impersonate(long nr, const long args[6]);

/* The name of a syscall, or NULL. */
JENNY_API const char *jenny_syscall_name(long nr);

#include "jenny_policy.h"

#include "jenny_lib.h"

/* Signals */

/* Runs the handler that a descendant had for @number before this domain took it over. */
JENNY_API int jenny_signal_forward(int number, const siginfo_t *info);

#ifdef __cplusplus
}
#endif

#endif
