#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/jail.h"

#define PARENT_MAX 64 /* leaves room in a socket's address */
#define DEPTH_MAX 16
#define PREFIX "jenny-"
#define MARK "held-by-jenny"

static void make(struct spec *spec, struct scratch *scratch)
{
	const char *parent = getenv("TMPDIR");
	char real[PATH_MAX];

	if (!parent || !realpath(parent, real) || strlen(real) > PARENT_MAX)
		parent = realpath("/tmp", real);
	snprintf(scratch->path, sizeof(scratch->path), "%.*s/" PREFIX "XXXXXX", PARENT_MAX,
		 parent ? real : "/tmp");
	if (getrandom(&scratch->secret, sizeof(scratch->secret), 0) < 0 ||
	    !mkdtemp(scratch->path)) {
		spec->error_number = errno;
		spec->place = (struct place){ 0 };
		*scratch->path = '\0';
		spec_fail(
			spec,
			"no private directory can be made in %s (%s); set TMPDIR to a short, writable path",
			parent ? real : "/tmp", strerror(spec->error_number));
	}
	/* Root's programs may become other users, whom the umask must not shut out. */
	chmod(scratch->path, geteuid() ? 0700 : 0711);
	spec_add_path(spec, GRANT_CLOSED, scratch->path);
}

const char *scratch_name(struct spec *spec, struct scratch *scratch, const char *name)
{
	if (!*scratch->path)
		make(spec, scratch);
	return spec_print(spec, "%s/%lx-%s", scratch->path, scratch->secret, name);
}

struct removal {
	int top;
	unsigned long changes;
};

static void remove_entry(struct removal *removal, int parent, const char *name, int depth);

static void empty(struct removal *removal, int fd, int depth)
{
	DIR *directory = fdopendir(fd);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_entry(removal, fd, entry->d_name, depth);
	if (directory)
		closedir(directory);
	else
		close(fd);
}

/* Follows no link. What lies too deep moves to the top, for the next round. */
static void remove_entry(struct removal *removal, int parent, const char *name, int depth)
{
	char fresh[32];

	if (!unlinkat(parent, name, AT_REMOVEDIR) ||
	    (errno == ENOTDIR && !unlinkat(parent, name, 0))) {
		removal->changes++;
		return;
	}
	(void)!fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
	if (depth == DEPTH_MAX) {
		snprintf(fresh, sizeof(fresh), "%lu", removal->changes);
		removal->changes += !renameat(parent, name, removal->top, fresh);
		return;
	}
	empty(removal, openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), depth + 1);
	removal->changes += !unlinkat(parent, name, AT_REMOVEDIR);
}

void scratch_remove(const struct scratch *scratch)
{
	struct removal removal = {
		open(scratch->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), 0
	};
	unsigned long before;

	if (removal.top < 0)
		return;
	do {
		before = removal.changes;
		empty(&removal, openat(removal.top, ".", O_DIRECTORY | O_CLOEXEC), 0);
	} while (rmdir(scratch->path) && removal.changes > before);
	close(removal.top);
}

/* The mark comes after the lock, so a marked directory that has no lock has lost its run. */
int scratch_hold(const struct scratch *scratch)
{
	int fd = open(scratch->path, O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && !flock(fd, LOCK_EX))
		mknodat(fd, MARK, S_IFREG | 0600, 0);
	return fd;
}

static void remove_if_left(const struct scratch *other)
{
	int fd = open(other->path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat file;

	if (fd < 0)
		return;
	if (!fstat(fd, &file) && file.st_uid == geteuid() &&
	    !(file.st_mode & (S_IWGRP | S_IWOTH)) && !faccessat(fd, MARK, F_OK, 0) &&
	    !flock(fd, LOCK_EX | LOCK_NB))
		scratch_remove(other);
	close(fd);
}

void scratch_sweep(const struct scratch *own)
{
	struct scratch other = *own;
	char *name = strrchr(other.path, '/') + 1;
	size_t length = strlen(name);
	DIR *directory;

	*name = '\0';
	directory = opendir(other.path);
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (!starts_with(entry->d_name, PREFIX) || strlen(entry->d_name) != length)
			continue;
		strcpy(name, entry->d_name);
		remove_if_left(&other);
	}
	closedir(directory);
}
