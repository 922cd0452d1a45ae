#ifndef JENNY_ENGINE_H
#define JENNY_ENGINE_H

#include "syscall/call.h"

/* From a rule that has set all of the domain's registers itself. */
#define EJUSTRETURN 513

/* Decides and runs the call in the current thread's registers, and stores its result there. */
void engine_run(long nr);

#endif
