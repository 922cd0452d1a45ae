#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "loader/handover.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define STUB_PATH "/dev/fd/"
#define SEALS (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL)

long handover_create(void)
{
	return sys(memfd_create, STUB_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_EXEC);
}

static long move_past(const struct stub_files *files, long fd, long other)
{
	long moved = files->hold(sys(fcntl, fd, F_DUPFD_CLOEXEC, other + 1));

	files->release((int)fd);
	return moved == -EINVAL ? -EMFILE : moved;
}

/* The number is all that the kernel tells the stub, and no domain can have a say in that. */
long handover_pair(struct stub_files *files)
{
	files->handover = files->stub < 0 ? files->stub : files->hold(handover_create());
	while (files->stub >= 0 && files->handover >= 0 && files->handover != files->stub + 1) {
		if (files->stub < files->handover)
			files->stub = move_past(files, files->stub, files->handover);
		else
			files->handover = move_past(files, files->handover, files->stub);
	}
	return min(min(files->stub, files->handover), 0);
}

static long seal(int fd, size_t size)
{
	struct stat file;
	long error = sys(fcntl, fd, F_ADD_SEALS, SEALS) ?: sys(fstat, fd, &file);

	return error ?: (size_t)file.st_size == size ? 0 : -EAGAIN;
}

long handover_write_nothing(int fd)
{
	return seal(fd, 0);
}

static bool holds(int fd, size_t offset, const char *expected, size_t size)
{
	char found[4 * PAGE_SIZE];

	for (size_t done = 0; done < size; done += sizeof(found)) {
		long part = (long)min(size - done, sizeof(found));

		if (sys(pread64, fd, found, part, offset + done) != part ||
		    memcmp(found, expected + done, part) != 0)
			return false;
	}
	return true;
}

/* The limit on file sizes binds a file in memory too, and going past it raises a signal. */
static long write_past_limit(int fd, const struct iovec *parts, int count, size_t size)
{
	struct rlimit limit;
	long result = sys(getrlimit, RLIMIT_FSIZE, &limit);

	if (result || limit.rlim_cur >= size)
		return result ?: sys(pwritev, fd, parts, count, 0);
	if (sys(setrlimit, RLIMIT_FSIZE, &((struct rlimit){ size, limit.rlim_max })))
		return -EFBIG;
	result = sys(pwritev, fd, parts, count, 0);
	sys(setrlimit, RLIMIT_FSIZE, &limit);
	return result;
}

static long write_sealed(int fd, const struct iovec *parts, int count)
{
	size_t size = 0, offset = 0;
	long result;

	for (int i = 0; i < count; i++)
		size += parts[i].iov_len;
	result = write_past_limit(fd, parts, count, size);
	if (result != (long)size)
		return result < 0 ? result : -ENOMEM;
	result = seal(fd, size);
	for (int i = 0; i < count && !result; offset += parts[i++].iov_len)
		result = holds(fd, offset, parts[i].iov_base, parts[i].iov_len) ? 0 : -EAGAIN;
	return result;
}

long handover_write_bytes(int fd, const void *bytes, size_t size)
{
	return write_sealed(fd, &(struct iovec){ (void *)bytes, size }, 1);
}

long handover_write_stub(int fd, const Elf64_Ehdr *image)
{
	const Elf64_Phdr *rodata = (const Elf64_Phdr *)(image + 1) + IMAGE_RODATA;

	return handover_write_bytes(fd, image, rodata->p_offset + rodata->p_filesz);
}

long handover_write(const struct stub_files *files, struct handover *handover, const void *policy,
		    const u8 *kept)
{
	const struct iovec parts[] = {
		{ handover, sizeof(*handover) },
		{ (void *)policy, handover->policy_size },
		{ (void *)kept, handover->kept_size },
	};
	const long crossing[] = { files->handover, handover->program, handover->interpreter };
	struct stat stub;
	long error = sys(fstat, files->stub, &stub);

	if (error)
		return error;
	handover->stub = file_identity(&stub);
	error = write_sealed((int)files->handover, parts, ARRAY_SIZE(parts));
	for (size_t i = 0; i < ARRAY_SIZE(crossing) && !error; i++)
		error = crossing[i] < 0 ? 0 : sys(fcntl, crossing[i], F_SETFD, 0);
	return error;
}

long handover_map(const char *name, const void *address)
{
	struct stat file;
	long fd, result;

	if (!starts_with(name, STUB_PATH))
		return -ENOENT;
	name += strlen(STUB_PATH);
	fd = (long)parse_number(&name, 10) + 1;
	result = sys(fstat, fd, &file) ?:
					 sys(mmap, address, file.st_size, PROT_READ,
					     MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_POPULATE, fd);
	sys(close, fd);
	return is_error(result) ? result : 0;
}
