#include <unistd.h>

#include "base/base.h"

/* What hosted code that shares sources with the monitor stands on. */
long raw_syscall(long a, long b, long c, long d, long e, long f, long nr)
{
	int kept = errno;
	long result = syscall(nr, a, b, c, d, e, f);

	result = result == -1 ? -errno : result;
	errno = kept;
	return result;
}
