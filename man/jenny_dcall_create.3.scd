jenny_dcall_create(3)

# NAME

jenny_dcall_create, jenny_dcall_allow, jenny_dcall_deny,
jenny_dcall_failed - call into another domain

# SYNOPSIS

```
#include <jenny.h>

void *jenny_dcall_create(int domain, void *function,
        const char *signature);
int jenny_dcall_allow(void *dcall, int caller);
int jenny_dcall_deny(void *dcall, int caller);
int jenny_dcall_failed(void);
```

# DESCRIPTION

## jenny_dcall_create

Returns a pointer that is called like _function_, and runs it in _domain_, which
is the caller or a descendant. At first only the caller may use it.

_signature_ is "result(arguments)" in the letters *v* (void), *i* (int), *l*
(long), *p* (pointer), *f* (float) and *d* (double), as in "i(pl)". There can
be 127 arguments. Structures cross by pointer, and pointers are not checked.

Errors:

*EINVAL*
	There is no such domain, the signature is malformed, or _function_
	cannot be one.

*EPERM*
	The domain is neither the caller nor a descendant.

*EFAULT*
	The signature is not readable.

*ENOSPC*
	There are 16,384 dcalls.

## jenny_dcall_allow

Lets the domain _caller_ use a dcall.

Errors:

*EINVAL*
	There is no such dcall or domain.

*EPERM*
	The current domain has no say over this dcall.

## jenny_dcall_deny

Takes that right away.

Errors:

*EINVAL*
	There is no such dcall or domain.

*EPERM*
	The current domain has no say over this dcall.

## jenny_dcall_failed

A dcall that fails returns -1, NULL or NaN. To tell that from a real result,
this returns the error of the current domain's last failed dcall on this thread,
or 0, and forgets it.

Errors:

*EFAULT*
	The callee crashed or aborted.

*EPERM*
	The domain may not make this dcall, or the callee is gone.

*ELOOP*
	Dcalls are nested too deeply.

*ENOSPC*
	Every key is in use by a call in progress.

*ENOMEM*
	There is no memory for the callee's stack.

*Others*
	For a library that has failed, those in *jenny_dlsym*(3).

# SEE ALSO

*jenny_init*(3), *jenny_domain_create*(3), *jenny_dlsym*(3)
