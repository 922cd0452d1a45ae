#include <stdlib.h>
#include <string.h>

#include "api/companion.h"

/* An installed bin/jenny is a link, and the file lies among its companions. */
bool companion_origin(char folder[PATH_MAX])
{
	if (!realpath("/proc/self/exe", folder))
		return false;
	*strrchr(folder, '/') = '\0';
	return true;
}
