/* The process that sends a thread from a seccomp stop into the monitor. */
#ifndef JENNY_TRACER_H
#define JENNY_TRACER_H

#include "base/base.h"

/* False in a fresh image, where only the monitor has run. The tracer reads it from outside. */
extern unsigned long tracer_on_guard;

/* Whether a child may trace this process. Returns 0 or a negative errno. */
long tracer_try(void);

/* With all signals blocked: starts a tracer for this process and its descendants. Returns its id.
 */
long tracer_start(void);

/* Runs in the tracer, until the last tracee is gone. */
_Noreturn void tracer_serve(void);

#endif
