/*
 * The limit on file sizes binds the stub's file too. So the real hard limit keeps room for that,
 * and a lower one is only shown to the process. The soft limit, which does the work, is real.
 */
#ifndef JENNY_LIMIT_H
#define JENNY_LIMIT_H

#include "syscall/call.h"

/* prlimit64(), for a caller that may make it. */
long limit_prlimit(struct call *call);

#endif
