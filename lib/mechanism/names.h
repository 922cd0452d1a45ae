/* The mechanisms' names, for hosted code too. */
#ifndef JENNY_MECHANISM_NAMES_H
#define JENNY_MECHANISM_NAMES_H

/* "auto" tries the secure ones in this order. */
enum mechanism_id {
	MECHANISM_MODULE,
	MECHANISM_DISPATCH,
	MECHANISM_PTRACE,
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
	[MECHANISM_INDIRECT] = { "libc-indirect", "indirect" },
	[MECHANISM_NONE] = { "none" },
};

#endif
