jenny_mmap(3)

# NAME

jenny_mmap, jenny_mprotect, jenny_munmap, jenny_key_alloc, jenny_key_free,
jenny_key_give, jenny_key_mmap - memory of domains, private or shared

# SYNOPSIS

```
#include <jenny.h>

void *jenny_mmap(int domain, size_t size, int prot);
int jenny_mprotect(void *memory, size_t size, int prot);
int jenny_munmap(void *memory, size_t size);
int jenny_key_alloc(void);
int jenny_key_free(int key);
int jenny_key_give(int key, int domain,
        enum jenny_key_access access);
void *jenny_key_mmap(int key, size_t size, int prot);
```

# DESCRIPTION

A key names memory that several domains share. It is a handle, not the
hardware's number.

## jenny_mmap

Returns zeroed pages that belong to _domain_, which is the caller or a
descendant. _prot_ is as for *mmap*(2).

Errors:

*EINVAL*
	There is no such domain, the size is zero, or _prot_ is not valid.

*EPERM*
	The domain is neither the caller nor a descendant.

*ENOMEM*
	There is no memory.

*Others*
	Whatever a filter on mmap returns.

## jenny_mprotect

Is *mprotect*(2) for code that cannot call libc.

Errors:

*EPERM*
	The memory is not the caller's to change, or a filter denies it.

*Others*
	Those of *mprotect*(2).

## jenny_munmap

Is *munmap*(2) for code that cannot call libc.

Errors:

*EPERM*
	The memory is not the caller's to change, or a filter denies it.

*Others*
	Those of *munmap*(2).

## jenny_key_alloc

Returns a new key that the current domain owns.

Errors:

*ENOSPC*
	All hardware keys are in use.

## jenny_key_free

Gives a key up.

Errors:

*EINVAL*
	There is no such key.

*EPERM*
	The key is not the caller's.

*EBUSY*
	It still has memory.

## jenny_key_give

Sets what _domain_ may do with the key's memory.

*JENNY_KEY_READ_ONLY*, *JENNY_KEY_COPY*
	Read it, or read and write it.

*JENNY_KEY_OWNER*
	The key and its memory change hands.

*JENNY_KEY_NONE*
	Nothing; this takes a copy back.

Errors:

*EINVAL*
	There is no such key, domain or kind of access.

*EPERM*
	The key is not the caller's.

*ENOMEM*
	Access was taken back, but the pages could not be copied, so I/O in
	progress may still reach them.

## jenny_key_mmap

Returns zeroed pages that every holder of _key_ can reach.

Errors:

*EINVAL*
	There is no such key, the size is zero, or _prot_ is not valid.

*EPERM*
	The key is not the caller's.

*ENOMEM*
	There is no memory.

*Others*
	Whatever a filter on mmap returns.

# SEE ALSO

*jenny_init*(3), *jenny_domain_create*(3), *jenny_malloc*(3)
