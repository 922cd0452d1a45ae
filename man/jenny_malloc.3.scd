jenny_malloc(3)

# NAME

jenny_malloc, jenny_calloc, jenny_realloc, jenny_strdup, jenny_free,
jenny_lend, jenny_unlend - share memory with a sandboxed library

# SYNOPSIS

```
#include <jenny.h>

void *jenny_malloc(jenny_lib *lib, size_t size);
void *jenny_calloc(jenny_lib *lib, size_t count, size_t size);
void *jenny_realloc(jenny_lib *lib, void *memory, size_t size);
char *jenny_strdup(jenny_lib *lib, const char *text);
int jenny_free(jenny_lib *lib, void *memory);
void *jenny_lend(jenny_lib *lib, const void *buffer, size_t size,
        enum jenny_loan loan);
int jenny_unlend(jenny_lib *lib, void *lent);
```

# DESCRIPTION

Both sides use this memory at the same address. The library can change it at any
time, so read a length once and check it. The library cannot free it.

Each function here that takes _lib_ fails with *EINVAL* if that is NULL.

## jenny_malloc

Returns _size_ shared bytes.

Errors:

*ENOMEM*
	There is no memory.

## jenny_calloc

Returns a zeroed array.

Errors:

*ENOMEM*
	There is no memory, or the size overflows.

## jenny_realloc

Resizes a block, which may move. _memory_ may be NULL.

Errors:

*EINVAL*
	_memory_ is not a block of this library, or is gone already.

*ENOMEM*
	There is no memory.

## jenny_strdup

Returns a shared copy of a string.

Errors:

*ENOMEM*
	There is no memory.

## jenny_free

Frees a block. _memory_ may be NULL.

Errors:

*EINVAL*
	_memory_ is not a block of this library, or is gone already.

## jenny_lend

Returns a copy of _buffer_ that the library can read, with *JENNY_LEND_READ*, or
also write, with *JENNY_LEND_WRITE*.

Errors:

*EINVAL*
	_buffer_ is NULL, or _loan_ is neither of those.

*ENOMEM*
	There is no memory.

## jenny_unlend

Ends a loan. The library's writes now arrive in the buffer.

Errors:

*EINVAL*
	_lent_ is not a loan to this library, or has ended.

# SEE ALSO

*jenny_dlopen*(3), *jenny_dlsym*(3), *jenny_lib_read*(3)
