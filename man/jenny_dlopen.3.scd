jenny_dlopen(3)

# NAME

jenny_dlopen, jenny_dlclose, jenny_lib_error, jenny_lib_reset, jenny_lib_seal,
jenny_lib_domain - load a shared library into a sandbox

# SYNOPSIS

```
#include <jenny.h>

jenny_lib *jenny_dlopen(const char *name,
        const struct jenny_lib_options *options);
int jenny_dlclose(jenny_lib *lib);
const char *jenny_lib_error(jenny_lib *lib);
int jenny_lib_reset(jenny_lib *lib);
int jenny_lib_seal(jenny_lib *lib);
int jenny_lib_domain(jenny_lib *lib);
```

# DESCRIPTION

The library gets its own loader, libc, TLS and heap. By default it has no memory,
file, descriptor, socket, process, signal or variable of the host.

Each function here that takes _lib_ fails with *EINVAL* if that is NULL.

## jenny_dlopen

Loads _name_, as *dlopen*(3) would find it. _options_ may be NULL, and a field
that is 0 grants nothing or sets no limit.

```
struct jenny_lib_options {
    size_t size;                /* sizeof(struct jenny_lib_options) */
    unsigned int flags;         /* JENNY_LIB_VAULT: can be sealed */
    unsigned int threads;       /* how many it may start, to 1,024 */
    size_t memory_limit;        /* bytes that it may map */
    unsigned int time_limit_ms; /* for one call, callbacks aside */
    const jenny_policy *policy; /* grants what it lists */
    jenny_filter filter;        /* decides what would be denied */
};
```

Errors:

*EINVAL*
	The name is empty, or the size, a flag or the number of threads is
	wrong.

*ENOENT*
	The library, a dependency or a symbol that it needs is missing.

*ENOEXEC*
	The file is not a shared library for x86-64.

*ECANCELED*
	It crashed or reached a limit while it was loading.

*ENOSPC*
	There is no hardware key or no domain left.

*ENOMEM*
	There is no memory.

*ENOTSUP*
	Under seccomp-user: it is a vault with a policy or a filter, or has a
	policy that cannot be enforced.

*Others*
	Those of *open*(2) for a path, and of *jenny_policy_bind*(3).

## jenny_dlclose

Ends the calls of other threads, and frees everything. No destructor runs.

Errors:

*EBUSY*
	The caller is in one of its callbacks, or another thread stays in one
	for a second.

*EPERM*
	Another domain opened it.

## jenny_lib_error

Returns NULL while the library is healthy. Otherwise it returns what happened and
where, until the reset.

Errors: if it fails itself, it returns the text of *jenny_error*(3).

## jenny_lib_reset

Makes the library as it was when loaded. Symbols and callbacks stay valid. Shared
memory and loans are freed, and its descriptors are closed.

Errors:

*EBUSY*
	The caller is in one of its callbacks, or another thread stays in one
	for a second.

*EPERM*
	It is sealed, or another domain opened it.

*ENOMEM*
	There is no memory to put its pages back.

## jenny_lib_seal

From now on the host reaches only the functions that it has looked up, and the
shared heap.

Errors:

*EINVAL*
	It was not opened with JENNY_LIB_VAULT.

*ENOTSUP*
	Under seccomp-user: the host is root, or has capabilities.

*ECANCELED*
	Under seccomp-user: the library was lost on the way. Open it again.

*Others*
	Those of *jenny_domain_release_child*(3).

## jenny_lib_domain

Returns the library's domain, for *jenny_fd_give*(3) and
*jenny_sysfilter_domain*(3). Under seccomp-user, only the first takes it.

Errors: no others.

# SEE ALSO

*jenny_init*(3), *jenny_dlsym*(3), *jenny_malloc*(3), *jenny_lib_read*(3),
*jenny_policy_load*(3)
