/*
 * From a caller's path to a file. Rights go by the plain path, and the kernel is then sent down
 * that very path with RESOLVE_NO_SYMLINKS. So whatever it reaches is what was judged, and a link
 * that appears in between only makes it fail with ELOOP.
 *
 * The first try takes the path to hold no link. After ELOOP the second looks at each part until it
 * has found one, and the others look at all.
 */
#ifndef JENNY_WALK_H
#define JENNY_WALK_H

#include <linux/openat2.h>

#include "filters/policy/place.h"

struct walk {
	/* From walk_init(), and the user's to change before walk_run(). */
	const struct query *query;
	int directory; /* the caller's */
	const char *path; /* NULL for @directory itself */
	bool follow; /* a link in the last part */
	bool is_entry; /* the call is about the name: it makes, removes or renames it */
	u64 resolve; /* as for openat2() */
	const char *judged; /* if not NULL, the path must lead there */

	/* What the path has led to. */
	struct place place;
	int at; /* the kernel reaches it by @rest from this local descriptor */
	const char *rest;
	int object; /* or it is this local descriptor's file; else -1 */
	bool wants_directory;
	u8 dots; /* 1 or 2 if the last part is "." or ".." */

	/* Private to walk.c. */
	bool careful, is_thorough, has_base;
	int base, terminal, links;
	size_t length, floor, known, base_length;
	char base_host[PATH_MAX];
};

void walk_init(struct walk *walk, const struct query *query, int directory, const char *path);

/* Resolves @count walks and calls @act, again if links were in the way. Returns its result. */
long walk_run(struct walk *walks, int count, long (*act)(struct walk *walks, void *data),
	      void *data);

/* For @act, which returns any error of these. */

/* Checks and reports. With @creates the call would make a file that is missing. */
long walk_require(struct walk *walk, u8 rights, bool creates);

/* A held O_PATH descriptor of the file. */
long walk_open(struct walk *walk);

/*
 * A held descriptor of the file's directory. @name, of NAME_MAX + 2 bytes, gets the last part,
 * which the kernel must not follow.
 */
long walk_open_parent(struct walk *walk, char *name);

/* Keeps @directory from being changed for the caller any longer. @at and @rest become useless. */
void walk_let_go(struct walk *walk);

/* The text of the link, with a NUL, as the caller should see it. Returns its length. */
long walk_read_link(struct walk *walk, int fd, char *text);

/* A held, sealed memory file. */
long text_open(const char *text);

#endif
