/* Turns a spec into a compiled policy. Unlike parsing, this looks at the host. */
#ifndef JENNY_POLICY_COMPILE_H
#define JENNY_POLICY_COMPILE_H

#include "policy/blob.h"

/* What belongs to one run, and to no file. */
struct occasion {
	u32 flags; /* POLICY_LEARN and the like */
	const char *report;
	int semaphore; /* 1 + its id */
};

/* The result is in @spec's memory. */
struct policy *policy_compile(struct spec *spec, const struct occasion *occasion);

/* Looks up the names that have no address yet. policy_compile() does that too. */
void policy_find_hosts(struct spec *spec);

/* The parts, in the order in which they run. Each is a file. */
const char *compile_peers(struct blob *blob); /* gives the text of /etc/hosts, or NULL */
void compile_paths(struct blob *blob, const char *hosts);
void compile_calls(struct blob *blob);

#define WALK_OPEN 0x1 /* lets the program look up all that lies on the way */
#define WALK_WANTED 0x2
#define WALK_NO_FOLLOW 0x4

struct walked {
	const char *path; /* with no links; what does not exist is kept as written */
	u32 node; /* under ROOT_RIGHTS */
	int error;
};

struct walked walk(struct blob *blob, const char *path, unsigned int flags);

#endif
