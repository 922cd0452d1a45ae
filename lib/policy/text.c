#include <ctype.h>
#include <stdlib.h>

#include "policy/text.h"

#define QUOTED_MAX 40

static bool in_word(char c)
{
	return (isascii(c) && isalnum(c)) || c == '_';
}

void text_skip_space(struct spec *spec, const char **at)
{
	for (; **at == ' ' || **at == '\t' || **at == '\n'; ++*at)
		spec->place.line += **at == '\n' && spec->place.line;
}

bool text_take(struct spec *spec, const char **at, const char *token)
{
	const char *start = *at + strspn(*at, " \t\n");
	size_t length = strlen(token);

	if (strncasecmp(start, token, length) != 0 || (in_word(*token) && in_word(start[length])))
		return false;
	text_skip_space(spec, at);
	*at += length;
	return true;
}

const char *text_word(struct spec *spec, const char **at)
{
	const char *start;

	text_skip_space(spec, at);
	for (start = *at; in_word(**at);)
		++*at;
	return spec_copy(spec, start, *at - start);
}

static char unescape(struct spec *spec, const char **at)
{
	static const char letters[] = "\\\"nrt", meanings[] = "\\\"\n\r\t";
	const char *from = *at, *letter = *from ? strchr(letters, *from) : NULL;

	if (letter) {
		++*at;
		return meanings[letter - letters];
	}
	if (*from != 'x' || !isxdigit((u8)from[1]) || !isxdigit((u8)from[2]))
		spec_fail(spec, "\\%.*s is not an escape; write \\\\ for a backslash", 1, from);
	*at += 3;
	return (char)strtoul((char[]){ from[1], from[2], 0 }, NULL, 16);
}

void text_fail_before(struct spec *spec, const char *what, const char *at)
{
	size_t length = strnlen(at, QUOTED_MAX);

	if (!length)
		spec_fail(spec, "%s is missing at the end", what);
	/* No character of UTF-8 is cut in two. */
	while (length > 1 && ((u8)at[length] & 0xc0) == 0x80)
		length--;
	spec_fail(spec, "%s must come before '%.*s'", what, (int)length, at);
}

const char *text_string(struct spec *spec, const char **at, size_t *length)
{
	const char *end;
	char *result;

	if (!text_take(spec, at, "\""))
		text_fail_before(spec, "a string in double quotes", *at);
	for (end = *at; *end != '"'; end += 1 + (*end == '\\' && end[1]))
		if (!*end || *end == '\n')
			spec_fail(spec, "a string has no closing quote");
	result = spec_alloc(spec, end - *at + 1);
	for (*length = 0; *at < end; ++*length) {
		result[*length] = *(*at)++;
		if (result[*length] == '\\')
			result[*length] = unescape(spec, at);
	}
	++*at;
	return result;
}

/* What a word processor or a shell user puts around text, and would end up inside a name. */
static bool has_false_quotes(const char *text)
{
	static const char marks[][4] = { "'", "`", "\u2018", "\u201c", "\u201e", "\u00ab" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (starts_with(text, marks[i]))
			return true;
	return strchr(text, '"');
}

static const char *bare_item(struct spec *spec, const char **at)
{
	const char *start = *at, *end;
	char *item;

	while (**at && **at != ',' && **at != '\n' && !starts_with(*at, "=>"))
		++*at;
	for (end = *at; end > start && (end[-1] == ' ' || end[-1] == '\t');)
		end--;
	item = spec_copy(spec, start, end - start);
	if (strstr(item, " = "))
		spec_fail(
			spec,
			"%.*s: is this a key that is misspelt? If it is a value, put it in double quotes",
			SHOWN, item);
	if (has_false_quotes(item))
		spec_fail(spec, "%.*s: put the whole value in plain double quotes", SHOWN, item);
	return item;
}

const char *text_item(struct spec *spec, const char **at)
{
	const char *item;
	size_t length;

	text_skip_space(spec, at);
	if (**at != '"')
		return bare_item(spec, at);
	item = text_string(spec, at, &length);
	if (strlen(item) != length)
		spec_fail(spec, "a value cannot hold \\x00");
	return item;
}

size_t text_character(const char *text, size_t size)
{
	const u8 *byte = (const u8 *)text;
	size_t length = *byte < 0xe0 ? 2 : *byte < 0xf0 ? 3 : 4;
	u32 code = *byte & (0x7fU >> length);

	if (*byte < 0x80)
		return 1;
	if (*byte < 0xc2 || *byte > 0xf4 || length > size)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (byte[i] & 0x3f);
	}
	if ((length > 2 && code < (length == 3 ? 0x800 : 0x10000)) || code > 0x10ffff)
		return 0;
	return code >= 0xd800 && code <= 0xdfff ? 0 : length;
}

/* The length of the character if it shows as itself: not a control, a space or a turn of direction.
 */
static size_t visible_length(const char *text)
{
	const u8 *byte = (const u8 *)text;
	size_t length = text_character(text, strnlen(text, 4));

	if (*byte < ' ' || *byte == 0x7f || (*byte == 0xc2 && byte[1] <= 0xa0) ||
	    starts_with(text, "\ufeff"))
		return 0;
	return length == 3 && *byte == 0xe2 && byte[1] <= 0x81 ? 0 : length;
}

void text_write_item(FILE *to, const char *text)
{
	bool bare = *text && !strpbrk(text, " ,\"\\#;=[") && !has_false_quotes(text) &&
		    text[strlen(text) - 1] != ':';

	for (const char *at = text; bare && *at; at += visible_length(at))
		bare = visible_length(at);
	fputs(bare ? "" : "\"", to);
	for (size_t length; *text; text += length ?: 1) {
		length = visible_length(text);
		if (*text == '"' || *text == '\\')
			fputc('\\', to);
		if (length)
			fwrite(text, 1, length, to);
		else
			fprintf(to, "\\x%02x", (u8)*text);
	}
	fputs(bare ? "" : "\"", to);
}

char *text_fold(struct spec *spec, const char *text)
{
	char *result = spec_copy(spec, text, strlen(text));

	for (char *c = result; *c; c++)
		*c = *c == '-' ? '_' : *c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c;
	return result;
}
