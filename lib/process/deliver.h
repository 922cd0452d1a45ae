/* Delivery of signals. monitor/upcalls.h declares the rest. */
#ifndef JENNY_DELIVER_H
#define JENNY_DELIVER_H

#include "monitor/sigstate.h"

/* Hands a fault of the current domain to its handler, or ends the process. */
void signal_force(const struct signal_info *info);

#endif
