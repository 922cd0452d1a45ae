/* Files, the default jail and localstorage. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/jail.h"
#include "policy/settings.h"
#include "policy/text.h"

#define STORAGE_FORMAT "jenny localstorage 1\n"

static _Noreturn void fail_on(struct spec *spec, const char *what, const char *path, int error)
{
	spec->error_number = error;
	spec_fail(spec, "cannot %s %.*s: %s", what, 2 * SHOWN, path, strerror(error));
}

static const char *read_file(struct spec *spec, const char *path, size_t *size)
{
	struct stat file;
	size_t room = SPEC_BYTES_MAX + 1;
	long got = 1;
	char *text;
	int fd;

	if (stat(path, &file))
		fail_on(spec, "read", path, errno);
	if (S_ISREG(file.st_mode)) {
		room = min(room, (size_t)file.st_size + 1);
		/* Or one run could write the policy of the next. */
		spec_add_path(spec, GRANT_PROTECT, path)->optional = true;
	}
	text = spec_alloc(spec, room);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		fail_on(spec, "read", path, errno);
	for (*size = 0; got > 0 && *size < room; *size += max(got, 0L))
		got = TEMP_FAILURE_RETRY(read(fd, text + *size, room - *size));
	got = got < 0 ? -errno : got;
	close(fd);
	if (got < 0)
		fail_on(spec, "read", path, (int)-got);
	if (*size == room && room <= SPEC_BYTES_MAX)
		spec_fail(spec, "%.*s grew while it was read; try again", SHOWN, path);
	return text;
}

void jail_begin(struct spec *spec)
{
	char directory[PATH_MAX];

	if (getcwd(directory, sizeof(directory)))
		spec->directory = spec_copy(spec, directory, strlen(directory));
	spec->home = getenv("HOME");
	spec->read_file = read_file;
}

static struct spec_path *add_private(struct spec *spec, const char *path, const char *shown_at)
{
	struct spec_path *rule = spec_add_path(spec, GRANT_PRIVATE, path);

	rule->shown_at = shown_at;
	rule->built_in = true;
	return rule;
}

static void add_temporary(struct spec *spec, struct scratch *scratch, const char *name,
			  const char *shown_at)
{
	const char *path = scratch_name(spec, scratch, name);

	if (mkdir(path, 0700) || chmod(path, 01777))
		fail_on(spec, "make", path, errno);
	add_private(spec, path, shown_at);
}

static void add_terminal(struct spec *spec, int fd)
{
	char path[PATH_MAX];

	if (!ttyname_r(fd, path, sizeof(path)))
		spec_add_path(spec, GRANT_DEVICE, spec_copy(spec, path, strlen(path)))->optional =
			true;
}

/* A shell knows the working directory by the links that led to it. */
static void add_ways(struct spec *spec)
{
	const char *known = getenv("PWD");
	char real[PATH_MAX];

	spec_add_path(spec, GRANT_WAY, spec->directory)->optional = true;
	if (known && *known == '/' && strcmp(known, spec->directory) != 0 &&
	    realpath(known, real) && !strcmp(real, spec->directory))
		spec_add_path(spec, GRANT_WAY, spec_copy(spec, known, strlen(known)))->optional =
			true;
}

void jail_add_defaults(struct spec *spec, struct scratch *scratch)
{
	spec->place = (struct place){ 0 };
	if (spec->any_path)
		return;
	if (spec->directory && !spec->own_root)
		add_ways(spec);
	if (spec->bare)
		return;
	preset_apply(spec, "system");
	/* libc looks there for a cache of names. Under localstorage, /var is the program's own. */
	if (!spec->own_root) {
		struct spec_path *link = spec_add_path(spec, GRANT_WAY, "/var/run");

		link->optional = link->built_in = true;
	}
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		add_terminal(spec, fd);
	add_temporary(spec, scratch, "tmp", "/tmp");
	add_temporary(spec, scratch, "var", "/var/tmp");
	add_temporary(spec, scratch, "shm", "/dev/shm");
}

static void check_format(struct spec *spec, const char *directory)
{
	const char *path = spec_print(spec, "%s/format", directory);
	int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	char found[sizeof(STORAGE_FORMAT) + 1] = "";
	long size = fd < 0 ? -1 : read(fd, found, sizeof(found) - 1);
	int error;

	if (!size)
		size = write(fd, strcpy(found, STORAGE_FORMAT), strlen(STORAGE_FORMAT));
	error = errno;
	close(fd);
	if (size < 0)
		fail_on(spec, "use", path, error);
	if (strcmp(found, STORAGE_FORMAT) != 0)
		spec_fail(
			spec,
			"%.*s is of a format that this release does not know; use a newer Jenny, or another directory",
			SHOWN, directory);
}

void jail_add_storage(struct spec *spec, struct occasion *occasion, struct scratch *scratch,
		      const char *directory)
{
	struct stat file;

	spec->place = (struct place){ 0 };
	directory =
		directory ? spec_absolute(spec, directory) : scratch_name(spec, scratch, "storage");
	if ((mkdir(directory, 0700) && errno != EEXIST) || stat(directory, &file))
		fail_on(spec, "make", directory, errno);
	if (!S_ISDIR(file.st_mode) || file.st_uid != geteuid() ||
	    (file.st_mode & (S_IWGRP | S_IWOTH)))
		spec_fail(
			spec,
			"%.*s is not a directory that you alone can write; use chmod 700, or a new path",
			SHOWN, directory);
	check_format(spec, directory);
	add_private(spec, directory, "/");
	spec->own_root = true;
	occasion->flags |= POLICY_PER_DOMAIN;
}

void jail_add_own_storage(struct spec *spec, const char *directory, bool read_only)
{
	struct stat file;

	directory = spec_absolute(spec, directory);
	if (stat(directory, &file))
		fail_on(spec, "use", directory, errno);
	if (!S_ISDIR(file.st_mode))
		fail_on(spec, "use", directory, ENOTDIR);
	add_private(spec, directory, "/")->grant = read_only ? GRANT_READ : GRANT_PRIVATE;
	spec->own_root = true;
}
