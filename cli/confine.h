/* Replaces this process with a confined program. */
#ifndef JENNY_CONFINE_H
#define JENNY_CONFINE_H

#include "monitor/config.h"

struct confinement {
	struct config config; /* the guards and the logging; the stub finds out the rest */
	const char *mechanism;
	struct config_policy policy;
};

/* The first match in $PATH that may be executed, or else the first that may not, or NULL. */
const char *search_path(const char *name);

/* Finds argv[0] as a shell would. If it cannot run, says why and exits as a shell would. */
_Noreturn void confine(const struct confinement *how, char **argv, char **envp);

#endif
