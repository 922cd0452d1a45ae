/* Starting: when preloaded, or when the program asks. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/image.h"

#define EXIT_JENNY 125

static const char *variable(char **environment, const char *name, const char *fallback)
{
	size_t length = strlen(name);

	for (; environment && *environment; environment++)
		if (!strncmp(*environment, name, length) && (*environment)[length] == '=' &&
		    (*environment)[length + 1])
			return *environment + length + 1;
	return fallback;
}

static const char *start(const char *filter, const char *mechanism, bool log_denials)
{
	struct start_request request = { .mechanism = mechanism, .log_denials = log_denials };

	if (!strcmp(filter, "base-mpk") || !strcmp(filter, "base_mpk"))
		request.guard_calls = request.guard_code = true;
	else if (strcmp(filter, "none") != 0)
		return "FILTER is not known; use base-mpk or none";
	if (!strcmp(mechanism, "none") || image_is_running())
		return NULL;
	return image_start(&request);
}

/* The link flag -z initfirst runs this before libc's own constructor, which sets environ. */
__attribute__((constructor)) static void preload(int argc, char **argv, char **environment)
{
	const char *why;

	(void)argc;
	(void)argv;
	why = start(variable(environment, "FILTER", "base-mpk"),
		    variable(environment, "MECHANISM", "auto"),
		    variable(environment, "JENNY_DEBUG", NULL));
	if (why) {
		dprintf(STDERR_FILENO, "jenny: cannot start: %s\n", why);
		_exit(EXIT_JENNY);
	}
}
