/* The names of the base rule sets, for the library and the command. */
#ifndef JENNY_BASE_NAMES_H
#define JENNY_BASE_NAMES_H

#include "base/base.h"

#define FILTER_NAMES "base-mpk, base-donky, localstorage, none, a policy.ini or a plugin.so"

struct base_rules {
	const char *name, *other_spelling;
	bool guard_calls, guard_code;
	const char *warning;
};

/* NULL if no set has that name. */
static inline const struct base_rules *base_rules_find(const char *name)
{
	static const struct base_rules sets[] = {
		{ "base-mpk", "base_mpk", true, true, NULL },
		{ "base-donky", "base_donky", true, false,
		  "base-donky is not secure on x86: it lets code that changes keys run; use base-mpk" },
		{ "none", "none", false, false, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		if (!strcmp(name, sets[i].name) || !strcmp(name, sets[i].other_spelling))
			return &sets[i];
	return NULL;
}

static inline bool names_a_plugin(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && !strcmp(dot, ".so");
}

static inline bool names_a_policy(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && strlen(dot) == 4 && (dot[1] | ' ') == 'i' && (dot[2] | ' ') == 'n' &&
	       (dot[3] | ' ') == 'i';
}

#endif
