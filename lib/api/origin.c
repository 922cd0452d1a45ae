#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "api/companion.h"

/* The loader made the folder absolute when it loaded the library, so a chdir() does no harm. */
bool companion_origin(char folder[PATH_MAX])
{
	struct link_map *self;
	Dl_info info;

	errno = ENOENT;
	return dladdr1(companion_origin, &info, (void **)&self, RTLD_DL_LINKMAP) &&
	       !dlinfo(self, RTLD_DI_ORIGIN, folder);
}
