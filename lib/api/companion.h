/*
 * Companions are the files that come with libjenny.so and the command: helper programs, modules
 * and plugins. Makefiles list them in COMPANIONS. No path is compiled in, so a tree can be moved.
 */
#ifndef JENNY_COMPANION_H
#define JENNY_COMPANION_H

#include <linux/limits.h>
#include <stdbool.h>

/* @name is the path under build/. If this fails, errno is set and @path is where it belongs. */
bool companion_find(const char *name, char path[PATH_MAX]);

/* The folder of the file that holds this code. The library and the command each define it. */
bool companion_origin(char folder[PATH_MAX]);

#endif
