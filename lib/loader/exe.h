/* /proc/self/exe leads to the stub, and only a capability could change that. */
#ifndef JENNY_EXE_H
#define JENNY_EXE_H

#include "loader/handover.h"
#include "syscall/call.h"

/* The link will stand for the program in @handover. Comes before there is a domain. */
void exe_init(const struct handover *handover);

/* Comes while the program's descriptor is open. */
long exe_anchor(void);

/* Whether call @nr must go through exe_run(). Never, unless the stub loaded this program. */
bool exe_watches(long nr);

/* Has @run make the call, on the program if its path is the link. */
long exe_run(struct call *call, long (*run)(struct call *call));

bool exe_is_stub(int fd);

/* Whether the program was started from a stub, and whether @fd is that, with its mode as it was. */
bool exe_has_stub(void);
bool exe_is_untouched_stub(int fd);

#endif
