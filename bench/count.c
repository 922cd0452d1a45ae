/*
 * Usage: count COMMAND [ARG...]
 * Single-steps a probe from one INT3 to the next, and prints what one repetition took.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define MARK (-1)
#define WRPKRU 0xef010f

static pid_t start(char **command)
{
	pid_t child = fork();

	if (!child) {
		/* The monitor is not dumpable: only root or its namespace's owner can read it. */
		REQUIRE(!geteuid() || !unshare(CLONE_NEWUSER));
		REQUIRE(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
	REQUIRE(!ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL));
	return child;
}

/* Delivers @signal and runs to the next stop. Returns MARK, or the signal to deliver next, or 0. */
static long advance(pid_t child, enum __ptrace_request request, long signal)
{
	siginfo_t info;
	int status;

	REQUIRE(!ptrace(request, child, NULL, signal) && waitpid(child, &status, 0) == child);
	if (!WIFSTOPPED(status))
		errx(1, "the probe ended between its marks, with wait status %#x", status);
	REQUIRE(!ptrace(PTRACE_GETSIGINFO, child, NULL, &info));
	if (info.si_signo != SIGTRAP)
		return info.si_signo;
	return info.si_code == SI_KERNEL ? MARK : 0;
}

static int is_at_wrpkru(pid_t child)
{
	struct user_regs_struct regs;
	long text;

	REQUIRE(!ptrace(PTRACE_GETREGS, child, NULL, &regs));
	text = ptrace(PTRACE_PEEKTEXT, child, regs.rip, NULL);
	REQUIRE(text != -1);
	return (text & 0xffffff) == WRPKRU;
}

int main(int argc, char **argv)
{
	long instructions = 0, switches = 0, signals = 0, stop = 0;
	pid_t child;

	if (argc < 2)
		errx(2, "usage: count COMMAND [ARG...]");
	child = start(argv + 1);
	while (stop != MARK)
		stop = advance(child, PTRACE_CONT, stop);
	for (stop = 0; stop != MARK; instructions++) {
		switches += is_at_wrpkru(child);
		signals += stop != 0;
		stop = advance(child, PTRACE_SINGLESTEP, stop);
	}
	/* Whole instructions: the few that enter and leave the loop belong to no repetition. */
	printf("{\"instructions\": %ld, \"wrpkru\": %g, \"signals\": %g}\n",
	       instructions / COUNTED_REPETITIONS, (double)switches / COUNTED_REPETITIONS,
	       (double)signals / COUNTED_REPETITIONS);
	return 0;
}
