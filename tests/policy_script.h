/* Shell cases for the jail. The home and the working directory are two empty directories. */
#ifndef JENNY_TESTS_POLICY_SCRIPT_H
#define JENNY_TESTS_POLICY_SCRIPT_H

#include "script.h"

/* `fails COMMAND...` needs it to fail, and keeps what it said for `said TEXT`. */
#define JAIL_WITH(more_flags, title, text)                                                         \
	SCRIPT(title,                                                                              \
	       "mkdir home work scratch; export JENNY HOME=$PWD/home TMPDIR=$PWD/scratch\n"        \
	       "export SAID=$PWD/said; cd work; set -o pipefail\n"                                 \
	       "jail() { $JENNY run \"$@\"; }\n"                                                   \
	       "fails() { if \"$@\" >$SAID 2>&1; then echo \"passed: $*\" >&2; exit 1; fi; }\n"    \
	       "said() { grep -qF -- \"$1\" $SAID || { cat $SAID >&2; exit 1; }; }\n"              \
	       "is() { test \"$1\" = \"$2\" || { echo \"'$1' is not '$2'\" >&2; exit 1; }; }\n"    \
	       "export -f jail fails said is\n" text),                                             \
		.flags = GUARD | (more_flags)
#define JAIL(title, text) JAIL_WITH(0, title, text)

#endif
