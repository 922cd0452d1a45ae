/*
 * inih finds sections, keys and values. It would cut long lines and long section names short,
 * see a comment inside a string, and take any indented line as more of the last value. So it is
 * fed lines that are checked, bare of comments, and indented only if they do continue a value.
 */
#include <ctype.h>
#include <ini.h>

#include "policy/entries.h"
#include "policy/text.h"

#define SECTION_MAX 48
#define LINE_ROOM (SPEC_LINE_MAX + 8)
#define BYTE_ORDER_MARK "\ufeff"
#define NO_BREAK_SPACE "\u00a0"

enum line_kind {
	LINE_SECTION,
	LINE_KEY,
	LINE_MORE,
};

struct reader {
	struct spec *spec;
	const struct entry_handler *handler;
	const char *at, *end;
	int line;
	enum line_kind kind;
	bool section_pending; /* inih tells of a section only with a key, so it gets an empty one */

	/* The entry that is being gathered. */
	const char *key;
	LIST(char) value;
	int key_line, last_line;
	size_t indent;
	char last; /* the last character of its last line */
};

static void check_characters(struct spec *spec, const char *line, size_t size)
{
	for (size_t i = 0, length; i < size; i += length) {
		length = text_character(line + i, size - i);
		if (!length || !line[i])
			spec_fail(spec, "this is not UTF-8 text; save the file as UTF-8");
		if (((u8)line[i] < ' ' && line[i] != '\t') || line[i] == 0x7f)
			spec_fail(spec,
				  "the line holds a control character; write \\x%x%x in quotes",
				  (u32)line[i] >> 4, (u32)line[i] & 15);
	}
}

static void next_line(struct reader *reader, char *line)
{
	const char *start = reader->at, *end = start;

	reader->spec->place.line = ++reader->line;
	while (end < reader->end && *end != '\n' && *end != '\r')
		end++;
	if (end - start > SPEC_LINE_MAX)
		spec_fail(reader->spec,
			  "the line is longer than %d bytes; continue it on indented lines",
			  SPEC_LINE_MAX);
	check_characters(reader->spec, start, end - start);
	*(char *)mempcpy(line, start, end - start) = '\0';
	if (reader->end - end >= 2 && !memcmp(end, "\r\n", 2))
		end++;
	reader->at = end + (end < reader->end);
}

/* Drops the comment. Outside strings, a byte-order mark is nothing and any space is a space. */
static void clean(struct spec *spec, char *line)
{
	bool quoted = false, blank = true;
	char *to = line;

	for (const char *from = line; *from; from++) {
		if (!quoted && starts_with(from, BYTE_ORDER_MARK)) {
			from += strlen(BYTE_ORDER_MARK) - 1;
			continue;
		}
		if (!quoted && starts_with(from, NO_BREAK_SPACE)) {
			from += strlen(NO_BREAK_SPACE) - 1;
			*to++ = ' ';
			continue;
		}
		if (!quoted && (*from == '#' || *from == ';') && (blank || isblank((u8)to[-1]))) {
			if (blank || !from[1] || isblank((u8)from[1]) ||
			    starts_with(from + 1, NO_BREAK_SPACE))
				break;
			spec_fail(
				spec,
				"is '%.*s' a comment? Put a space after %c, or the value in double quotes",
				40, from, *from);
		}
		quoted ^= *from == '"';
		blank &= !!isblank((u8)*from);
		if (quoted && *from == '\\' && from[1])
			*to++ = *from++;
		*to++ = *from;
	}
	while (to > line && isblank((u8)to[-1]))
		to--;
	*to = '\0';
}

