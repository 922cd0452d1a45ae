/* Splits a file into sections and entries. */
#ifndef JENNY_POLICY_ENTRIES_H
#define JENNY_POLICY_ENTRIES_H

#include "policy/spec.h"

/* Names arrive folded, and @spec->place is their line. A value keeps its line breaks. */
struct entry_handler {
	void (*section)(struct spec *spec, const char *name, void *data);
	void (*entry)(struct spec *spec, const char *key, const char *value, void *data);

	/* Whether a key may end with this word. Such a line never continues the one before. */
	bool (*ends_key)(const char *word, void *data);
	void *data;
};

void entries_read(struct spec *spec, const char *text, size_t size,
		  const struct entry_handler *handler);

#endif
