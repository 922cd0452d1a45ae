/*
 * Usage: spawn TIMES [NAME=VALUE...] PATH [ARG...]
 * Prints the median time from starting a command to reaping it. Its output is discarded.
 * A slow command runs fewer times.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define MOST_TIMES 1000
#define ENOUGH_NS 150e6

static double time_command(char **command, const posix_spawn_file_actions_t *actions)
{
	double start = now_ns();
	pid_t child;
	int status;

	if (posix_spawn(&child, command[0], actions, NULL, command, environ))
		errx(1, "cannot start %s", command[0]);
	REQUIRE(waitpid(child, &status, 0) == child);
	if (status)
		errx(1, "%s ended with wait status %#x", command[0], status);
	return now_ns() - start;
}

int main(int argc, char **argv)
{
	long times = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	posix_spawn_file_actions_t actions;
	double samples[MOST_TIMES];
	char **command = argv + 2;
	double end = now_ns() + ENOUGH_NS;
	long done = 0;

	if (times < 1 || times > MOST_TIMES)
		errx(2, "usage: spawn 1..%d [NAME=VALUE...] PATH [ARG...]", MOST_TIMES);
	while (command[1] && strchr(*command, '='))
		putenv(*command++);
	REQUIRE(!posix_spawn_file_actions_init(&actions));
	REQUIRE(!posix_spawn_file_actions_adddup2(&actions, null, STDOUT_FILENO));
	do
		samples[done++] = time_command(command, &actions);
	while (done < times && now_ns() < end);
	printf("{\"ns\": %.0f}\n", median(samples, done));
	return 0;
}
