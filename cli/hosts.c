/* A static program cannot load the system's resolvers, so getent looks names up. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/plan.h"
#include "policy/settings.h"

#define GETENT "/usr/bin/getent"

static pid_t start_getent(struct spec *spec, const char *name, int output)
{
	char *argv[] = { GETENT, "ahosts", (char *)name, NULL };
	posix_spawn_file_actions_t actions;
	pid_t child = 0;
	int error = output < 0 ? errno : posix_spawn_file_actions_init(&actions);

	error = error ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	error = error ?: posix_spawn(&child, GETENT, &actions, NULL, argv, environ);
	if (error)
		spec_fail(spec, "cannot look up %s with " GETENT ": %s", name, strerror(error));
	posix_spawn_file_actions_destroy(&actions);
	return child;
}

void find_host(struct spec *spec, const char *name)
{
	int ends[2] = { -1, -1 };
	pid_t child = start_getent(spec, name, pipe2(ends, O_CLOEXEC) ? -1 : ends[1]);
	FILE *answers = fdopen(ends[0], "r");
	char text[ADDRESS_TEXT_SIZE], type[8];

	close(ends[1]);
	while (answers && fscanf(answers, "%45s %7s%*[^\n]", text, type) == 2) {
		struct spec_host host = { .name = name };

		if (!strcmp(type, "STREAM") && address_parse(text, host.address))
			*list_add(spec, &spec->hosts) = host;
	}
	if (answers)
		fclose(answers);
	waitpid(child, NULL, 0);
}
