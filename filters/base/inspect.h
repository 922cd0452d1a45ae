/* Judges open files by what they are, whatever name led to them. */
#ifndef JENNY_INSPECT_H
#define JENNY_INSPECT_H

#include "monitor/domain.h"

#define FD_PATH_SIZE 40

/* The name under which the kernel reopens @fd. */
void fd_path(char path[FD_PATH_SIZE], int fd);

/* Whether only a device node or a swap file could be forbidden on the mount of @fd. */
bool mount_is_ordinary(int fd);
bool root_is_ordinary(void);

/* Whether any regular file of such a mount could be a swap file that this process can open. */
bool swap_is_in_reach(void);

/*
 * These return why @domain may not have the file, or NULL. @fd is pinned, and may be an O_PATH
 * descriptor; @flags are those of the open. The first takes a file of an ordinary mount.
 */
const char *inspect_ordinary(int fd);
const char *inspect_file(const struct domain *domain, int fd, unsigned long flags);

/* The same for a descriptor that was inherited or received. */
const char *inspect_foreign(const struct domain *domain, int fd);

#endif
