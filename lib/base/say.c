/* The form of a message. */
#include "base/base.h"

void vsay(const char *text, va_list args)
{
	char line[1024];
	size_t length = format(line, sizeof(line), "jenny: ");

	length += vformat(line + length, sizeof(line) - length, text, args);
	line[length++] = '\n';
	say_line(line, length);
}

void say(const char *text, ...)
{
	va_list args;

	va_start(args, text);
	vsay(text, args);
	va_end(args);
}
