/*
 * The stub is all that the kernel ever executes: the monitor's image in a sealed file. The next
 * descriptor holds a hand-over that says what to load. This uses nothing of the monitor but
 * lib/base; the command links it too.
 */
#ifndef JENNY_HANDOVER_H
#define JENNY_HANDOVER_H

#include <elf.h>
#include <linux/limits.h>

#include "code/known.h"
#include "monitor/config.h"

#define STUB_NAME "jenny"
#define HANDOVER_PATH_MAX (PATH_MAX + sizeof("/dev/fd/2147483647/"))

/* In the order of monitor.lds. */
enum image_segment {
	IMAGE_HEADER,
	IMAGE_TEXT,
	IMAGE_RODATA,
	IMAGE_BSS,
};

/* The stub maps it at image_end. */
struct handover {
	struct config config;
	/* If not empty, no monitor ran before: the stub checks the host and surveys the process. */
	char mechanism[32];
	u64 mask, ignored, held; /* signals as the domain sees them, reserved ones too */
	u64 file_limit_slack;
	struct file_identity stub;
	struct known_code known;
	int program, interpreter; /* descriptors; the second may be -1 */
	size_t policy_size;
	size_t kept_size; /* if not zero, a bitmap follows the policy: no other descriptor stays */
	char path[HANDOVER_PATH_MAX];
	char policy[] __attribute__((aligned(16)));
};

/* The two files of an exec. Other threads may reach both until they are sealed. */
struct stub_files {
	long stub, handover; /* descriptors, or negative errnos */
	long (*hold)(long fd); /* pins a descriptor that has just been made */
	void (*release)(int fd);
};

/* A new, empty file for the functions below. Returns its descriptor or a negative errno. */
long handover_create(void);

/*
 * Gives @files, whose stub is held, a hand-over file at the next number. It may move the stub.
 * Look into either only afterwards.
 */
long handover_pair(struct stub_files *files);

/*
 * Fills and seals @fd, which must be pinned. Returns 0 only if the file holds just what was
 * meant, whoever else could reach it.
 */
long handover_write_bytes(int fd, const void *bytes, size_t size);

/* The same for the stub. */
long handover_write_stub(int fd, const Elf64_Ehdr *image);

/* The same for the hand-over, which then crosses the exec with the descriptors that it names. */
long handover_write(const struct stub_files *files, struct handover *handover, const void *policy,
		    const u8 *kept);

/* In the stub, which was executed by @name: maps the hand-over at @address, and closes it. */
long handover_map(const char *name, const void *address);

/* Seals @fd while it is empty. Executing it tries the arguments, and then gives ENOEXEC. */
long handover_write_nothing(int fd);

#endif
