/* What libjenny.so asks of the monitor: numbers that no syscall has, through the same gate. */
#ifndef JENNY_REQUEST_H
#define JENNY_REQUEST_H

#include <stdbool.h>

#include "gate/layout.h"

/* Changes with the list below, so that a library and a monitor that differ do not talk. */
#define REQUEST_BASE 0x4a010000L

/* clang-format off */
#define REQUESTS(X) \
	X(attach) X(error) X(share_constants) X(domain_create) X(domain_free) X(domain_release) \
	X(domain_current) X(domain_caller) X(fd_give) X(mmap) X(mprotect) X(munmap) \
	X(key_alloc) X(key_free) X(key_give) X(key_mmap) X(dcall_create) X(dcall_permit) \
	X(dcall_failed) X(filter) X(impersonate) X(signal_forward) X(policy_bind) \
	X(guest_start) X(guest_park) X(guest_copy) X(guest_tick) X(guest_failure) X(guest_stop) \
	X(guest_reset) X(plugin)
/* clang-format on */

enum {
	REQUEST_BEFORE_FIRST = REQUEST_BASE - 1,
#define X(name) REQUEST_##name,
	REQUESTS(X)
#undef X
	REQUEST_END
};

/* The rest exists only in the monitor. */
struct call;

#define X(name) long request_##name(struct call *call);
REQUESTS(X)
#undef X

/* Whether the program has called jenny_init(). */
extern bool request_attached;

/* Once, before the first domain, with domains_lock held. */
long request_ready_domains(void);

/* Keeps the sentence for the current domain's jenny_error(), and returns -@error. */
long refuse(int error, const char *text, ...) __attribute__((format(printf, 2, 3)));

#endif
