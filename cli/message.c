#include <unistd.h>

#include "cli/cli.h"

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
