/* A syscall on its way through the filters, and all that a rule may do with its caller. */
#ifndef JENNY_CALL_H
#define JENNY_CALL_H

#include "base/base.h"
#include "monitor/domain.h"

/* From a rule that has set all of the domain's registers itself. */
#define EJUSTRETURN 513

/* A range that is copied with another domain's rights. */
struct loan {
	struct domain *domain;
	unsigned long start, size;
};

struct call {
	struct domain *domain; /* whose rights it runs with */
	long nr;
	unsigned long arg[6];
	u8 copied; /* bit i: arg[i] points at a copy from call_alloc() */
	bool kernel_writes_copy;
	const struct loan *loan; /* only while a filter's arguments are copied */
	/* Where a rule of a policy has found the first and the second path to lead, or NULL. */
	const char *judged[2];
};

/* Every policy refusal goes through here. Returns -@error. */
long deny(const struct call *call, int error, const char *why);

/* Copy with the caller's rights. They return 0 or -EFAULT. */
int caller_read(const struct call *call, void *to, unsigned long from, size_t size);
int caller_write(const struct call *call, unsigned long to, const void *from, size_t size);

/* The same for the memory that argument @i points at, which may be a copy. */
int call_read_arg(const struct call *call, int i, void *to, size_t size);
int call_write_arg(const struct call *call, int i, const void *from, size_t size);

/* Returns the string's length, -EFAULT, or -ENAMETOOLONG if it does not end within @size. */
long caller_read_string(const struct call *call, char *to, unsigned long from, size_t size);

/* Memory for copied arguments, not zeroed, that lasts until the call ends. NULL if none. */
void *call_alloc(size_t size);

/*
 * Makes the call with the caller's rights. If anything was copied, the kernel can reach every
 * thread's copies, so each other pointer of the call, nested ones too, must be known to lie
 * outside the window.
 *
 * Returns -ERESTART_CALL when a signal must be handled first. A rule then undoes what it
 * holds and returns the same; the domain makes the call again after its handler.
 */
long caller_syscall(const struct call *call);

#endif
