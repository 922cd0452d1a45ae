/* Descriptors that a library was given. The host's stay open as long, for later helpers. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox/remote.h"

struct given {
	struct given *next;
	int fd, mark;
	dev_t device;
	ino_t inode;
};

/*
 * The host may close one unseen, and open the same file under that number. SIGIO, spelled out,
 * marks an open file and changes nothing.
 */
static int mark(int fd)
{
	if (!fcntl(fd, F_GETSIG))
		fcntl(fd, F_SETSIG, SIGIO);
	return fcntl(fd, F_GETSIG);
}

static bool is_still_given(const struct given *given)
{
	struct stat file;

	return !fstat(given->fd, &file) && file.st_dev == given->device &&
	       file.st_ino == given->inode && fcntl(given->fd, F_GETSIG) == given->mark;
}

static int pass_on(struct remote *remote, int fd, bool replace)
{
	int error = remote_start(remote, -1) ?: process_send_fd(&remote->process, fd);

	return error ?: remote_order(remote, MESSAGE_TAKE_FD, fd, replace, 0) == fd ? 0 : -EMFILE;
}

int fds_give(struct remote *remote, int fd)
{
	struct given *known = remote->given, *given;
	struct stat file;

	if (fd < HELPER_FIRST_FD || fstat(fd, &file))
		return api_fail(EBADF, "descriptor %d is a standard one, or is not open", fd);
	if (remote->setup.sealed)
		return api_fail(EPERM, "%s is sealed; give it descriptors before that",
				remote->lib->name);
	if (remote_has_failed(remote, true))
		return api_fail(ECANCELED, GUEST_REFUSAL);
	while (known && known->fd != fd)
		known = known->next;
	given = known ?: malloc(sizeof(*given));
	if (!given || pass_on(remote, fd, known)) {
		free(known ? NULL : given);
		return api_fail(EMFILE, "%s cannot take descriptor %d; try another number",
				remote->lib->name, fd);
	}
	*given = (struct given){ known ? known->next : remote->given, fd, mark(fd), file.st_dev,
				 file.st_ino };
	if (!known)
		remote->given = given;
	return 0;
}

void fds_close(struct remote *remote, int fd)
{
	int error = errno;

	for (struct given **link = &remote->given, *given; (given = *link);) {
		if (fd != ALL_FDS && fd != given->fd) {
			link = &given->next;
			continue;
		}
		*link = given->next;
		if (is_still_given(given))
			close(given->fd);
		free(given);
	}
	errno = error;
}

int fds_pass_on(struct remote *remote)
{
	int error = 0;

	for (const struct given *each = remote->given; each && !error; each = each->next)
		error = is_still_given(each) ? pass_on(remote, each->fd, false) : 0;
	return error;
}
