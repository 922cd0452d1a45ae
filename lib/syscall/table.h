/* The one syscall table. Hosted code may include this header, and link table.c by itself. */
#ifndef JENNY_TABLE_H
#define JENNY_TABLE_H

#include "base/base.h"
#include "gate/layout.h"

enum {
#define SYSCALL(number, name, ...) NR_##name = (number),
#include "syscall/table.def"
#undef SYSCALL
};

enum syscall_rule {
	RULE_UNKNOWN, /* ENOSYS, even under FILTER=none */
	RULE_ALLOW,
	RULE_DENY,
	RULE_CHECK, /* a guard function */
	RULE_EMULATE, /* a function that the monitor needs even under FILTER=none */
};

#define SYSCALL_NEW_FD 0x01 /* the result is a new descriptor */
#define SYSCALL_TOP_ONLY 0x02 /* changes what all domains share */
#define SYSCALL_OWNERS 0x04 /* its guard has no work for a domain that owns all */
#define SYSCALL_SIGNALS 0x08 /* sends a signal to the process or thread that it names */
#define SYSCALL_POINTS 0x40 /* an argument may be a pointer */
#define SYSCALL_NAMES_OWNED 0x80 /* an argument is ARG_IS_OWNED() */

enum arg_kind {
	ARG_NONE,
	ARG_INT, /* the kernel uses the low 32 bits, signed */
	ARG_UINT, /* the same, unsigned; or only the bits in @size, if that is set */
	ARG_LONG,
	ARG_FD,
	ARG_DIRFD, /* a descriptor, or AT_FDCWD */
	ARG_RULE_FD, /* a descriptor that the call's rule checks by itself */
	ARG_SHM_ID,
	ARG_SEM_ID,
	ARG_MSG_ID,
	ARG_TIMER_ID,

	/* The kinds from here on may be pointers. */
	ARG_ADDRESS, /* never copied: the address itself matters, or it leads to further ones */
	ARG_VARIES, /* another argument decides what it is */
	ARG_STRING,
	ARG_PATH, /* relative to argument @ref, or to the working directory */
	ARG_STRINGS, /* an array of strings that ends with NULL */
	ARG_BUFFER, /* @size bytes, times argument @ref if there is one */
	ARG_SOCKADDR, /* of as many bytes as argument @ref says */
	ARG_SOCKADDR_OUT, /* of as many bytes as the ARG_SOCKLEN @ref points at */
	ARG_SOCKLEN,
	ARG_MESSAGE, /* a System V message: a long, then as many bytes as argument @ref says */
	ARG_FD_PAIR, /* two new descriptors */
	ARG_FD_SET, /* of as many bits as argument @ref says */
	ARG_POLLFDS, /* as many as argument @ref says; so too the next two */
	ARG_IOVECS,
	ARG_MMSGHDRS,
	ARG_MSGHDR,
};

/* Whether it names descriptors or objects, which have owners. */
#define ARG_IS_OWNED(kind)                                                                         \
	(((kind) >= ARG_FD && (kind) <= ARG_TIMER_ID) || (kind) == ARG_FD_SET ||                   \
	 (kind) == ARG_POLLFDS)

#define ARG_IN 0x01 /* the kernel reads it */
#define ARG_OUT 0x02 /* the kernel writes it */
#define ARG_COUNTED 0x04 /* the call's result is the number of elements written */
#define ARG_ON_EINTR 0x08 /* written only when the call is interrupted */
#define ARG_WHOLE 0x10 /* a call that succeeds writes all of it, and does nothing else */

#define ARG_NO_REF 7

struct arg_desc {
	u8 kind;
	u8 flags;
	u8 ref; /* the index of a related argument, or ARG_NO_REF */
	u16 size;
};

struct syscall_desc {
	const char *name; /* NULL if Linux 6.12 has no such number */
	u8 rule;
	u8 flags;
	u8 error; /* for RULE_DENY */
	u8 count; /* of its arguments */
	struct arg_desc arg[6];
};

/* The last row is empty. */
extern const struct syscall_desc syscall_table[SYSCALL_COUNT + 1];

/* The row of any number; one with no name and RULE_UNKNOWN if there is none. */
static inline const struct syscall_desc *syscall_find(long nr)
{
	return &syscall_table[min((unsigned long)nr, (unsigned long)SYSCALL_COUNT)];
}

/* The number of the call with that name, or -1. */
long syscall_number(const char *name);

/* Argument @i as the kernel will read it. */
static inline unsigned long syscall_value(const struct syscall_desc *desc,
					  const unsigned long arg[6], int i)
{
	u8 kind = desc->arg[i].kind;

	if (kind == ARG_NONE)
		return 0;
	if (kind == ARG_UINT)
		return arg[i] & (desc->arg[i].size ?: ~0U);
	return kind == ARG_LONG || kind >= ARG_ADDRESS ? arg[i] : (unsigned long)(int)arg[i];
}

/* The rest exists only in the monitor. */
struct call;
struct domain;

/* Applies the base rule for any number, and makes the call. */
long syscall_run(struct call *call);

/* Whether the gate may pass the call straight to the kernel, under @domain's rights. */
bool syscall_is_fast(long nr, const struct domain *domain);

#define DECLARE_CHECK(function) long function(struct call *call);
#define DECLARE_EMULATE DECLARE_CHECK
#define DECLARE_ALLOW(function)
#define DECLARE_MISSING(function)
#define DECLARE_DENY(error) DECLARE_ALLOW
#define SYSCALL(number, name, rule, ...) DECLARE_##rule(rule_##name)
#include "syscall/table.def"
#undef SYSCALL

#endif
