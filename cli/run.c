/* jenny run. */
#include <unistd.h>

#include "cli/plan.h"
#include "cli/reports.h"

static const char help[] =
	"Usage: jenny run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"Runs COMMAND, and all that it starts, in a jail. With no option it can read and run the\n"
	"system's files and has a private /tmp: no home, no working directory and no network.\n"
	"\n"
	"  --ro PATH           read and run a file or tree; 'PATH=>/other' shows it elsewhere\n"
	"  --rw PATH           also change it; --ro-try and --rw-try take a path that may be missing\n"
	"  --see PATH          examine a file, or list a directory, and no more\n"
	"  --deny GLOB         never, whatever else is allowed: .env, '*.key', ~/.ssh\n"
	"  --connect HOST:PORT example.org:443, 10.0.0.0/8:8000-8100, udp:[::1]:*, or a socket's path\n"
	"  --bind HOST:PORT    listen there\n"
	"  --accept HOST:PORT  serve only these clients on this port\n"
	"  --host NAME=ADDRESS give a name an address, in place of looking it up\n"
	"  --env NAME[=VALUE]  pass on or set a variable; PATH, HOME, TERM, LANG and their like stay\n"
	"  --fd NUMBER         pass on a descriptor besides 0, 1 and 2\n"
	"  --time TIME         end it after 500ms, 30s, 5m or 2h\n"
	"  --memory SIZE       address space for each process: 512M, 2G\n"
	"  --processes NUMBER  how many processes there may be at once\n"
	"  --preset NAME       project, network, bare or unconfined\n"
	"  --policy FILE       read these options, and rules on calls, from a file\n"
	"  --log FILE          write every decision as a line of JSON\n"
	"\n"
	"  --filter NAME       base-mpk: alone, only the base rules, which protect no file or host\n"
	"                      localstorage: an empty directory as /; --storage DIR keeps it\n"
	"                      PLUGIN.so: the base rules, and the plugin's filters\n"
	"                      none: no rules, as a baseline\n"
	"  --mechanism NAME    how syscalls are caught; jenny check lists the names\n"
	"                      (default: $MECHANISM, or auto)\n"
	"  --debug             say at once why each refused call was refused\n"
	"\n"
	"If the command fails, Jenny lists what was denied and the option that would allow it.\n"
	"The exit status is the command's, or 124 if time ran out, 125 if Jenny fails, 126 if the\n"
	"command cannot run, and 127 if it is not found.\n"
	"\n"
	"Examples:\n"
	"  jenny run --rw . --deny .env -- make -j2\n"
	"  jenny run --rw . --connect example.org:443 -- git clone https://example.org/a.git\n";

static int run(int argc, char **argv)
{
	static struct plan plan;

	plan_read(&plan, &run_command, argc, argv);
	if (plan.jailed)
		jail_run(&plan, 0, &denials_listener);
	confine(&plan.how, plan.command, environ);
}

const struct command run_command = { "run", "run a command in a jail", help, run };
