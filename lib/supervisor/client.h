/* Puts a process under a supervisor. Only syscalls are made, so this may follow any fork(). */
#ifndef JENNY_SUPERVISOR_CLIENT_H
#define JENNY_SUPERVISOR_CLIENT_H

#include "monitor/config.h"
#include "supervisor/protocol.h"

struct supervisor_order {
	const char *program; /* the path of SUPERVISOR_NAME */
	struct config_policy parts;
	bool log_denials;
	bool from_exec; /* the parts bind the next program, and not the exec that starts it */
	char why[SUPERVISOR_ERROR_SIZE]; /* after a failure */
};

bool supervisor_is_running(void);

bool supervisor_has_plugin(const char *name);

/* Whether @mechanism, as a user spells it, means seccomp-user on this host. */
bool supervisor_is_chosen(const char *mechanism);

/*
 * Binds the caller and all that it starts to the base rules and the parts. A process that has no
 * supervisor yet must have one thread. Returns 0 or a negative errno.
 */
int supervisor_confine(struct supervisor_order *order);

#endif
