#include <unistd.h>

#include "cli/cli.h"

/* What the parts that are shared with the monitor stand on. */
long raw_syscall(long a, long b, long c, long d, long e, long f, long nr)
{
	long result = syscall(nr, a, b, c, d, e, f);

	return result == -1 ? -errno : result;
}

void print(const char *text, ...)
{
	char line[4 * PAGE_SIZE];
	va_list args;
	size_t length;

	va_start(args, text);
	length = vformat(line, sizeof(line), text, args);
	va_end(args);
	line[length++] = '\n';
	if (write(STDOUT_FILENO, line, length) != (long)length)
		fatal("cannot write the output: %s", strerror(errno));
}
