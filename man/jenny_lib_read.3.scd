jenny_lib_read(3)

# NAME

jenny_lib_read, jenny_lib_write, jenny_lib_string, jenny_lib_pointer - follow a
sandboxed library's pointers

# SYNOPSIS

```
#include <jenny.h>

int jenny_lib_read(jenny_lib *lib, void *to, const void *from,
        size_t size);
int jenny_lib_write(jenny_lib *lib, void *to, const void *from,
        size_t size);
char *jenny_lib_string(jenny_lib *lib, const char *from,
        size_t limit);
void *jenny_lib_pointer(jenny_lib *lib, const void *pointer,
        size_t size);
```

# DESCRIPTION

A pointer that came from the library may point into the host. Follow it only
through these.

Each function here that takes _lib_ fails with *EINVAL* if that is NULL.

## jenny_lib_read

Copies _size_ bytes out of the library's memory.

Errors:

*EFAULT*
	They are not readable memory of the library.

## jenny_lib_write

Copies _size_ bytes into the library's memory.

Errors:

*EFAULT*
	They are not writable memory of the library.

## jenny_lib_string

Returns a copy, from *malloc*(3), of a string of at most _limit_ characters.

Errors:

*EFAULT*
	It is not in readable memory of the library.

*ERANGE*
	It is longer.

*ENOMEM*
	There is no memory.

## jenny_lib_pointer

Returns _pointer_ if _size_ bytes there lie in one block of *jenny_malloc*(3), or
in one loan.

Errors:

*EFAULT*
	They do not.

# SEE ALSO

*jenny_dlopen*(3), *jenny_malloc*(3)
