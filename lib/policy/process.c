/* What a jailed process inherits: variables, descriptors and limits. */
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/resource.h>
#include <unistd.h>

#include "policy/jail.h"

static const char safe[][12] = { "PATH",  "HOME", "USER",      "LOGNAME",  "SHELL",
				 "PWD",	  "TERM", "COLORTERM", "NO_COLOR", "COLUMNS",
				 "LINES", "LANG", "LANGUAGE",  "TZ" };

static const char locale[][16] = {
	"ALL",	    "ADDRESS", "COLLATE", "CTYPE", "IDENTIFICATION", "MEASUREMENT", "MESSAGES",
	"MONETARY", "NAME",    "NUMERIC", "PAPER", "TELEPHONE",	     "TIME"
};

static bool same_name(const char *a, const char *b)
{
	size_t length = strcspn(a, "=");

	return length == strcspn(b, "=") && !memcmp(a, b, length);
}

/* ssh lets any LC_ variable through, so people put secrets in them: the real ones are listed. */
static bool is_safe(const char *entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(safe); i++)
		if (same_name(entry, safe[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(locale) && starts_with(entry, "LC_"); i++)
		if (same_name(entry + 3, locale[i]))
			return true;
	return false;
}

static bool is_set_again(const struct spec *spec, const char *entry, size_t from)
{
	for (size_t i = from; i < spec->variables.count; i++)
		if (strchr(spec->variables.at[i], '=') && same_name(entry, spec->variables.at[i]))
			return true;
	return false;
}

static bool is_kept(struct spec *spec, const char *entry)
{
	bool kept = spec->any_process || is_safe(entry);

	for_each(variable, &spec->variables)
		kept |= !fnmatch(*variable, spec_copy(spec, entry, strcspn(entry, "=")), 0);
	return kept && !is_set_again(spec, entry, 0);
}

char **jail_cut_environment(struct spec *spec, char **environment)
{
	char **added = spec_alloc(spec, (spec->variables.count + 1) * sizeof(*added)), **to = added;

	for (size_t i = 0; i < spec->variables.count; i++)
		if (strchr(spec->variables.at[i], '=') &&
		    !is_set_again(spec, spec->variables.at[i], i + 1))
			*to++ = (char *)spec->variables.at[i];
	for (to = environment; *environment; environment++) {
		char *entry = *environment;

		*environment = NULL;
		if (is_kept(spec, entry))
			*to++ = entry;
		else
			explicit_bzero(entry, strlen(entry));
	}
	return added;
}

void jail_check_descriptors(struct spec *spec)
{
	spec->place = (struct place){ 0 };
	for_each(fd, &spec->descriptors)
		if (fcntl(*fd, F_GETFD) < 0)
			spec_fail(spec, "descriptor %d is to be passed on, but is not open", *fd);
}

static int close_others(const struct spec *spec)
{
	for (unsigned int first = STDERR_FILENO + 1, kept;; first = kept + 1) {
		kept = UINT_MAX;
		for_each(fd, &spec->descriptors)
			if ((unsigned int)*fd >= first)
				kept = min(kept, (unsigned int)*fd);
		if (kept > first && close_range(first, kept - 1, 0))
			return -errno;
		if (kept == UINT_MAX)
			return 0;
	}
}

int jail_enter(const struct spec *spec)
{
	struct rlimit limit;

	if (spec->memory) {
		getrlimit(RLIMIT_AS, &limit);
		limit.rlim_cur = min(limit.rlim_cur, spec->memory);
		limit.rlim_max = min(limit.rlim_max, spec->memory);
		if (setrlimit(RLIMIT_AS, &limit))
			return -errno;
	}
	return spec->any_process ? 0 : close_others(spec);
}
