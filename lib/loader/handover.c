#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "loader/handover.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define SEALS (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL)

struct stub_headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[IMAGE_SEGMENTS];
};

long handover_create(void)
{
	return sys(memfd_create, STUB_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_EXEC);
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

long handover_write(int fd, const Elf64_Ehdr *image, struct handover *handover, const void *policy,
		    const u8 *kept)
{
	struct stub_headers headers = *(const struct stub_headers *)image;
	const Elf64_Phdr *rodata = &headers.segments[IMAGE_RODATA], *bss = rodata + 1;
	size_t image_size = rodata->p_offset + rodata->p_filesz;
	size_t size = sizeof(*handover) + handover->policy_size + handover->kept_size;
	const struct iovec parts[] = {
		{ &headers, sizeof(headers) },
		{ (char *)image + sizeof(headers), image_size - sizeof(headers) },
		{ handover, sizeof(*handover) },
		{ (void *)policy, handover->policy_size },
		{ (void *)kept, handover->kept_size },
	};
	struct stat file;
	long error = sys(fstat, fd, &file);

	if (error)
		return error;
	handover->device = file.st_dev;
	handover->inode = file.st_ino;
	headers.file.e_shoff = headers.file.e_shnum = headers.file.e_shstrndx = 0;
	headers.segments[IMAGE_HANDOVER] = (Elf64_Phdr){
		.p_type = PT_LOAD,
		.p_flags = PF_R,
		.p_offset = image_size,
		.p_vaddr = bss->p_vaddr + bss->p_memsz,
		.p_filesz = size,
		.p_memsz = size,
		.p_align = PAGE_SIZE,
	};
	error = write_sealed(fd, parts, ARRAY_SIZE(parts));
	if (!error && handover->interpreter >= 0)
		error = sys(fcntl, handover->interpreter, F_SETFD, 0);
	return error ?: sys(fcntl, handover->program, F_SETFD, 0);
}
