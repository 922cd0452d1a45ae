/* What one policy says of a path. Paths are plain, as in format.h, in buffers of PATH_MAX. */
#ifndef JENNY_MATCH_H
#define JENNY_MATCH_H

#include "filters/policy/jail.h"

#define GLOBS_AT_ONCE 64

/* Where a path has led in the trees. It settles the rights of all paths below it too. */
struct match {
	u8 rights;
	u8 inherited;
	u8 denied; /* by a glob: 1 for the last part, 2 for an earlier one */
	u8 count;
	u32 node; /* 1 + the index of the node, if that has children */
	u32 globs[GLOBS_AT_ONCE]; /* the nodes whose children may match the next part */
};

/* What a map has made of a path. */
struct mapping {
	const char *text; /* the contents, if there is no host path */
	bool moved;
	bool is_start; /* of a map */
	bool leads_to_map;
	u32 node; /* of the shown path, if it leads to a map */
};

static inline size_t part_length(const char *path)
{
	size_t length = 0;

	while (path[length] && path[length] != '/')
		length++;
	return length;
}

/* What follows @directory in @path: "" or "/...". NULL if @path does not lie there. */
const char *path_beneath(const char *path, const char *directory);

/* The same for the caller's own directories in /proc. */
const char *path_in_own_proc(const struct call *call, const char *path);

void match_path(const struct jail *jail, const struct call *call, const char *host,
		struct match *match);

/* The same for @name in a directory outside /proc. */
void match_entry(const struct jail *jail, const struct match *directory, const char *name,
		 size_t length, struct match *match);

/* Whether all paths below the two have the same rights to contents, names and sockets. */
bool match_alike(const struct match *a, const struct match *b);

/* Whether @path has any right in the tree of @root. */
bool match_set(const struct jail *jail, u32 root, const char *path);

/* Turns a shown path into a host path. Returns 0, -ENOTDIR or -ENAMETOOLONG. */
long map_to_host(const struct jail *jail, const struct call *call, char *path,
		 struct mapping *mapping);

/* Whether a map starts at @name in a directory, or below it. */
bool map_concerns(const struct jail *jail, const struct mapping *directory, const char *name,
		  size_t length);

/* The way back. False, with @path unchanged, if no shown path leads there. */
bool map_to_shown(const struct jail *jail, const struct call *call, char *path);

#endif
