/* Files in memory that nobody can shorten, so that no access to a mapping of one faults. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sandbox/remote.h"

#define NAME "jenny-library"

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static int give_up(int fd, int error)
{
	close(fd);
	return error;
}

/* Past the limit, the kernel would send the host a signal. */
int file_grow(int fd, size_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || size > limit.rlim_cur)
		return -EFBIG;
	return ftruncate(fd, (off_t)size) ? -errno : 0;
}

int file_create(size_t size)
{
	int fd = lib_keep_fd(memfd_create(NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING)), error;

	if (fd < 0)
		return fd;
	error = fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) ? -errno : file_grow(fd, size);
	return error ? give_up(fd, error) : fd;
}

int file_with_bytes(const void *bytes, size_t size)
{
	int fd = file_create(size);

	return fd < 0 || write(fd, bytes, size) == (long)size ? fd : give_up(fd, -ENOMEM);
}

/* Holes stay holes. A running library can make more of them meanwhile, and harms only itself. */
int file_copy(int from, size_t size)
{
	int to = file_create(size);

	for (off_t at = 0; to >= 0 && (at = lseek(from, at, SEEK_DATA)) >= 0;) {
		off_t end = lseek(from, at, SEEK_HOLE), out = at;

		if (end < 0)
			return give_up(to, -errno);
		while (at < end)
			if (TEMP_FAILURE_RETRY(copy_file_range(from, &at, to, &out, end - at, 0)) <=
			    0)
				return give_up(to, -ENOMEM);
	}
	return to < 0 || errno == ENXIO ? to : give_up(to, -errno);
}
