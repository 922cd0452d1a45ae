/*
 * A spec is a policy as it was written, in files or flags. Building one touches nothing outside
 * it, except through @read_file. After a mistake, every function here leaves through spec_try().
 */
#ifndef JENNY_SPEC_H
#define JENNY_SPEC_H

#include <setjmp.h>

#include "base/base.h"

#define SPEC_VERSION 1
#define SPEC_BYTES_MAX (4UL << 20) /* of all files together */
#define SPEC_LINE_MAX 65536
#define SPEC_DEPTH_MAX 8 /* of includes */
#define SPEC_FILES_MAX 256
#define SPEC_MEMORY_MAX (64UL << 20)
#define SPEC_ERROR_SIZE 1024

/* With no line, @file is a flag or a preset. */
struct place {
	const char *file;
	int line;
};

#define LIST(type)                                                                                 \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t count, room;                                                                \
	}

/* Adds a zeroed element, and gives its address, which holds until the next one is added. */
#define list_add(spec, list)                                                                       \
	((list)->at =                                                                              \
		 spec_grow(spec, (list)->at, (list)->count, &(list)->room, sizeof(*(list)->at)),   \
	 &(list)->at[(list)->count++])
#define for_each(item, list)                                                                       \
	for (typeof(*(list)->at) *item = (list)->at; item && item < (list)->at + (list)->count;    \
	     item++)

enum grant {
	GRANT_WAY, /* only its attributes; of a link itself, if it is built in */
	GRANT_SEE, /* its attributes, and a directory's names */
	GRANT_READ,
	GRANT_PUBLIC, /* the same, but only of files that every user may read */
	GRANT_WRITE,
	GRANT_DEVICE, /* reading and writing, but no change */
	GRANT_CONNECT,
	GRANT_BIND,
	GRANT_PRIVATE, /* everything */
	GRANT_MENTION, /* nothing, but no private directory hides it */
	GRANT_PROTECT, /* at most reading, whatever else is granted */
	GRANT_CLOSED, /* nothing from the built-in trees above it */
	GRANT_DENY, /* @path is a glob */
};

struct spec_path {
	struct place place;
	enum grant grant;
	const char *path;
	const char *shown_at; /* or NULL */
	bool optional; /* it need not exist */
	bool built_in; /* it adds to the user's rules, and never narrows one */
};

enum direction {
	TO_CONNECT,
	TO_BIND,
	TO_ACCEPT,
};

/* IPv4 is mapped into IPv6. */
struct spec_host {
	const char *name;
	u8 address[16];
};

struct spec_peer {
	struct place place;
	enum direction direction;
	const char *text;
	struct spec_host host; /* with a name, or else an address */
	u8 prefix; /* in bits */
	bool tcp, udp;
	u16 first_port, last_port;
};

struct spec {
	/* What the caller fills in. */
	const char *directory, *home; /* either may be NULL */
	const char *(*read_file)(struct spec *spec, const char *path, size_t *size);
	void (*find_host)(struct spec *spec, const char *name); /* adds to @hosts */

	LIST(struct spec_path) paths;
	LIST(struct spec_peer) peers;
	LIST(struct spec_host) hosts;
	LIST(const char *) variables; /* NAME, a pattern, or NAME=value */
	LIST(int) descriptors;
	u64 milliseconds, memory, processes; /* limits; zero is none */
	struct place process_rule; /* a descriptor, variable or limit, if there is any */
	bool system, bare; /* the system's files were asked for, or turned down */
	bool own_root; /* localstorage, where a program starts in its / */
	bool any_path, any_peer, any_process, debug;
	struct call_rules *calls; /* or NULL */

	struct place place; /* of what is being read */
	size_t bytes_read, memory_used;
	int depth, files;
	struct allocation *allocations;
	jmp_buf *escape;
	int error_number;
	char error[SPEC_ERROR_SIZE];
};

/* Runs @work. Returns 0, or a negative errno with the sentence in @spec->error. */
int spec_try(struct spec *spec, void (*work)(struct spec *spec, void *data), void *data);

/* Ends the work, with a sentence that begins with @spec->place. */
_Noreturn void spec_fail(struct spec *spec, const char *text, ...) PRINTF(2, 3);

/* Memory is zeroed, and lasts until spec_free(). */
void *spec_alloc(struct spec *spec, size_t size);
void *spec_grow(struct spec *spec, void *array, size_t count, size_t *room, size_t size);
char *spec_copy(struct spec *spec, const char *text, size_t length);
char *spec_print(struct spec *spec, const char *text, ...) PRINTF(2, 3);
void spec_free(struct spec *spec);

void spec_parse(struct spec *spec, const char *name, const char *text, size_t size);
void spec_include(struct spec *spec, const char *path);

/* @path from the root, with ~ expanded and without "." or doubled slashes. */
const char *spec_absolute(struct spec *spec, const char *path);

struct spec_path *spec_add_path(struct spec *spec, enum grant grant, const char *path);

/* What follows @directory in @path, from its slash on. NULL if @path lies elsewhere. */
const char *path_below(const char *path, const char *directory);

#endif
