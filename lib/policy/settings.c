#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "policy/settings.h"
#include "policy/text.h"

#define PROCESSES_MAX 32767 /* a semaphore counts them */

struct unit {
	char name[4];
	u64 factor;
};

static void set_path(struct spec *spec, const struct setting *setting, const char *value)
{
	const char *path = spec_absolute(spec, value);

	spec_add_path(spec, setting->kind, path)->optional = setting->optional;
}

static const char *quote_glob(struct spec *spec, const char *text)
{
	char *result = text ? spec_alloc(spec, 2 * strlen(text) + 1) : NULL;

	for (char *to = result; text && *text; *to++ = *text++)
		if (strchr("*?[]\\", *text))
			*to++ = '\\';
	return result;
}

/* As in .gitignore, a glob with no slash inside matches in every directory. */
static void set_deny(struct spec *spec, const struct setting *setting, const char *value)
{
	const char *directory = spec->directory, *home = spec->home, *slash = strchr(value, '/');
	bool is_name = (!slash || (slash > value && !slash[1])) && *value != '~' &&
		       strspn(value, "./") != strlen(value);

	if ((strpbrk(value, "{}") || strstr(value, ", ")) && !strchr(value, '\\'))
		spec_fail(
			spec,
			"%.*s: one glob has no {} and no list; give each its own rule, or put \\ before the sign",
			SHOWN, value);
	if (*value == '!' || *value == '$' || strstr(value, "/$"))
		spec_fail(
			spec,
			"%.*s: there are no variables and no exceptions here; write ~ for the home, or \\ before the sign",
			SHOWN, value);
	if (is_name || starts_with(value, "**/"))
		value = spec_print(spec, "/**/%s", value);
	spec->directory = quote_glob(spec, directory);
	spec->home = quote_glob(spec, home);
	set_path(spec, setting, value);
	spec->directory = directory;
	spec->home = home;
}

static void set_peer(struct spec *spec, const struct setting *setting, const char *value)
{
	bool is_socket = starts_with(value, "unix:");
	const char *path = value + (is_socket ? strlen("unix:") : 0);

	if (*path == '@')
		spec_fail(
			spec,
			"%.*s: abstract sockets work inside the jail and never leave it; use one with a path",
			SHOWN, value);
	if (!is_socket && !strchr("/.~", *value))
		peer_parse(spec, setting->kind, value);
	else if (setting->kind == TO_ACCEPT || !*path)
		spec_fail(spec, "%.*s: a Unix socket takes connect or bind, and a path", SHOWN,
			  value);
	else
		spec_add_path(spec, setting->kind == TO_BIND ? GRANT_BIND : GRANT_CONNECT,
			      spec_absolute(spec, path))
			->optional = true;
}

static void set_host(struct spec *spec, const struct setting *setting, const char *value)
{
	const char *equals = strchr(value, '=');
	struct spec_host host;

	(void)setting;
	if (!equals || !address_parse(equals + 1, host.address))
		spec_fail(spec, "%.*s is not NAME=ADDRESS", SHOWN, value);
	host.name = host_name(spec, spec_copy(spec, value, equals - value));
	*list_add(spec, &spec->hosts) = host;
}

static void set_variable(struct spec *spec, const struct setting *setting, const char *value)
{
	size_t length = strcspn(value, "=");

	(void)setting;
	if (!length || strcspn(value, " \t$") < length ||
	    (value[length] && strcspn(value, "*?") < length))
		spec_fail(spec, "%.*s is not NAME, NAME=value or a pattern such as LC_*", SHOWN,
			  value);
	*list_add(spec, &spec->variables) = value;
	spec->process_rule = spec->place;
}

/* A decimal number with one of @units, which end with a factor of zero. */
static u64 amount(struct spec *spec, const char *value, const struct unit *units, u64 limit,
		  const char *example)
{
	const char *at = value;
	u64 number = 0, scale = 1;

	for (; isdigit((u8)*at) && at - value < 15; at++)
		number = number * 10 + (*at - '0');
	if (*at == '.' && at > value && units[1].factor)
		for (at++; isdigit((u8)*at) && scale < 1000; scale *= 10)
			number = number * 10 + (*at++ - '0');
	while (units->factor && strcasecmp(at + strspn(at, " "), units->name) != 0)
		units++;
	if (!isdigit((u8)*value) || !units->factor)
		spec_fail(spec, "%.*s is not %s", SHOWN, value, example);
	if (__builtin_mul_overflow(number, units->factor, &number) || number / scale > limit)
		spec_fail(spec, "%.*s is too large", SHOWN, value);
	spec->process_rule = spec->place;
	return number / scale;
}

static const struct unit no_unit[] = { { "", 1 }, { "", 0 } };

