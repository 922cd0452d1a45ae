/* Stays as the parent of a command, and is to everyone else what the command would be. */
#ifndef JENNY_WATCH_H
#define JENNY_WATCH_H

#include <signal.h>

#include "base/base.h"

struct watch {
	u64 milliseconds; /* the time limit, or 0 */
	int fd;
	bool (*on_input)(void); /* false ends the command */

	pid_t child;
	int signals;
	u64 deadline;
	int status; /* as wait() gives it */
	bool timed_out;
};

/* Takes over the signals, so that none ends this process with work left to undo. */
void watch_prepare(void);

/* As fork(). The child has the signal state from before watch_prepare(). */
pid_t watch_fork(struct watch *watch);

/* Returns when the child has ended, and all that it left behind has been killed. */
void watch_wait(struct watch *watch);

/* As fork(), for a child that does not outlive this process. */
pid_t fork_bound(void);

_Noreturn void end_as(int status);

/* Moves a new descriptor out of the three standard ones. Passes -1 through. */
int lift_descriptor(int fd);

#endif
