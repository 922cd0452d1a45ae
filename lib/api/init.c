/* Starting: when preloaded, or when the program asks. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/api.h"
#include "api/image.h"
#include "api/plugin.h"
#include "filters/base/names.h"

#define SONAME "libjenny.so"

static const char *variable(char **environment, const char *name, const char *fallback)
{
	size_t length = strlen(name);

	for (; environment && *environment; environment++)
		if (!strncmp(*environment, name, length) && (*environment)[length] == '=' &&
		    (*environment)[length + 1])
			return *environment + length + 1;
	return fallback;
}

/* Starts the monitor unless one runs. Returns the rules that were asked for, or NULL. */
static const struct base_rules *start_rules(const struct jenny_config *config, char **environment,
					    const char *filter)
{
	const struct base_rules *rules = base_rules_find(filter);
	struct start_request request = {
		.mechanism = config->mechanism ?: variable(environment, "MECHANISM", "auto"),
		.log_denials = variable(environment, "JENNY_DEBUG", NULL),
	};
	const char *why;

	if (!rules) {
		api_fail(EINVAL, "FILTER=%.*s is not known; use " FILTER_NAMES, 100, filter);
		return NULL;
	}
	if (!strcmp(request.mechanism, "none") ||
	    api_choose_supervisor(request.mechanism, request.log_denials))
		return rules;
	if (image_is_running())
		return api_request(REQUEST_attach, 0, 0, rules->guard_calls + rules->guard_code) ?
			       NULL :
			       rules;
	request.guard_calls = rules->guard_calls;
	request.guard_code = rules->guard_code;
	why = image_start(&request);
	if (why) {
		api_fail(starts_with(why, "MECHANISM=") ? EINVAL : ENOTSUP, "%s", why);
		return NULL;
	}
	if (rules->warning)
		dprintf(STDERR_FILENO, "jenny: %s\n", rules->warning);
	return rules;
}

/* The policy crosses exec by itself, so a child must not be told to add it again. */
static void forget_filter(char **environment)
{
	for (char **to = environment; environment && *environment; environment++) {
		char *entry = *environment;

		*environment = NULL;
		if (!starts_with(entry, "FILTER="))
			*to++ = entry;
	}
}

/* Before the first jenny_init() there is no answer, and only the root. */
static int own_domain(void)
{
	int domain = jenny_domain_current();

	return domain < 0 ? JENNY_ROOT : domain;
}

/* Compiling may wipe the environment, and comes first as it may start a process. */
static const struct base_rules *start_policy(const struct jenny_config *config, char **environment,
					     const char *filter, enum policy_purpose purpose)
{
	char mechanism[64], *debug[] = { "JENNY_DEBUG=1", NULL };
	const struct jenny_config kept = { .mechanism = mechanism };
	struct policy_order order = {
		.purpose = purpose,
		.path = names_a_policy(filter) ? filter : NULL,
		.environment = environment,
		.say_denials = variable(environment, "JENNY_DEBUG", NULL),
	};
	const struct base_rules *rules;
	jenny_policy *policy;

	format(mechanism, sizeof(mechanism), "%s",
	       config->mechanism ?: variable(environment, "MECHANISM", "auto"));
	if (!strcmp(mechanism, "none")) {
		api_fail(EINVAL, "MECHANISM=none would enforce no policy; use auto");
		return NULL;
	}
	policy = api_compile(&order);
	rules = policy ? start_rules(&kept, order.say_denials ? debug : NULL, "base-mpk") : NULL;
	if (rules && jenny_policy_bind(policy, own_domain()))
		rules = NULL;
	/* Once it binds, the policy may forbid the munmap(). */
	if (!rules)
		jenny_policy_free(policy);
	if (rules && !config->filter)
		forget_filter(environment);
	return rules;
}

static const struct base_rules *start(const struct jenny_config *config, char **environment,
				      enum policy_purpose purpose)
{
	const char *filter = config->filter ?: variable(environment, "FILTER", "base-mpk");
	const struct base_rules *rules;

	if (names_a_policy(filter) || !strcmp(filter, "localstorage"))
		return start_policy(config, environment, filter, purpose);
	if (!names_a_plugin(filter))
		return start_rules(config, environment, filter);
	rules = start_rules(config, environment, "base-mpk");
	return rules && !plugin_start(filter, environment) ? rules : NULL;
}

int jenny_init(const struct jenny_config *config)
{
	const struct jenny_config defaults = { .size = sizeof(defaults) };
	const struct base_rules *rules;

	if (config && config->size != sizeof(*config))
		return api_fail(EINVAL, "set the size field to sizeof(struct jenny_config)");
	rules = start(config ?: &defaults, environ, FOR_INIT);
	return rules ? api_attach(rules->guard_calls + rules->guard_code) : -1;
}

static int needs_jenny(struct dl_phdr_info *object, size_t size, void *unused)
{
	const Elf64_Dyn *dynamic = NULL;
	unsigned long strings = 0;

	(void)size;
	(void)unused;
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			dynamic = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	for (const Elf64_Dyn *each = dynamic; each && each->d_tag != DT_NULL; each++)
		if (each->d_tag == DT_STRTAB)
			strings = each->d_un.d_ptr;
	/* The loader relocates the entry only where it can write it. */
	strings += strings < object->dlpi_addr ? object->dlpi_addr : 0;
	for (const Elf64_Dyn *each = dynamic; strings && each && each->d_tag != DT_NULL; each++)
		if (each->d_tag == DT_NEEDED &&
		    starts_with((char *)strings + each->d_un.d_val, SONAME))
			return true;
	return false;
}

/*
 * -z initfirst runs the constructor before libc's, which sets environ. So a library that finds
 * it unset was loaded with the program: for a reason of the program's, or else to confine it.
 */
static bool is_preloaded(char **environment)
{
	return strstr(variable(environment, "LD_PRELOAD", ""), "libjenny") ||
	       (!environ && !dl_iterate_phdr(needs_jenny, NULL));
}

/* A linked program has no domains without keys, so only a preloaded one needs the base rules. */
static bool start_preloaded(char **environment)
{
	const struct base_rules *rules =
		start(&(struct jenny_config){ 0 }, environment, FOR_PRELOAD);

	return rules && (!api_without_keys() || !rules->guard_calls || !api_confine(NULL, 0));
}

__attribute__((constructor)) static void preload(int argc, char **argv, char **environment)
{
	(void)argc;
	(void)argv;
	if (!is_preloaded(environment) || start_preloaded(environment))
		return;
	dprintf(STDERR_FILENO, "jenny: cannot start: %s\n", jenny_error());
	_exit(EXIT_JENNY);
}