static void set_descriptor(struct spec *spec, const struct setting *setting, const char *value)
{
	int fd = (int)amount(spec, value, no_unit, INT_MAX - 1, "the number of a descriptor");

	(void)setting;
	*list_add(spec, &spec->descriptors) = fd;
}

/* Of two limits the lower holds, so an include cannot lift one. */
static void lower(struct spec *spec, u64 *limit, u64 value)
{
	if (!value)
		spec_fail(spec, "a limit of zero would let nothing run; leave it out for no limit");
	*limit = *limit ? min(*limit, value) : value;
}

static void set_time(struct spec *spec, const struct setting *setting, const char *value)
{
	static const struct unit units[] = { { "", 1000 },	{ "ms", 1 },	  { "s", 1000 },
					     { "m", 60000 },	{ "min", 60000 }, { "h", 3600000 },
					     { "d", 86400000 }, { "", 0 } };

	(void)setting;
	lower(spec, &spec->milliseconds,
	      amount(spec, value, units, BIT(40), "a time such as 500ms, 30s, 5m or 2h"));
}

static void set_memory(struct spec *spec, const struct setting *setting, const char *value)
{
	static const struct unit units[] = { { "k", BIT(10) },	 { "kb", BIT(10) },
					     { "kib", BIT(10) }, { "m", BIT(20) },
					     { "mb", BIT(20) },	 { "mib", BIT(20) },
					     { "g", BIT(30) },	 { "gb", BIT(30) },
					     { "gib", BIT(30) }, { "", 0 } };

	(void)setting;
	lower(spec, &spec->memory,
	      amount(spec, value, units, BIT(47), "a size such as 512M or 2G"));
}

static void set_processes(struct spec *spec, const struct setting *setting, const char *value)
{
	(void)setting;
	lower(spec, &spec->processes,
	      amount(spec, value, no_unit, PROCESSES_MAX, "a whole number"));
}

static void set_preset(struct spec *spec, const struct setting *setting, const char *value)
{
	(void)setting;
	preset_apply(spec, text_fold(spec, value));
}

/* A file names another from its own directory. */
static void set_include(struct spec *spec, const struct setting *setting, const char *value)
{
	const char *file = spec->place.file, *slash = spec->place.line ? strrchr(file, '/') : NULL;

	(void)setting;
	if (slash && *value != '/' && *value != '~')
		value = spec_print(spec, "%.*s/%s", (int)(slash - file), file, value);
	spec_include(spec, value);
}

static void set_version(struct spec *spec, const struct setting *setting, const char *value)
{
	(void)setting;
	if (strcmp(value, "1") != 0)
		spec_fail(
			spec,
			"this release reads version %d of the format, not %.*s; use a newer Jenny",
			SPEC_VERSION, SHOWN, value);
}

static const struct setting settings[] = {
	{ "version", "general", set_version, 0, false },
	{ "include", "general", set_include, 0, false },
	{ "preset", "general", set_preset, 0, false },
	{ "ro", "paths", set_path, GRANT_READ, false },
	{ "rw", "paths", set_path, GRANT_WRITE, false },
	{ "ro_try", "paths", set_path, GRANT_READ, true },
	{ "rw_try", "paths", set_path, GRANT_WRITE, true },
	{ "see", "paths", set_path, GRANT_SEE, true },
	{ "deny", "paths", set_deny, GRANT_DENY, true },
	{ "connect", "network", set_peer, TO_CONNECT, false },
	{ "bind", "network", set_peer, TO_BIND, false },
	{ "accept", "network", set_peer, TO_ACCEPT, false },
	{ "host", "network", set_host, 0, false },
	{ "env", "process", set_variable, 0, false },
	{ "fd", "process", set_descriptor, 0, false },
	{ "time", "process", set_time, 0, false },
	{ "memory", "process", set_memory, 0, false },
	{ "processes", "process", set_processes, 0, false },
};

const struct setting *setting_find(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (!strcmp(key, settings[i].key))
			return &settings[i];
	return NULL;
}

void setting_apply(struct spec *spec, const struct setting *setting, const char *value,
		   const char *shown_at)
{
	if (!*value)
		spec_fail(spec, "a value is missing");
	if (shown_at && (setting->set != set_path || setting->kind == GRANT_SEE))
		spec_fail(spec, "only ro and rw can show a path at another place with =>");
	if (shown_at && (*shown_at != '/' || strstr(spec_print(spec, "%s/", shown_at), "/../")))
		spec_fail(spec, "a full path with no .. must follow =>");
	setting->set(spec, setting, value);
	if (shown_at)
		spec->paths.at[spec->paths.count - 1].shown_at = spec_absolute(spec, shown_at);
}
