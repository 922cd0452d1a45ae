/* A policy file: its sections, and what each entry means. */
#include "policy/calls.h"
#include "policy/entries.h"
#include "policy/settings.h"
#include "policy/text.h"

struct file {
	const char *section; /* of settings; NULL in a section on calls, and "" before the first */
	struct call_section calls;
};

static const char *trim(struct spec *spec, const char *text)
{
	char *result = spec_copy(spec, text, strlen(text)), *to = result;

	for (; *text; text++)
		if (*text != ' ' && *text != '\t')
			*to++ = *text;
	*to = '\0';
	return result;
}

static void on_section(struct spec *spec, const char *name, void *data)
{
	static const char sections[][8] = { "general", "paths", "network", "process" };
	struct file *file = data;

	name = trim(spec, name);
	file->section = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (!strcmp(name, sections[i]))
			file->section = sections[i];
	if (!file->section)
		calls_open_section(spec, name, &file->calls);
}

static void set_each(struct spec *spec, const struct setting *setting, const char *at)
{
	do {
		const char *value = text_item(spec, &at);
		const char *shown_at = text_take(spec, &at, "=>") ? text_item(spec, &at) : NULL;

		setting_apply(spec, setting, value, shown_at);
		at += strspn(at, " \t");
		if (*at && *at != '\n' && *at != ',')
			text_fail_before(spec, "a comma", at);
		text_take(spec, &at, ",");
		text_skip_space(spec, &at);
	} while (*at);
}

/* Some tools put every value in quotes. No rule on calls is only a string. */
static const char *unwrap(struct spec *spec, const char *value)
{
	size_t length = strlen(value);

	if (*value != '"' || strchr(value + 1, '"') != value + length - 1)
		return value;
	return spec_copy(spec, value + 1, length - 2);
}

static void on_entry(struct spec *spec, const char *key, const char *value, void *data)
{
	const struct file *file = data;
	const struct setting *setting = setting_find(key);
	bool general = file->section && (!*file->section || !strcmp(file->section, "general"));

	if (setting && file->section && (general || !strcmp(file->section, setting->section)))
		set_each(spec, setting, value);
	else if (setting)
		spec_fail(spec, "%s belongs in the section [%s]", key, setting->section);
	else if (!file->section)
		calls_add_rules(spec, &file->calls, key, unwrap(spec, value));
	else if (!general || !calls_set_general(spec, key, unwrap(spec, value)))
		spec_fail(spec, "%.*s is not a key here; jenny run --help lists the names", SHOWN,
			  key);
}

static bool ends_key(const char *word, void *data)
{
	const struct file *file = data;
	const struct setting *setting = setting_find(word);

	/* Arguments of calls have these names too. */
	if (setting && !file->section)
		return false;
	return setting || calls_end_key(word);
}

void spec_parse(struct spec *spec, const char *name, const char *text, size_t size)
{
	struct file file = { .section = "" };
	const struct entry_handler handler = { on_section, on_entry, ends_key, &file };
	const struct place outer = spec->place;

	if (size > SPEC_BYTES_MAX - spec->bytes_read)
		spec_fail(spec, "%.*s makes the policy larger than %lu MB", SHOWN, name,
			  SPEC_BYTES_MAX >> 20);
	spec->bytes_read += size;
	spec->place = (struct place){ .file = name };
	spec->depth++;
	entries_read(spec, text, size, &handler);
	spec->depth--;
	spec->place = outer;
}

void spec_include(struct spec *spec, const char *path)
{
	const char *full = spec_absolute(spec, path), *text;
	size_t size;

	if (spec->depth > SPEC_DEPTH_MAX)
		spec_fail(spec, "includes go more than %d deep; does %.*s include itself?",
			  SPEC_DEPTH_MAX, SHOWN, path);
	if (++spec->files > SPEC_FILES_MAX)
		spec_fail(spec, "the policy has more than %d files", SPEC_FILES_MAX);
	text = spec->read_file(spec, full, &size);
	spec_parse(spec, path, text, size);
}
