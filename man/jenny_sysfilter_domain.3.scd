jenny_sysfilter_domain(3)

# NAME

jenny_sysfilter_domain, jenny_impersonate, jenny_syscall_name - filter a
child's syscalls

# SYNOPSIS

```
#include <jenny.h>

int jenny_sysfilter_domain(int domain, long nr,
        jenny_filter filter);
long jenny_impersonate(long nr, const long args[6]);
const char *jenny_syscall_name(long nr);
```

# DESCRIPTION

## jenny_sysfilter_domain

Sets the filter on call _nr_, or on *JENNY_ALL_SYSCALLS*, for a child and all its
descendants. A later setting replaces an earlier one. _filter_ is
*SYSCALL_ALLOWED*, *SYSCALL_DENIED*, which gives EPERM, or a function:

```
void filter(trace_info_t *ti);

typedef struct jenny_trace_info {
    int did;            /* the domain that made the call */
    unsigned int flags;
    long syscall_nr;
    long args[6];       /* may be changed */
    long return_value;  /* or a negative errno; may be changed */
    long real_nr;       /* openat, where that is shown as open */
    int directory[2];   /* then, where relative paths start */
    void *data;         /* kept from one half to the other */
} trace_info_t;
```

It runs in the domain that set it, before the call, when *IS_SYSCALL_ENTER*(ti)
holds, and after it, when *IS_SYSCALL_EXIT*(ti) does. Strings, buffers and
structures are copies in its own memory. *SYSFILTER_RETURN*(ti, value) ends it
with that result; from the enter half, the call is not made.

Errors:

*EINVAL*
	There is no such domain or syscall, or _filter_ cannot be a function.

*EPERM*
	The domain is not a child of the caller.

*ENOMEM*
	There is no memory for the filter.

## jenny_impersonate

From a filter, makes a call with the rights of the domain that is being filtered,
and those to the filter's copies. Returns the result or a negative errno, and
leaves errno alone.

Errors:

*-EPERM*
	No filter is running, the domain was released, or the call acts on the
	thread itself, as clone and exit do.

*-EFAULT*
	_args_ is not readable.

*-ERESTART*
	A signal kept the call from starting. Return this from the filter.

*Others*
	The call's own.

## jenny_syscall_name

Returns the name of a syscall, or NULL if there is none. It needs no monitor.

Errors: none.

# SEE ALSO

*jenny_init*(3), *jenny_domain_create*(3), *jenny_policy_load*(3),
*jenny_plugin_init*(3)
