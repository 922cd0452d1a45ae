#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <string.h>

#include "sandbox/guest/guest.h"

static void *library;

static void *lookup(const char *name)
{
	return dlsym(library, name);
}

/* A second string says that memory is limited. Each further arena would reserve 64 MB. */
const struct guest_report *guest_load(char *name)
{
	static struct guest_report report;

	if (name[strlen(name) + 1])
		mallopt(M_ARENA_MAX, 1);
	library = dlopen(name, RTLD_NOW);
	report = (struct guest_report){ lookup, _r_debug.r_map, library ? NULL : dlerror() };
	return &report;
}
