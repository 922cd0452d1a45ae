jenny_domain_create(3)

# NAME

jenny_domain_create, jenny_domain_free, jenny_domain_release_child,
jenny_domain_current, jenny_domain_caller, jenny_fd_give - make and end domains

# SYNOPSIS

```
#include <jenny.h>

int jenny_domain_create(unsigned int flags);
int jenny_domain_free(int domain);
int jenny_domain_release_child(int domain);
int jenny_domain_current(void);
int jenny_domain_caller(void);
int jenny_fd_give(int fd, int domain);
```

# DESCRIPTION

A domain is a part of the process with its own memory, descriptors and filters.
The program starts in *JENNY_ROOT*. A parent reaches all that its descendants
have. Code enters a domain through *jenny_dcall_create*(3).

## jenny_domain_create

Returns a new child of the current domain. It can read the program's code and
constants. With _flags_ 0 it reaches nothing else of its creator.

*JENNY_HOST_READ*
	It can read its creator's memory.

*JENNY_HOST_WRITE*
	It shares its creator's memory, TLS and descriptors. That keeps secrets in
	the domain, and does not protect the creator.

Errors:

*EINVAL*
	A flag is not known.

*ENOSPC*
	There are 1,024 domains, or all hardware keys are in use.

*ELOOP*
	Domains would nest too deeply.

*ENOMEM*
	There is no memory for it.

## jenny_domain_free

Ends a domain, unmaps its memory and closes its descriptors.

Errors:

*EINVAL*
	There is no such domain.

*EPERM*
	The caller is neither its creator nor an ancestor.

*EBUSY*
	Another domain depends on it, or a thread is inside it.

## jenny_domain_release_child

Hands a child to the caller's parent, or to nobody. The caller loses its access
for good. It keeps its dcalls, its filters still bind, and it may free the
child. If it could change the program's code and constants, they are sealed as
by *mseal*(2).

Errors:

*EINVAL*
	There is no such domain.

*EPERM*
	It is not a child of the caller.

*EBUSY*
	A thread is inside it.

*ENOSPC*
	All hardware keys are in use.

*ENOMEM*
	There is no memory for the change.

## jenny_domain_current

Returns the domain that is running.

Errors: only those of every function; see *jenny_init*(3).

## jenny_domain_caller

Returns the domain that made the dcall that is running.

Errors:

*ESRCH*
	No dcall is being served.

## jenny_fd_give

Makes _domain_ the owner of a descriptor.

Errors:

*EINVAL*
	There is no such domain.

*EBADF*
	The descriptor is not open, or not the caller's to give.

*EPERM*, *ECANCELED*, *EMFILE*
	Under seccomp-user: the library is sealed, has failed, or can take no more.

# SEE ALSO

*jenny_init*(3), *jenny_dcall_create*(3), *jenny_mmap*(3),
*jenny_sysfilter_domain*(3)
