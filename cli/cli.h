/* The jenny command. Each subcommand is a file that defines one struct command. */
#ifndef JENNY_CLI_H
#define JENNY_CLI_H

#include <getopt.h>

#include "base/base.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct command {
	const char *name;
	const char *summary;
	const char *help;
	int (*main)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
};

extern const struct command run_command, learn_command, scan_command, check_command;

/* The arguments of main(). */
extern char **command_line;

/* getopt_long() up to the first operand. It handles --help, which is 'h', and mistakes. */
int next_option(const struct command *command, int argc, char **argv, const struct option *options);

/* Writes a line to standard output. It formats as say() does, so that text stays text. */
void print(const char *text, ...) PRINTF(1, 2);

#endif
