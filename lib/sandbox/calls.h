/* Which syscalls a library may make. */
#ifndef JENNY_SANDBOX_CALLS_H
#define JENNY_SANDBOX_CALLS_H

#include "jenny.h"
#include "sandbox/loading.h"

/* Until calls_settle(), on this thread, its loader may open files too. */
int calls_restrict(int domain, struct loading *loading);
int calls_settle(int domain, const struct jenny_lib_options *options);

#endif
