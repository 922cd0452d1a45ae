/* Copies of the arguments of a filtered library's syscalls, made by syscall/args.c. */
#ifndef JENNY_SANDBOX_REMOTE_COPIES_H
#define JENNY_SANDBOX_REMOTE_COPIES_H

#include "sandbox/sandbox.h"
#include "syscall/args.h"

struct copies {
	struct call call; /* first, so that it leads to the rest */
	struct args_snapshot snapshot;
	jenny_lib *storage; /* whose shared heap holds them; NULL for the host's own */
	long *time_left; /* of the library's call, or NULL */

	/* Where the call's pointers may lead. */
	jenny_lib *lib;
	const struct args_snapshot *earlier; /* or NULL */
	bool into_host;
};

/* As args_capture() and args_finish(). */
long copies_make(struct copies *copies);
long copies_finish(struct copies *copies, long result);

#endif
