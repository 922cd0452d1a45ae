/*
 * Finds out what an exec would run, and fails where the kernel would. It uses nothing of the
 * monitor but lib/base, so the jenny command links it too.
 */
#ifndef JENNY_TARGET_H
#define JENNY_TARGET_H

#include <fcntl.h>
#include <linux/limits.h>

#include "loader/headers.h"

#define SCRIPTS_MAX 5
#define TARGET_WORDS_MAX (2 * SCRIPTS_MAX + 1)

/* Opening a pipe or a terminal by mistake neither blocks nor takes control of it. */
#define TARGET_OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

struct target {
	/* From the caller. */
	long (*open)(const struct target *target, const char *path);
	void (*close)(int fd);
	const void *context;
	const char *path; /* as a script's interpreter gets it */
	bool path_is_lost; /* it goes through a descriptor that exec closes */

	int program, interpreter; /* ELF files; -1 if there is none */
	/* For a script: what replaces the first argument. */
	const char *words[TARGET_WORDS_MAX];
	int word_count;

	/* After a failure: the file at fault, and maybe more than the errno says. */
	const char *file, *why;

	char heads[SCRIPTS_MAX + 1][HEAD_SIZE];
	char interpreter_path[PATH_MAX];
};

/* 0 if the kernel would let the file be executed, whatever it holds. */
long target_check(int fd);

/* Takes over @fd, the result of opening target->path. Leaves nothing open if it fails. */
long target_open(struct target *target, long fd);
void target_close(struct target *target);

/* Reads and checks a file's ELF headers. NULL, or why it cannot be loaded. */
const char *elf_read(int fd, struct elf *elf);

#endif
