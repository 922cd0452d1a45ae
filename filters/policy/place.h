/* What all the jails of a query say of a path or a descriptor. */
#ifndef JENNY_PLACE_H
#define JENNY_PLACE_H

#include <linux/limits.h>

#include "filters/policy/match.h"

/* Room for /proc/thread-self/fd/N. */
#define LOCAL_PATH_SIZE 40

struct place {
	u8 rights; /* what the caller may do */
	u8 granted; /* the same, but for jails that learn */
	bool if_public; /* some jail has RIGHT_IF_PUBLIC, and place_check_public() is yet to come */
	u8 denied; /* as in struct match */
	struct mapping mapping;
	char shown[PATH_MAX];
	char host[PATH_MAX];
};

/* Fills in the rest from place->shown. Returns 0 or an errno. */
long place_judge(const struct query *query, struct place *place);

/* The same for the file behind local descriptor @fd, with what that is open for. */
long place_judge_descriptor(const struct query *query, struct place *place, int fd);

/*
 * Takes the right to read away if it rests on privileges alone. Local @fd is the file, or -1.
 * If the file is missing, place->if_public stays set.
 */
void place_check_public(const struct query *query, struct place *place, int fd);

/* Tells each jail that wants to know. @flags and the result are those of a report. */
long place_report(const struct query *query, const struct place *place, u8 rights, u8 flags);

/* Whether a directory can move between the two, and no rule starts or stops to apply in it. */
bool place_alike(const struct query *query, const struct place *a, const struct place *b);

/* Turns a host path into a shown one. False if the caller has no name for it. */
bool place_show(const struct query *query, char *path);

/* The host path of local @fd or AT_FDCWD, or text such as pipe:[7]. Returns its length. */
long local_name(int fd, char *name);

/* A path that leads to local @fd. Returns its length. */
size_t local_path(char path[LOCAL_PATH_SIZE], int fd);

static inline char *path_copy(char *to, const char *from)
{
	return memcpy(to, from, strlen(from) + 1);
}

#endif
