/* What libjenny.so asks of libjenny-policy.so. The two may run on different copies of libc. */
#ifndef JENNY_POLICY_MODULE_H
#define JENNY_POLICY_MODULE_H

#include "base/base.h"

#define POLICY_MODULE "libjenny-policy.so"
#define POLICY_MODULE_ENTRY "jenny_policy_module_1"

enum policy_purpose {
	FOR_DOMAIN, /* grants only what it says */
	FOR_INIT, /* with the default jail */
	FOR_PRELOAD, /* and the process's variables, descriptors and memory limit */
};

struct policy_order {
	enum policy_purpose purpose;
	const char *path, *text; /* one of these, or neither for localstorage */
	const char *storage; /* then, the folder of a single domain */
	bool read_only;
	char **environment;
	bool say_denials;

	/* The answer: a struct policy in a mapping of its size, or why there is none. */
	void *compiled;
	char error[1024];
};

/* Returns 0 or a negative errno. */
typedef int policy_module_function(struct policy_order *order);

#endif