/* Such as "ro =" or "path allow(r):". */
static bool starts_with_key(const struct reader *reader, const char *line)
{
	size_t length = strcspn(line, "=:");
	char key[64], *word;

	if (!line[length] || line[length + 1] == '=' || length >= sizeof(key) ||
	    memchr(line, '"', length))
		return false;
	for (size_t i = 0; i < length; i++)
		key[i] = (char)(line[i] == '-'	? '_' :
				line[i] == '\t' ? ' ' :
						  tolower((u8)line[i]));
	key[length] = '\0';
	for (length = strcspn(key, "("); length && key[length - 1] == ' ';)
		length--;
	key[length] = '\0';
	word = strrchr(key, ' ');
	return reader->handler->ends_key(word ? word + 1 : key, reader->handler->data);
}

static enum line_kind classify(const struct reader *reader, const char *line, size_t indent)
{
	const char *close = strchr(line, ']');

	if (reader->key && reader->last == '\\')
		return LINE_MORE;
	if (*line == '[' && close && !close[1])
		return LINE_SECTION;
	if (reader->key && (indent > reader->indent || strchr(",:=", reader->last)) &&
	    !starts_with_key(reader, line))
		return LINE_MORE;
	if (*line == '[')
		spec_fail(reader->spec,
			  "a section's name stands alone on its line, between [ and ]");
	if (!strpbrk(line, "=:") || *line == '=' || *line == ':')
		spec_fail(reader->spec,
			  "'%.*s' is not 'key = value'; indent a line that continues a value",
			  SHOWN, line);
	return LINE_KEY;
}

static char *feed(char *line, int room, void *data)
{
	struct reader *reader = data;
	size_t indent, length;

	(void)room;
	if (reader->section_pending) {
		reader->section_pending = false;
		return strcpy(line, "=");
	}
	do {
		if (reader->at == reader->end)
			return NULL;
		next_line(reader, line);
		clean(reader->spec, line);
	} while (!*line);
	indent = strspn(line, " \t");
	length = strlen(line + indent);
	reader->kind = classify(reader, line + indent, indent);
	reader->section_pending = reader->kind == LINE_SECTION;
	if (reader->kind == LINE_SECTION && length > SECTION_MAX)
		spec_fail(reader->spec, "%.*s is not a section", SHOWN, line);
	if (reader->kind == LINE_KEY)
		reader->indent = indent;
	reader->last = line[indent + length - 1];
	if (reader->last == '\\')
		line[indent + length - 1] = ' ';
	memmove(line + (reader->kind == LINE_MORE), line + indent, length + 1);
	if (reader->kind == LINE_MORE)
		*line = ' ';
	return line;
}

static void hand_over(struct reader *reader)
{
	struct spec *spec = reader->spec;

	if (reader->key) {
		*list_add(spec, &reader->value) = '\0';
		spec->place.line = reader->key_line;
		reader->handler->entry(spec, reader->key, reader->value.at, reader->handler->data);
	}
	spec->place.line = reader->line;
	reader->key = NULL;
	reader->value.count = 0;
}

static int gather(void *data, const char *section, const char *key, const char *value)
{
	struct reader *reader = data;
	struct spec *spec = reader->spec;

	if (reader->kind != LINE_MORE)
		hand_over(reader);
	if (reader->kind == LINE_SECTION) {
		reader->handler->section(spec, text_fold(spec, section), reader->handler->data);
		return true;
	}
	if (reader->kind == LINE_KEY) {
		reader->key = text_fold(spec, key);
		reader->key_line = reader->last_line = reader->line;
	}
	for (; reader->last_line < reader->line; reader->last_line++)
		*list_add(spec, &reader->value) = '\n';
	for (; *value; value++)
		*list_add(spec, &reader->value) = *value;
	return true;
}

void entries_read(struct spec *spec, const char *text, size_t size,
		  const struct entry_handler *handler)
{
	struct reader reader = { .spec = spec, .handler = handler, .at = text, .end = text + size };
	int line;

	/* This copy of inih is linked statically, so its settings are nobody else's. */
	ini_max_line = LINE_ROOM;
	ini_allow_inline_comments = false;
	line = ini_parse_stream(feed, &reader, gather, &reader);
	if (line)
		spec_fail(spec, "the file is not in INI form");
	hand_over(&reader);
}
