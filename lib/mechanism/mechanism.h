/* The ways of catching a syscall. Each ends in engine_run(); filters know nothing of them. */
#ifndef JENNY_MECHANISM_H
#define JENNY_MECHANISM_H

#include "base/base.h"

struct mechanism {
	const char *name;
	bool traps_all; /* no syscall instruction of a domain ever runs */
	/* NULL if this host can do it, else the cause and the cure. Changes nothing. */
	const char *(*probe)(void);
	/* Catches the calling thread's syscalls from now on, while its selector is closed. */
	long (*arm)(void);
};

extern const struct mechanism mechanism_dispatch;

/* Sets config.mechanism from a user's spelling. NULL, or the cause and the cure. */
const char *mechanism_choose(const char *name);

/* For each new thread and process. Failure is fatal. */
void mechanism_arm(void);

bool mechanism_traps_all(void);

#endif
