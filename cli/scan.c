/* jenny scan: hands over to jenny-scan, which links the libraries that it needs. */
#include <unistd.h>

#include "api/companion.h"
#include "cli/cli.h"

static const char help[] =
	"Usage: jenny scan FILE...\n"
	"Lists the bytes in each ELF file's code that could change protection keys or the GS base,\n"
	"and what the monitor would do about them.\n"
	"\n"
	"The exit status is 0, or 125 if a file cannot be scanned.\n"
	"\n"
	"Example:\n"
	"  jenny scan /usr/lib/x86_64-linux-gnu/libc.so.6 /usr/bin/node\n";

static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };

static int scan(int argc, char **argv)
{
	char helper[PATH_MAX];

	next_option(&scan_command, argc, argv, options);
	if (optind == argc)
		fatal("there is no file to scan; see jenny scan --help");
	if (!companion_find("jenny-scan", helper))
		fatal("cannot find jenny-scan (%s); keep it beside jenny, and procfs on /proc",
		      strerror(errno));
	argv[optind - 1] = helper;
	execv(helper, argv + optind - 1);
	fatal("cannot run %s (%s); install Jenny again", helper, strerror(errno));
}

const struct command scan_command = { "scan", "show the banned instructions in ELF files", help,
				      scan };
