/* jenny check: tries each mechanism for real, in a child. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/image.h"
#include "cli/plan.h"
#include "mechanism/names.h"
#include "supervisor/client.h"

static const char help[] =
	"Usage: jenny check [POLICY]\n"
	"Says which mechanisms work on this host, and what each of the others lacks.\n"
	"The exit status is 0 if a secure one works, and 1 if none does.\n"
	"\n"
	"With a file, says what a program may do under that policy, or where its mistake is.\n"
	"The exit status is then 0, or 125 for a mistake.\n";

static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };

static _Noreturn void run_sample(const char *mechanism, int errors)
{
	const struct confinement how = {
		.config = { .guard_calls = true, .guard_code = true },
		.mechanism = mechanism,
	};

	dup2(errors, STDERR_FILENO);
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	confine(&how, (char *[]){ "/proc/self/exe", "--help", NULL }, environ);
}

/* NULL if a program runs under @mechanism, else the reason that the monitor gave. */
static const char *try_mechanism(const char *mechanism)
{
	static char why[1024];
	int errors = memfd_create("errors", MFD_CLOEXEC), status;
	pid_t child = errors < 0 ? -1 : fork();
	const char *start;

	if (!child)
		run_sample(mechanism, errors);
	if (child < 0 || waitpid(child, &status, 0) != child)
		fatal("cannot try %s: %s", mechanism, strerror(errno));
	memset(why, 0, sizeof(why));
	if (pread(errors, why, sizeof(why) - 1, 0) <= 0)
		format(why, sizeof(why), "a trial run ended with wait status 0x%x", status);
	close(errors);
	*strchrnul(why, '\n') = '\0';
	start = strstr(why, "cannot start: ");
	return !status ? NULL : start ? start + strlen("cannot start: ") : why;
}

static int check(int argc, char **argv)
{
	bool found = false;

	next_option(&check_command, argc, argv, options);
	if (optind + 1 < argc)
		fatal("check takes one file; see jenny check --help");
	if (optind < argc) {
		explain_policy(argv + optind);
		return EXIT_SUCCESS;
	}
	if (image_is_running() || supervisor_is_running())
		fatal("a monitor confines this process, and hides the host; run jenny check outside it");
	signal(SIGCHLD, SIG_DFL);
	for (int id = 0; id < MECHANISM_NONE; id++) {
		const char *name = mechanism_names[id][0], *why = try_mechanism(name);
		bool secure = id < MECHANISM_SECURE_COUNT;

		if (why)
			print("%s: does not work: %s", name, why);
		else if (!secure)
			print("%s: works, but is not secure", name);
		else
			print("%s: works%s", name, found ? "" : ", and is the default");
		found |= !why && secure;
	}
	return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command check_command = { "check", "show what this host supports, or explain a policy",
				       help, check };
