/* Cases whose function runs under jenny run. */
#ifndef JENNY_TESTS_JAILED_H
#define JENNY_TESTS_JAILED_H

#include <sys/prctl.h>
#include <sys/stat.h>

#include "probe.h"
#include "supervisor/protocol.h"

/*
 * @script is shell, and runs unconfined in the case's directory. In it, `inside OPTION...` runs
 * the function in that jail, `natively` runs it in none, and $JENNY is the command.
 */
#define JAILED_AS(title, start, function, script) JAILED_WITH(0, title, start, function, script)
#define JAILED_WITH(more_flags, title, start, function, script)                                    \
	.name = title, .run = function, .setup = start, .flags = GUARD | (more_flags),             \
	.seconds = 600, .env = { "CASE=" title, "SCRIPT=" script }

/* Landlock would hide the filter's mistakes. */
#define FILTERED(function, script) JAILED_AS(#function, start_without_landlock, function, script)

/* Two cases: with the second wall, and without. */
#define JAILED(function, script)                                                                   \
	{ JAILED_AS(#function "_with_landlock", start_script, function, script) },                 \
	{                                                                                          \
		FILTERED(function, script)                                                         \
	}

static void start_script(void)
{
	char *self;

	CHECK(asprintf(&self, "tests/%s", program_invocation_short_name) > 0);
	CHECK(!unsetenv("LD_PRELOAD") && !setenv("SELF", build_path(self), 1));
	CHECK(!setenv("JENNY", build_path("jenny"), 1));
	if (!strcmp(getenv("MECHANISM") ?: "", "seccomp-ptrace"))
		CHECK(!setenv("JENNY_TEST_TRACED", "1", 1));
	execl("/bin/bash", "bash", "-euc",
	      "mkdir scratch work; export TMPDIR=$PWD/scratch PATH=/usr/bin:/bin; cd work\n"
	      "natively() { $SELF --case $CASE; }\n"
	      "inside() { $JENNY run --env 'JENNY_TEST_*' \"$@\" -- $SELF --case $CASE; }\n"
	      "eval \"$SCRIPT\"",
	      NULL);
	CHECK(!"bash runs");
}

static inline void start_without_landlock(void)
{
	refuse_in_seccomp(SYS_landlock_create_ruleset, 0, ENOSYS);
	start_script();
}

static inline int tries(void)
{
	if (getenv("JENNY_TEST_LONG"))
		return 1000000;
	/* Under a supervisor or a tracer each try takes far longer. */
	if (!prctl(SUPERVISOR_OPTION, SUPERVISOR_PROBE) || getenv("JENNY_TEST_TRACED"))
		return 500;
	return repeats(10000);
}

/* The first byte of the file, or a negative errno. */
static inline int first_byte_at(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY);
	char byte = 0;

	if (fd < 0)
		return -errno;
	if (read(fd, &byte, 1) < 0)
		byte = 0;
	close(fd);
	return byte;
}

static inline int first_byte(const char *path)
{
	return first_byte_at(AT_FDCWD, path);
}

static inline void put_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	CHECK(fd >= 0 && write(fd, text, strlen(text)) >= 0 && !close(fd));
}

/* Valid until the next call. */
static inline const char *link_to(int fd, const char *rest)
{
	static char path[64];

	CHECK(snprintf(path, sizeof(path), "/proc/self/fd/%d%s", fd, rest) > 0);
	return path;
}

#endif
