/* Keeps libraries out of the way of the host's own descriptors and signals. */
#include <fcntl.h>
#include <unistd.h>

#include "sandbox/sandbox.h"

int lib_keep_fd(int fd)
{
	int kept;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd < 0 ? -errno : fd;
	kept = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return kept < 0 ? -EMFILE : kept;
}

static bool has_handler(int number)
{
	const u64 faults =
		BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGSEGV) | BIT(SIGSYS);
	struct sigaction action;

	return (number >= 64 || !(faults & BIT(number))) && !sigaction(number, NULL, &action) &&
	       action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/* The other signals can still end a host whose library never finishes loading. */
struct deferral lib_defer_handlers(void)
{
	struct deferral deferral;
	sigset_t handled;

	sigemptyset(&handled);
	for (int number = 1; number < NSIG; number++)
		if (has_handler(number))
			sigaddset(&handled, number);
	pthread_sigmask(SIG_BLOCK, &handled, &deferral.mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &deferral.cancel_state);
	return deferral;
}

void lib_resume_handlers(const struct deferral *deferral)
{
	pthread_setcancelstate(deferral->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &deferral->mask, NULL);
}
