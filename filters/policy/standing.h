/*
 * Remembers what a policy says of a few directories, so that a path in one costs its last part
 * only. That follows from names alone and says nothing of any file, so it cannot go out of date.
 */
#ifndef JENNY_STANDING_H
#define JENNY_STANDING_H

#include "filters/policy/place.h"

struct standing;

/* A directory as a call names it. */
struct spelling {
	const char *base; /* the host path that @way counts from; empty if @way is absolute */
	const char *way;
	u16 base_length, way_length;
	bool from_cwd;
};

/* The record for @spelling under a query of one jail, until standing_put(). NULL if it is in use.
 */
struct standing *standing_get(const struct query *query, const struct spelling *spelling);
void standing_put(struct standing *standing);

bool standing_is_known(const struct standing *standing);

/* The directory is place->shown. Some cannot be remembered, and stay unknown. */
void standing_learn(struct standing *standing, const struct query *query, struct place *place);

/* As place_judge() for @name in a known directory. False if that takes the whole path. */
bool standing_judge(const struct standing *standing, const struct query *query, const char *name,
		    size_t length, struct place *place);

#endif
