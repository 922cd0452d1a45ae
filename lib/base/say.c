/* Messages on standard error. */
#include "base/base.h"

static void vsay(const char *text, va_list args)
{
	char line[1024];
	size_t length = format(line, sizeof(line), "jenny: ");

	length += vformat(line + length, sizeof(line) - length, text, args);
	line[length++] = '\n';
	sys(write, 2, line, length);
}

void say(const char *text, ...)
{
	va_list args;

	va_start(args, text);
	vsay(text, args);
	va_end(args);
}

void fatal(const char *text, ...)
{
	va_list args;

	va_start(args, text);
	vsay(text, args);
	va_end(args);
	for (;;)
		sys(exit_group, EXIT_JENNY);
}
