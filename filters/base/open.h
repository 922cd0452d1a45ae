/* What the rules that follow a path share. */
#ifndef JENNY_BASE_OPEN_H
#define JENNY_BASE_OPEN_H

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>

#include "filters/base/inspect.h"
#include "syscall/call.h"

/* Those of Linux 6.12. */
#define OPEN_FLAGS 037777703
#define RESOLVE_FLAGS 0x3f

/* The arguments of open() for openat2(), which refuses the flags and modes that open() ignores. */
static inline struct open_how open_how_of(u64 flags, u64 mode)
{
	flags &= flags & O_PATH ? O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC : OPEN_FLAGS;
	mode &= flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY)) ? 07777 : 0;
	return (struct open_how){ flags, mode, 0 };
}

/* Lives in call_alloc() memory, where the kernel reads it. */
struct opening {
	struct open_how attempt;
	struct open_how how;
	const struct call *call;
	int directory;
	char link[FD_PATH_SIZE];
	char path[PATH_MAX];
};

/* Copies the path in argument @path_arg. Any argument before that is its directory. */
long opening_make(struct opening **made, const struct call *call, int path_arg);

/* Returns a held O_PATH descriptor. A link to another domain's descriptor is not followed. */
long open_resolve(struct opening *opening, u64 flags);

#endif
