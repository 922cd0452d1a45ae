/*
 * All that the filter does with its caller, beside copying arguments (syscall/args.h).
 *
 * The filter's own descriptors are *local*: it opens them with sys(), keeps them with fd_hold()
 * and ends them with fd_release(). /proc/thread-self/fd lists local ones. In the monitor a
 * caller's descriptor is a local one already; a supervisor must fetch it.
 */
#ifndef JENNY_CALLER_H
#define JENNY_CALLER_H

#include <linux/openat2.h>

#include "syscall/call.h"

struct caller {
	int pid, tid, domain;
	u64 number; /* counts domains from 0, and is never used twice */
};

struct caller caller_identify(const struct call *call);

/*
 * A local descriptor for the caller's @fd or AT_FDCWD, which names the same file until
 * caller_return(). The result goes to @local, and may be AT_FDCWD. Returns 0 or -EBADF.
 */
int caller_borrow(const struct call *call, int fd, int *local);
void caller_return(int local);

/* Makes held descriptor @local the caller's, and returns its number there. */
long caller_give(const struct call *call, int local, bool close_on_exec);

/* readlink() of a host path as the caller would see it; @text has PATH_MAX bytes and no NUL. */
long caller_read_link(const struct call *call, const char *path, char *text);

/* openat2() under the base rules, from local @directory. Returns a descriptor of the caller's. */
long caller_open(const struct call *call, int directory, const char *path, struct open_how how);

/*
 * Makes a call with the caller's ids and umask, under the base rules. Its descriptor arguments
 * and the descriptor that it returns are local; those in control data are the caller's.
 */
long caller_act(struct call *call);

/* faccessat2() of local @fd, as the caller would be answered. */
long caller_access(int fd, unsigned long mode, u32 flags);

/* These two need the kernel to make the call in the caller itself. */

/* Makes local @directory the working directory. */
long caller_enter(const struct call *call, int directory);

/* Passes on a call that has no further rule here: exec, signals, clone, IPC and all others. */
long caller_continue(struct call *call);

/* Under STAMP_SCOPED: false if process @id lies outside. */
bool caller_reaches(const struct call *call, int id);

/* The caller's hard limit on @resource, or 0 if there is no such resource. */
u64 caller_hard_limit(const struct call *call, int resource);

/* Ends the caller as SIGSYS would. If it is a domain below the top, this may return an errno. */
long caller_terminate(const struct call *call);

#endif
