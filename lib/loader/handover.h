/*
 * The stub is all that the kernel ever executes: the monitor's image, with a hand-over that
 * says what to load. This uses nothing of the monitor but lib/base; the command links it too.
 */
#ifndef JENNY_HANDOVER_H
#define JENNY_HANDOVER_H

#include <elf.h>
#include <linux/limits.h>

#include "monitor/config.h"

#define STUB_NAME "jenny"
#define HANDOVER_PATH_MAX (PATH_MAX + sizeof("/dev/fd/2147483647/"))

/* In the order of monitor.lds. */
enum image_segment {
	IMAGE_HEADER,
	IMAGE_TEXT,
	IMAGE_RODATA,
	IMAGE_BSS,
	IMAGE_STACK,
	IMAGE_HANDOVER,
	IMAGE_SEGMENTS
};

/* The kernel maps it at image_end. */
struct handover {
	struct config config;
	/* If not empty, no monitor ran before: the stub checks the host and surveys the process. */
	char mechanism[32];
	u64 mask, ignored, held; /* signals as the domain sees them, reserved ones too */
	u64 file_limit_slack;
	u64 device, inode; /* of the stub */
	int program, interpreter; /* descriptors; the second may be -1 */
	size_t policy_size;
	size_t kept_size; /* if not zero, a bitmap follows the policy: no other descriptor stays */
	char path[HANDOVER_PATH_MAX];
	char policy[] __attribute__((aligned(16)));
};

/* A new, empty file for the functions below. Returns its descriptor or a negative errno. */
long handover_create(void);

/*
 * Fills and seals @fd, which must be pinned, and lets the two descriptors cross the exec.
 * Returns 0 only if the file holds just what was meant, whoever else could reach it.
 */
long handover_write(int fd, const Elf64_Ehdr *image, struct handover *handover, const void *policy,
		    const u8 *kept);

/* The same for any bytes. */
long handover_write_bytes(int fd, const void *bytes, size_t size);

/* Seals @fd while it is empty. Executing it tries the arguments, and then gives ENOEXEC. */
long handover_write_nothing(int fd);

#endif
