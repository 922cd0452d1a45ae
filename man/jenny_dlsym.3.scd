jenny_dlsym(3)

# NAME

jenny_dlsym, jenny_callback - call a sandboxed library, and be called by it

# SYNOPSIS

```
#include <jenny.h>

void *jenny_dlsym(jenny_lib *lib, const char *name,
        const char *signature);
void *jenny_callback(jenny_lib *lib, void *function,
        const char *signature);
```

# DESCRIPTION

Each function here that takes _lib_ fails with *EINVAL* if that is NULL.

## jenny_dlsym

Returns a pointer that is called like the function. *jenny_dcall_create*(3)
describes _signature_. If that is NULL, it returns the address of a variable,
for *jenny_lib_read*(3).

Errors:

*ENOENT*
	There is no such symbol.

*EINVAL*
	The name is NULL.

*EPERM*
	The library is sealed.

*ECANCELED*
	The library has failed.

*Others*
	Those of *jenny_dcall_create*(3) and *jenny_malloc*(3).

## jenny_callback

Returns a pointer through which the library, and only it, calls _function_ in
the host. The arguments are untrusted.

Errors: those of *jenny_dcall_create*(3).

# MACROS

In C, these write the signature, and do not compile if the types differ from the
declaration's. They take 1 to 16 argument types; give void for none.

```
JENNY_DLSYM(lib, result, name, types...)
JENNY_CALLBACK(lib, result, name, types...)
```

*JENNY_SIGNATURE*(result, types...) gives the string alone.

# FAILED CALLS

After a crash, an exit or an exhausted limit, every call into the library returns
\-1, NULL or NaN until *jenny_lib_reset*(3). *jenny_lib_error*(3) says why, and
*jenny_dcall_failed*(3) gives:

*EFAULT*
	It crashed or aborted.

*ETIMEDOUT*
	A call ran out of time.

*ENOMEM*
	It reached its limit on memory or mappings.

*ECANCELED*
	It exited, was stopped, or broke another rule.

# EXAMPLES

```
#include <err.h>
#include <jenny.h>
#include <stdio.h>
#include <zlib.h>

int main(void)
{
    jenny_lib *z = NULL;

    if (jenny_init(NULL) || !(z = jenny_dlopen("libz.so.1", NULL)))
        errx(1, "%s", jenny_error());
    __auto_type crc =
        JENNY_DLSYM(z, uLong, crc32, uLong, const Bytef *, uInt);
    char *text = jenny_strdup(z, "123456789");

    if (!crc || !text)
        errx(1, "%s", jenny_error());
    uLong sum = crc(0, (Bytef *)text, 9);

    if (jenny_lib_error(z))
        errx(1, "%s", jenny_lib_error(z));
    printf("%lx\\n", sum);
    return jenny_dlclose(z);
}
```

# SEE ALSO

*jenny_dlopen*(3), *jenny_malloc*(3), *jenny_dcall_create*(3)
