/* What the options of jenny run and jenny learn ask for. */
#ifndef JENNY_PLAN_H
#define JENNY_PLAN_H

#include "cli/cli.h"
#include "cli/confine.h"
#include "policy/jail.h"

/* An option that is also a key of policy files. */
struct flag {
	const char *name, *key, *value, *shown_at;
};

struct plan {
	struct spec spec;
	struct scratch scratch;
	struct confinement how;
	LIST(struct flag) flags;
	const char *log, *output, *storage;
	bool jailed, localstorage;
	char **command;
};

/* After a mistake these say why and exit. */
void plan_read(struct plan *plan, const struct command *command, int argc, char **argv);
void plan_try(struct plan *plan, void (*work)(struct spec *spec, void *plan));

/* Asks the system's resolver. In hosts.c. */
void find_host(struct spec *spec, const char *name);

/* Says what the policy at *@path means. In explain.c. */
void explain_policy(char **path);

/* Runs the command in its jail, and ends as it did. In jail.c. */
struct listener;
_Noreturn void jail_run(struct plan *plan, u32 flags, const struct listener *listener);

#endif
