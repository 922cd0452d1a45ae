/* Text to numbers, and numbers and untrusted text to messages. */
#include "base/base.h"

struct output {
	char *at, *last;
};

static void put(struct output *out, char c)
{
	if (out->at < out->last)
		*out->at++ = c;
}

static void put_number(struct output *out, unsigned long value, unsigned int base)
{
	char digits[20];
	int count = 0;

	do {
		digits[count++] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	while (count)
		put(out, digits[--count]);
}

static void put_escaped(struct output *out, u8 c)
{
	put(out, '\\');
	put(out, 'x');
	put_number(out, c >> 4, 16);
	put_number(out, c & 15, 16);
}

static void put_text(struct output *out, const u8 *text, size_t limit)
{
	for (size_t i = 0; i < limit && text[i]; i++) {
		/* In UTF-8 the second set of control characters is c2 80 to c2 9f. */
		if (text[i] == 0xc2 && i + 1 < limit && (text[i + 1] & 0xe0) == 0x80) {
			put_escaped(out, text[i++]);
			put_escaped(out, text[i]);
		} else if (text[i] < ' ' || text[i] == 0x7f) {
			put_escaped(out, text[i]);
		} else {
			put(out, (char)text[i]);
		}
	}
}

static void put_signed(struct output *out, long value)
{
	if (value < 0)
		put(out, '-');
	put_number(out, value < 0 ? -(unsigned long)value : (unsigned long)value, 10);
}

size_t vformat(char *buffer, size_t size, const char *text, va_list args)
{
	struct output out = { buffer, buffer + size - 1 };

	for (; *text; text++) {
		size_t limit = SIZE_MAX;
		bool wide;

		if (*text != '%' || *++text == '%') {
			put(&out, *text);
			continue;
		}
		if (*text == '.') {
			limit = va_arg(args, int);
			text += 2;
		}
		wide = *text == 'l' || *text == 'z';
		text += wide;
		if (*text == 's')
			put_text(&out, va_arg(args, const u8 *), limit);
		else if (*text == 'c')
			put(&out, (char)va_arg(args, int));
		else if (*text == 'd')
			put_signed(&out, wide ? va_arg(args, long) : (long)va_arg(args, int));
		else
			put_number(&out, wide ? va_arg(args, u64) : (u64)va_arg(args, u32),
				   *text == 'x' ? 16 : 10);
	}
	*out.at = '\0';
	return out.at - buffer;
}

size_t format(char *buffer, size_t size, const char *text, ...)
{
	va_list args;
	size_t length;

	va_start(args, text);
	length = vformat(buffer, size, text, args);
	va_end(args);
	return length;
}

unsigned long parse_number(const char **text, unsigned int base)
{
	for (unsigned long value = 0;; ++*text) {
		char c = **text;

		if (c >= '0' && c <= '9')
			value = value * base + (c - '0');
		else if (base == 16 && c >= 'a' && c <= 'f')
			value = value * base + (c - 'a' + 10);
		else
			return value;
	}
}
