/* What config_policy holds: tagged parts, one after the other. Hosted code builds them too. */
#ifndef JENNY_PARTS_H
#define JENNY_PARTS_H

#include "monitor/config.h"

enum part_tag {
	PART_POLICY = 1, /* a struct policy; each further one lies inside those before it */
	PART_PLUGIN,
};

struct part {
	u32 tag;
	u32 flags; /* the monitor's own; zero at first */
	u64 size;
	char data[];
};

static inline size_t part_room(size_t size)
{
	return round_up(sizeof(struct part) + size, sizeof(struct part));
}

/* Writes a part into part_room(@size) zeroed bytes. */
static inline struct part *part_put(void *room, u32 tag, const void *data, size_t size)
{
	struct part *part = room;

	*part = (struct part){ .tag = tag, .size = size };
	memcpy(part->data, data, size);
	return part;
}

#define for_each_part(part, list)                                                                  \
	for (const struct part *part = (list).data;                                                \
	     (size_t)((const char *)(part) - (const char *)(list).data) < (list).size;             \
	     (part) = (const void *)((const char *)(part) + part_room((part)->size)))

#endif
