#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"

static const struct command *const commands[] = { &run_command, &learn_command, &scan_command,
						  &check_command };

char **command_line;

static void usage(FILE *to)
{
	fputs("Usage: jenny COMMAND [ARGUMENT...]\n"
	      "Confines programs with a monitor inside their own process.\n\nCommands:\n",
	      to);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-7s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExamples:\n"
	      "  jenny run --rw . -- make -j2\n"
	      "  jenny learn -o build.ini -- make -j2\n"
	      "  jenny scan /usr/bin/node\n"
	      "  jenny check\n\n"
	      "jenny COMMAND --help says more.\n",
	      to);
}

int next_option(const struct command *command, int argc, char **argv, const struct option *options)
{
	const char *word = argv[optind];
	int option = getopt_long(argc, argv, "+:ho:", options, NULL);

	if (option == 'h') {
		fputs(command->help, stdout);
		exit(EXIT_SUCCESS);
	}
	if (option == ':')
		fatal("%s needs a value; see jenny %s --help", word, command->name);
	if (option == '?' || (option == 'o' && command != &learn_command))
		fatal("%s is not an option; see jenny %s --help", word, command->name);
	return option;
}

int main(int argc, char **argv)
{
	command_line = argv;
	if (argc < 2) {
		usage(stderr);
		return EXIT_JENNY;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i]->name))
			return commands[i]->main(argc - 1, argv + 1);
	if (!strcmp(argv[1], "--version")) {
		puts("jenny " VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 &&
	    strcmp(argv[1], "help") != 0)
		fatal("%s is not a command; see jenny --help", argv[1]);
	usage(stdout);
	return EXIT_SUCCESS;
}
