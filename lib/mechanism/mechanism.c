#include "mechanism/mechanism.h"
#include "monitor/config.h"

/* In the order in which "auto" tries them. */
static const struct mechanism *const mechanisms[] = { &mechanism_dispatch };

const char *mechanism_choose(const char *name)
{
	static char unknown[160];
	const char *why = unknown;

	format(unknown, sizeof(unknown), "MECHANISM=%.*s is not known; use auto, dispatch or none",
	       20, name);
	for (size_t i = 0; i < ARRAY_SIZE(mechanisms); i++) {
		if (strcmp(name, "auto") != 0 && strcmp(name, mechanisms[i]->name) != 0)
			continue;
		config.mechanism = (int)i;
		why = mechanisms[i]->probe();
		if (!why)
			break;
	}
	return why;
}

void mechanism_arm(void)
{
	const struct mechanism *mechanism = mechanisms[config.mechanism];
	long error = mechanism->arm();

	if (error)
		fatal("stopped: %s cannot catch this thread's syscalls (error %ld); check the seccomp profile",
		      mechanism->name, -error);
}

bool mechanism_traps_all(void)
{
	return mechanisms[config.mechanism]->traps_all;
}
