/* What a jail needs of the host, beside its policy. */
#ifndef JENNY_POLICY_JAIL_H
#define JENNY_POLICY_JAIL_H

#include <limits.h>

#include "policy/compile.h"

#define STORAGE_VARIABLE "JENNY_STORAGE"

/* A directory for one run. Only its owner can list it, and no name in it can be guessed. */
struct scratch {
	char path[PATH_MAX]; /* empty until it is needed */
	u64 secret;
};

/* Tells @spec of this process, and how to read files. In host.c, as are the next two. */
void jail_begin(struct spec *spec);

/* Adds the default jail, unless @spec turns it down. */
void jail_add_defaults(struct spec *spec, struct scratch *scratch);

/* Shows each domain a directory of its own as /. @directory is NULL for one in @scratch. */
void jail_add_storage(struct spec *spec, struct occasion *occasion, struct scratch *scratch,
		      const char *directory);

/* The same for a single domain, whose directory this is. */
void jail_add_own_storage(struct spec *spec, const char *directory, bool read_only);

/* A path in the directory, which this makes if need be. */
const char *scratch_name(struct spec *spec, struct scratch *scratch, const char *name);
void scratch_remove(const struct scratch *scratch);

/* Lets scratch_sweep() remove the directory once the descriptor that this returns is closed. */
int scratch_hold(const struct scratch *scratch);

/* Removes what this user's runs left beside @own when they were killed. */
void scratch_sweep(const struct scratch *own);

/* Takes out of @environment what is not safe. Returns the NAME=value entries to add to it. */
char **jail_cut_environment(struct spec *spec, char **environment);

/* Fails if a descriptor to keep is not open. Does nothing else. */
void jail_check_descriptors(struct spec *spec);

/* Closes descriptors and sets limits. Returns 0 or a negative errno. */
int jail_enter(const struct spec *spec);

#endif
