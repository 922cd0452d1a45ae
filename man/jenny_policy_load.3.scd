jenny_policy_load(3)

# NAME

jenny_policy_load, jenny_policy_parse, jenny_policy_localstorage,
jenny_policy_bind, jenny_policy_free - bind a policy to a domain

# SYNOPSIS

```
#include <jenny.h>

jenny_policy *jenny_policy_load(const char *path);
jenny_policy *jenny_policy_parse(const char *text);
jenny_policy *jenny_policy_localstorage(const char *folder,
                                        unsigned int flags);
int jenny_policy_bind(const jenny_policy *policy, int domain);
void jenny_policy_free(jenny_policy *policy);
```

# DESCRIPTION

*jenny-policy*(5) has the language. Here a policy grants only what it lists:
"preset = system" adds the default jail's files. Keys of [process] are refused.

## jenny_policy_load

Reads and compiles a file. Paths and host names are resolved now.

Errors:

*EINVAL*
	_path_ is NULL, or the policy has a mistake. *jenny_error*(3) gives the
	file, the line and the cause.

*ELIBACC*
	The compiler, libjenny-policy.so, is missing or cannot be loaded.

*ENOMEM*
	There is no memory.

*Others*
	Those of *open*(2) and *read*(2), for a file that it names.

## jenny_policy_parse

Compiles _text_.

Errors: those of *jenny_policy_load*().

## jenny_policy_localstorage

Makes the localstorage filter for one domain or library: it sees _folder_ as /,
and no other file or host. With the flag *JENNY_STORAGE_READ_ONLY* it can change
nothing there.

Errors: *EINVAL* for an empty name or an unknown flag, *ENOTDIR*, those of
*stat*(2), and those of *jenny_policy_load*().

## jenny_policy_bind

Binds the current domain or a child, with all descendants, for good, on top of
whatever binds it already. One policy may be bound to many domains.

Errors:

*EINVAL*
	The policy is NULL or damaged, or there is no such domain.

*EFAULT*
	The policy is not readable.

*EPERM*
	The domain is neither the caller nor a child, the base rules are off, or
	the policy would bind a plugin.

*ELOOP*
	Too many policies bind the domain.

*ENOMEM*
	There is no memory for the policy.

## jenny_policy_free

Frees a policy, which may be NULL. Domains that it binds stay bound.

Errors: none.

# SEE ALSO

*jenny-policy*(5), *jenny_init*(3), *jenny_dlopen*(3)
