/* The mechanisms' names, for hosted code too. */
#ifndef JENNY_MECHANISM_NAMES_H
#define JENNY_MECHANISM_NAMES_H

#include "base/base.h"

/* "auto" tries the secure ones in this order. */
enum mechanism_id {
	MECHANISM_MODULE,
	MECHANISM_DISPATCH,
	MECHANISM_PTRACE,
	MECHANISM_SUPERVISOR, /* starts no monitor */
	MECHANISM_SECURE_COUNT,
	MECHANISM_INDIRECT = MECHANISM_SECURE_COUNT,
	MECHANISM_NONE,
	MECHANISM_COUNT
};

/* The proper name comes first. In a user's spelling, an underscore stands for a hyphen. */
static const char *const mechanism_names[MECHANISM_COUNT][3] = {
	[MECHANISM_MODULE] = { "pku-user-delegate", "sysmodule" },
	[MECHANISM_DISPATCH] = { "dispatch" },
	[MECHANISM_PTRACE] = { "seccomp-ptrace", "ptrace-seccomp", "ptrace-delegate" },
	[MECHANISM_SUPERVISOR] = { "seccomp-user" },
	[MECHANISM_INDIRECT] = { "libc-indirect", "indirect" },
	[MECHANISM_NONE] = { "none" },
};

static inline bool spells(const char *text, const char *name)
{
	for (; *name; text++, name++)
		if ((*text == '_' ? '-' : *text) != *name)
			return false;
	return !*text;
}

static inline bool mechanism_spells(const char *text, enum mechanism_id id)
{
	for (size_t i = 0; i < ARRAY_SIZE(mechanism_names[id]); i++)
		if (mechanism_names[id][i] && spells(text, mechanism_names[id][i]))
			return true;
	return false;
}

#endif
