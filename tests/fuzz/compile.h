/* Compiles a policy that can read no file and look up no host, for the two targets that need it. */
#ifndef JENNY_TESTS_FUZZ_COMPILE_H
#define JENNY_TESTS_FUZZ_COMPILE_H

#include "filters/policy/jail.c" /* NOLINT(bugprone-suspicious-include) */
#include "fuzz.h"
#include "policy/compile.h"

struct source {
	const char *text;
	size_t size;
	struct policy *policy;
};

/* Every file holds the same text, so includes go round. */
static struct source source;
static struct spec spec;

static const char *read_again(struct spec *from, const char *path, size_t *size)
{
	(void)from, (void)path;
	*size = source.size;
	return source.text;
}

static void find_nothing(struct spec *from, const char *name)
{
	(void)from, (void)name;
}

static void work(struct spec *into, void *data)
{
	(void)data;
	spec_parse(into, "p.ini", source.text, source.size);
	source.policy = policy_compile(into, &(struct occasion){ 0 });
}

/* NULL after a mistake. It lasts until the next call. */
static struct policy *compile(const char *text, size_t size)
{
	source = (struct source){ text, size, NULL };
	spec_free(&spec);
	spec = (struct spec){ .directory = "/usr",
			      .home = "/usr/share",
			      .read_file = read_again,
			      .find_host = find_nothing };
	spec_try(&spec, work, NULL);
	return source.policy;
}

#endif
