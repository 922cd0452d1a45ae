/* The files that a library's loader may have. A constructor can ask for them too. */
#ifndef JENNY_SANDBOX_LOADING_H
#define JENNY_SANDBOX_LOADING_H

#include <stddef.h>

struct loading {
	const char *library;
	char *known; /* an argz vector of paths whose folders are no secret; from malloc() */
	size_t known_size;
};

struct loading loading_begin(const char *library, const char *search_path);

/* A descriptor of @path, or a negative errno. Whatever the loader may not have looks absent. */
int loading_open(struct loading *loading, const char *path);

#endif
