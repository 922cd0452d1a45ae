jenny_init(3)

# NAME

jenny_init, jenny_error - start the monitor, and explain failures

# SYNOPSIS

```
#include <jenny.h>

int jenny_init(const struct jenny_config *config);
const char *jenny_error(void);
```

# DESCRIPTION

Build with *pkg-config --cflags --libs jenny*. That links with -z now, which
domains need: lazy binding writes to the program's data.

Unless its entry says otherwise, a function of this library returns 0 on
success. On failure it returns -1 or NULL and sets errno. Beside the errors
that it lists, one that needs the monitor can fail with:

*EPERM*
	Jenny has not been started, or a vfork child asks for a change.

*ENOTSUP*
	It needs protection keys, and the mechanism is seccomp-user. Policies and
	sandboxed libraries work there; domains, keys and dcalls do not.

*ENOSYS*
	The monitor that runs is of another release than the library.

## jenny_init

Starts the monitor, or joins the one that runs. The program becomes the root
domain. Call it before the first thread. _config_ may be NULL.

```
struct jenny_config {
    size_t size;            /* sizeof(struct jenny_config) */
    const char *filter;     /* NULL: $FILTER */
    const char *mechanism;  /* NULL: $MECHANISM */
};
```

Errors:

*EINVAL*
	The size is wrong, or the filter or mechanism is not known.

*ENOTSUP*
	The host lacks something that the mechanism or domains need.

*EPERM*
	A monitor with weaker rules runs already.

*ENOSPC*
	The kernel has no protection key left.

*Others*
	Those of *jenny_policy_load*(3) for a policy, or of *open*(2) for a
	plugin.

## jenny_error

Returns a sentence on why this thread's last call or dcall failed, with the cause
and the cure. The next failure on the thread replaces the text.

Errors: none.

# PRELOADING

With LD_PRELOAD=libjenny.so.0 the library starts itself, before other
constructors. If it cannot protect the program, the process ends with status
125. Preloading does not reach static or set-id programs, so run hostile
binaries with *jenny*(1).

# ENVIRONMENT

*FILTER*
	*base-mpk*, which is the default, *localstorage*, _policy_.ini,
	_plugin_.so, *base-donky* or *none*, as for *--filter* in *jenny*(1).

*MECHANISM*
	*auto*, which is the default, or a name that *jenny check* lists.

*JENNY_DEBUG*
	If not empty, each refused call is explained on standard error.

*JENNY_STORAGE*
	A directory in which *localstorage* keeps its files.

# SEE ALSO

*jenny*(1), *jenny_dlopen*(3), *jenny_domain_create*(3),
*jenny_dcall_create*(3), *jenny_mmap*(3), *jenny_sysfilter_domain*(3),
*jenny_policy_load*(3), *jenny_signal_forward*(3), *jenny_plugin_init*(3)
