/* jenny run: turns options into a confinement. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/confine.h"
#include "filters/base/names.h"

static const char help[] =
	"Usage: jenny run --filter NAME [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"Runs COMMAND, and all that it starts, with the monitor in place from the first instruction.\n"
	"\n"
	"  --filter base-mpk   the base rules, which protect the monitor but no file or host\n"
	"  --filter none       no rules, as a baseline\n"
	"  --mechanism NAME    how syscalls are caught; jenny check lists the names\n"
	"                      (default: $MECHANISM, or auto)\n"
	"  --debug             say why each refused call was refused\n"
	"\n"
	"The exit status is the command's, or 125 if Jenny fails, 126 if the command cannot run,\n"
	"and 127 if it is not found.\n"
	"\n"
	"Examples:\n"
	"  jenny run --filter base-mpk -- make -j2\n"
	"  jenny run --filter base-mpk --debug -- bash -c 'cat /proc/self/mem'\n";

static const struct option options[] = {
	{ "filter", required_argument, NULL, 'f' },
	{ "mechanism", required_argument, NULL, 'm' },
	{ "debug", no_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void choose_filter(struct confinement *how, const char *name)
{
	const struct base_rules *rules = name ? base_rules_find(name) : NULL;

	if (!name)
		fatal("no filter is chosen; add --filter base-mpk");
	if (!rules)
		fatal("--filter %s is not known; use " BASE_RULES_NAMES, name);
	if (rules->warning)
		say("%s", rules->warning);
	how->config.guard_calls = rules->guard_calls;
	how->config.guard_code = rules->guard_code;
}

static void choose_mechanism(struct confinement *how, const char *name)
{
	how->mechanism = name && *name ? name : "auto";
	if (!strcmp(how->mechanism, "none"))
		fatal("the mechanism none would confine nothing; use auto, or run the command without jenny");
}

static int run(int argc, char **argv)
{
	const char *filter = NULL, *mechanism = getenv("MECHANISM");
	struct confinement how = { 0 };
	int option;

	while ((option = next_option(&run_command, argc, argv, options)) != -1) {
		if (option == 'f')
			filter = optarg;
		else if (option == 'm')
			mechanism = optarg;
		else
			how.config.log_denials = true;
	}
	if (optind == argc)
		fatal("there is no command to run; see jenny run --help");
	choose_filter(&how, filter);
	choose_mechanism(&how, mechanism);
	confine(&how, argv + optind, environ);
}

const struct command run_command = { "run", "run a command under the monitor", help, run };
