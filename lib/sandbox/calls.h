/* Which syscalls a library may make. */
#ifndef JENNY_SANDBOX_CALLS_H
#define JENNY_SANDBOX_CALLS_H

#include "jenny.h"

/* Until calls_settle(), on this thread, its loader may open libraries too, and @path. */
int calls_restrict(int domain, const char *path);
int calls_settle(int domain, const struct jenny_lib_options *options);

/* A descriptor of @path if the loader of @library may have one, or else a negative errno. */
int calls_open_for_loader(const char *path, const char *library);

#endif
