/* Where every call of a domain goes that the gate does not pass to the kernel. */
#ifndef JENNY_ENGINE_H
#define JENNY_ENGINE_H

#include "syscall/call.h"

/* Decides and runs the call in the current thread's registers, and stores its result there. */
void engine_run(long nr);

/* The same for a request of the C API. Returns its result. */
long request_run(struct call *call);

#endif
