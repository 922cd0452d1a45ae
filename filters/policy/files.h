/* What the parts of the filter that run calls on files share. */
#ifndef JENNY_POLICY_FILES_H
#define JENNY_POLICY_FILES_H

#include <fcntl.h>

#include "filters/policy/walk.h"
#include "monitor/fd.h"

#define TMPFILE_FLAG (O_TMPFILE & ~O_DIRECTORY)

enum action {
	NOT_WATCHED,
	OPEN,
	STAT,
	ACCESS,
	READ_LINK,
	ENTER,
	ON_FILE,
	ON_DESCRIPTOR,
	EXECUTE,
	LINK,
	MAKE,
	REMOVE,
	RENAME,
	NAME_DIRECTORY,
	REFUSED,
};

struct file_call {
	u8 action;
	u8 rights;
	u8 flags_arg; /* which argument has AT_* flags, if not 0 */
	u16 following; /* for a call that never follows a link: the one that does */
};

/* A captured call, taken apart. */
struct job {
	const struct call *call;
	const struct file_call *row;
	int count, path_arg[2];
	u32 flags;
	u8 rights;
	struct open_how how;
	struct walk walks[2];
};

/* For walk_run(), with a job as the data. These use a file, and are in use.c. */
long act_open(struct walk *walk, void *data);
long act_stat(struct walk *walk, void *data);
long act_access(struct walk *walk, void *data);
long act_read_link(struct walk *walk, void *data);
long act_enter(struct walk *walk, void *data);
long act_on_file(struct walk *walk, void *data);
long act_on_descriptor(struct walk *walk, void *data);
long act_name_directory(struct walk *walk, void *data);

/* These change a directory, and are in entries.c. */
long act_on_entry(struct walk *walk, void *data);
long act_link(struct walk *walks, void *data);
long act_rename(struct walk *walks, void *data);

/* Points path argument @i at local @fd, or at @name in that directory. Passes an errno on. */
long point_at(struct call *call, int i, long fd, const char *name);

/* Checks @rights, and returns a held O_PATH descriptor. */
long open_visible(struct walk *walk, u8 rights);

static inline void let_go(long fd)
{
	if (fd >= 0)
		fd_release((int)fd);
}

#endif
