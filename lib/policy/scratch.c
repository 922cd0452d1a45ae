#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/jail.h"

#define PARENT_MAX 64 /* leaves room in a socket's address */
#define DEPTH_MAX 16

static void make(struct spec *spec, struct scratch *scratch)
{
	const char *parent = getenv("TMPDIR");
	char real[PATH_MAX];

	if (!parent || !realpath(parent, real) || strlen(real) > PARENT_MAX)
		parent = realpath("/tmp", real);
	snprintf(scratch->path, sizeof(scratch->path), "%.*s/jenny-XXXXXX", PARENT_MAX,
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
