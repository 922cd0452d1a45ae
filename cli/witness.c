#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/watch.h"
#include "cli/witness.h"

static int line = -1;

/* So that pkill and killall do not take it for jenny. */
static void drop_names(void)
{
	prctl(PR_SET_NAME, "witness");
	prctl(PR_SET_DUMPABLE, 0);
	for (char **word = command_line; *word; word++)
		memset(*word, 0, strlen(*word));
}

static _Noreturn void serve(int fd)
{
	int number;

	drop_names();
	dup2(fd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &number, sizeof(number)) == sizeof(number)) {
		siginfo_t info;
		sigset_t one;
		int sender;

		sigemptyset(&one);
		sigaddset(&one, number);
		sender = sigtimedwait(&one, &info, &(struct timespec){ 0 }) > 0 ? info.si_pid : -1;
		if (write(STDIN_FILENO, &sender, sizeof(sender)) < 0)
			break;
	}
	_exit(0);
}

/* With no witness, a signal may arrive twice, but none is lost. */
void witness_start(void)
{
	const struct timeval patience = { .tv_sec = 2 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	if (!fork_bound())
		serve(ends[1]);
	close(ends[1]);
	line = lift_descriptor(ends[0]);
	setsockopt(line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

/* The kernel signals the newest members of a group first, so the witness has it by now. */
bool witness_saw(int number, int sender)
{
	long size = send(line, &number, sizeof(number), MSG_NOSIGNAL);
	int seen = -1;

	if (size > 0) {
		do
			size = read(line, &seen, sizeof(seen));
		while (size < 0 && errno == EINTR);
	}
	if (size == sizeof(seen))
		return seen == sender;
	close(line);
	line = -1;
	return false;
}
