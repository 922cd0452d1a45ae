#include <errno.h>
#include <unistd.h>

#include "api/companion.h"
#include "base/base.h"

bool companion_find(const char *name, char path[PATH_MAX])
{
	/* Only an installed library has them one folder down. */
	static const char places[][8] = { "", "jenny/" };
	char origin[PATH_MAX];

	format(path, PATH_MAX, "%s", name);
	if (!companion_origin(origin))
		return false;
	if (strlen(origin) + sizeof(places[0]) + strlen(name) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		format(path, PATH_MAX, "%s/%s%s", origin, places[i], name);
		if (!access(path, F_OK))
			return true;
	}
	return false;
}
