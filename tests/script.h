/* Cases that are lines of shell. The case itself runs unconfined, and starts what it tests. */
#ifndef JENNY_TESTS_SCRIPT_H
#define JENNY_TESTS_SCRIPT_H

#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

/*
 * $BUILD and $FIXTURES are folders, $JENNY is the command, and $RUN or $PRELOAD confine what
 * follows them. `same COMMAND...` fails unless the output and status are the native ones.
 */
#define SCRIPT_PROLOGUE                                                                            \
	"FIXTURES=$BUILD/tests/fixtures JENNY=$BUILD/jenny\n"                                      \
	"RUN=\"$JENNY run --filter base-mpk --\"\n"                                                \
	"PRELOAD=\"env LD_PRELOAD=$BUILD/libjenny.so env\"\n"                                      \
	"export FIXTURES HOME=$PWD PATH=/usr/bin:/bin LC_ALL=C.UTF-8\n"                            \
	"outcome() {\n"                                                                            \
	"	{ \"$@\" 2>&1 && echo 'status 0' || echo \"status $?\"; } |\n"                           \
	"		grep -av 'libc-indirect is not secure'\n"                                               \
	"}\n"                                                                                      \
	"same() {\n"                                                                               \
	"	outcome env \"$@\" >native\n"                                                            \
	"	tail -1 native | grep -qx \"status ${STATUS:-0}\" || { cat native >&2; exit 1; }\n"      \
	"	outcome $RUN \"$@\" | diff -a native - >&2\n"                                            \
	"	outcome $PRELOAD \"$@\" | diff -a native - >&2\n"                                        \
	"}\n"                                                                                      \
	"eval \"$SCRIPT\""

static void run_script(void)
{
	CHECK(!setenv("BUILD", build_path("."), 1));
	CHECK(!execl("/bin/bash", "bash", "-euc", SCRIPT_PROLOGUE, NULL));
}

static void unconfine(void)
{
	unsetenv("LD_PRELOAD");
}

#define SCRIPT(title, text)                                                                        \
	.name = #title, .run = run_script, .setup = unconfine, .env = { "SCRIPT=" text }

#endif
