/* What the monitor was started with. It is fixed before any domain code runs. */
#ifndef JENNY_CONFIG_H
#define JENNY_CONFIG_H

#include <sys/stat.h>

#include "base/base.h"
#include "gate/layout.h"

/* Tells whether a file is still the one that it was. */
struct file_identity {
	u64 device, inode, size, changed_s, changed_ns;
};

static inline struct file_identity file_identity(const struct stat *file)
{
	return (struct file_identity){ file->st_dev, file->st_ino, file->st_size,
				       file->st_ctim.tv_sec, file->st_ctim.tv_nsec };
}

static inline bool file_has_identity(const struct stat *file, const struct file_identity *wanted)
{
	const struct file_identity identity = file_identity(file);

	return !memcmp(&identity, wanted, sizeof(identity));
}

/* Holds no pointers, so that it can cross an exec. */
struct config {
	int mechanism;
	int tracer; /* its id, under seccomp-ptrace */
	bool traced[SYSCALL_COUNT]; /* the calls that seccomp stopped at the last exec */
	bool guard_calls; /* the base rules apply; false only under FILTER=none */
	bool guard_code; /* code is scanned, and never writable and executable at once */
	bool log_denials;
	bool privileged; /* started with a root id or a capability: no file is beyond reach */
	bool had_stranger; /* a relative may still have it, so the root never owns all again */
	struct file_identity decoder;
	bool plugin_has_started; /* in this program or an earlier one */
	u64 plugin_files[64]; /* digests of the identities of what it loaded then */
};

extern struct config config;

/* What plugin_files holds of @file; never zero. */
u64 config_digest(const struct stat *file);

/* Whether the next exec would load @file, as it is now, for the plugin. */
bool config_plugin_links(const struct stat *file);

/* Opaque bytes in the monitor's memory that cross every exec unchanged. */
extern struct config_policy {
	const void *data;
	size_t size;
} config_policy;

#endif
