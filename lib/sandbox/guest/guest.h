/* The program that a guest runs: main.c, with library.c or plugin.c. */
#ifndef JENNY_GUEST_PROGRAM_H
#define JENNY_GUEST_PROGRAM_H

/* What a library's guest tells its host. The host trusts none of it. */
struct guest_report {
	void *(*lookup)(const char *name);
	const struct link_map *objects;
	const char *error; /* NULL if the library is loaded */
};

/* @name is followed by more strings, and then by an empty one. */
const struct guest_report *guest_load(char *name);

#endif
