#include <sys/stat.h>
#include <unistd.h>

#include "loader/target.h"

/* No process can have an array there. */
#define BAD_ADDRESS (-PAGE_SIZE)

const char *elf_read(int fd, struct elf *elf)
{
	static const char unreadable[] = "it cannot be read";
	struct stat file;
	const char *why;
	long size;

	elf->header = (Elf64_Ehdr){ 0 };
	if (sys(fstat, fd, &file) || sys(pread64, fd, &elf->header, sizeof(elf->header), 0) < 0)
		return unreadable;
	why = elf_check_header(&elf->header, file.st_size);
	if (why)
		return why;
	size = elf->header.e_phnum * (long)sizeof(Elf64_Phdr);
	if (sys(pread64, fd, elf->segments, size, elf->header.e_phoff) != size)
		return unreadable;
	return elf_check_segments(elf, file.st_size);
}

/*
 * Has the kernel judge the file's type, mode, mount and writers. It does so before it reads
 * the arguments, and with these it can get no further. Before Linux 6.8 it reads them first.
 */
long target_check(int fd)
{
	long error = sys(execveat, fd, "", BAD_ADDRESS, BAD_ADDRESS, AT_EMPTY_PATH);
	struct stat file;

	if (error != -EFAULT)
		return error;
	if (sys(fstat, fd, &file) || !S_ISREG(file.st_mode) ||
	    sys(faccessat2, fd, "", X_OK, AT_EMPTY_PATH | AT_EACCESS) == -EACCES)
		return -EACCES;
	return 0;
}

static long take_file(int *slot, long fd)
{
	if (fd < 0)
		return fd == -ENXIO ? -EACCES : fd;
	*slot = (int)fd;
	return target_check(*slot);
}

static long open_interpreter(struct target *target, const Elf64_Phdr *name)
{
	char *path = target->interpreter_path;
	long size = (long)name->p_filesz, error;
	struct elf elf;

	if (sys(pread64, target->program, path, size, name->p_offset) != size || path[size - 1]) {
		target->why = "the name of its interpreter is damaged; copy or build it again";
		return -ENOEXEC;
	}
	target->file = path;
	error = take_file(&target->interpreter, target->open(target, path));
	if (error)
		return error;
	target->why = elf_read(target->interpreter, &elf);
	return target->why ? -ELIBBAD : 0;
}

static long open_elf(struct target *target)
{
	const Elf64_Phdr *name;
	struct elf elf;

	target->why = elf_read(target->program, &elf);
	if (target->why)
		return -ENOEXEC;
	name = elf_find(&elf, PT_INTERP);
	return name ? open_interpreter(target, name) : 0;
}

static void prepend(struct target *target, const char *word)
{
	memmove(target->words + 1, target->words, target->word_count++ * sizeof(word));
	target->words[0] = word;
}

/* Replaces the script in target->program with its interpreter. */
static long follow_script(struct target *target, char *head, bool too_deep)
{
	const char *interpreter, *argument;
	long error;

	target->why = script_split(head, &interpreter, &argument);
	if (target->why)
		return -ENOEXEC;
	if (target->path_is_lost)
		return -ENOENT;
	target_close(target);
	target->file = interpreter;
	error = take_file(&target->program, target->open(target, interpreter));
	if (error || too_deep)
		return error ?: -ELOOP;
	if (!target->word_count)
		prepend(target, target->path);
	if (argument)
		prepend(target, argument);
	prepend(target, interpreter);
	return 0;
}

static long follow(struct target *target)
{
	long error = 0;

	for (int depth = 0; !error; depth++) {
		char *head = memset(target->heads[depth], 0, HEAD_SIZE);

		error = sys(pread64, target->program, head, HEAD_SIZE, 0);
		if (error < 0)
			break;
		if (!is_script(head))
			return open_elf(target);
		error = follow_script(target, head, depth == SCRIPTS_MAX);
	}
	return error;
}

long target_open(struct target *target, long fd)
{
	long error;

	target->program = target->interpreter = -1;
	target->word_count = 0;
	target->file = target->path;
	target->why = NULL;
	error = take_file(&target->program, fd) ?: follow(target);
	if (error)
		target_close(target);
	return error;
}

void target_close(struct target *target)
{
	if (target->program >= 0)
		target->close(target->program);
	if (target->interpreter >= 0)
		target->close(target->interpreter);
	target->program = target->interpreter = -1;
}
