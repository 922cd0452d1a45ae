/* Where messages go, and how a process gives up. The supervisor has its own ways. */
#include "base/base.h"

void say_line(const char *line, size_t length)
{
	sys(write, 2, line, length);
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
