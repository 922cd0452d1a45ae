#include <stdlib.h>
#include <unistd.h>

#include "api/plan.h"
#include "cli/plan.h"
#include "filters/base/names.h"
#include "monitor/parts.h"
#include "policy/settings.h"
#include "policy/text.h"

#define KEY(name)                                                                                  \
	{                                                                                          \
		name, required_argument, NULL, FIRST_KEY + __COUNTER__                             \
	}

enum {
	FIRST_KEY = 256
};

static const struct option options[] = {
	KEY("ro"),
	KEY("rw"),
	KEY("ro-try"),
	KEY("rw-try"),
	KEY("see"),
	KEY("deny"),
	KEY("connect"),
	KEY("bind"),
	KEY("accept"),
	KEY("host"),
	KEY("env"),
	KEY("fd"),
	KEY("time"),
	KEY("memory"),
	KEY("processes"),
	KEY("preset"),
	KEY("policy"),
	{ "filter", required_argument, NULL, 'f' },
	{ "storage", required_argument, NULL, 's' },
	{ "mechanism", required_argument, NULL, 'm' },
	{ "log", required_argument, NULL, 'l' },
	{ "output", required_argument, NULL, 'o' },
	{ "debug", no_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

void plan_try(struct plan *plan, void (*work)(struct spec *spec, void *plan))
{
	if (!spec_try(&plan->spec, work, plan))
		return;
	scratch_remove(&plan->scratch);
	fatal("%s", plan->spec.error);
}

static void apply_flags(struct spec *spec, void *data)
{
	struct plan *plan = data;

	jail_begin(spec);
	for_each(flag, &plan->flags) {
		const char *arrow;

		flag->key = strcmp(flag->name, "policy") ? text_fold(spec, flag->name) : "include";
		arrow = *flag->key == 'r' ? strstr(flag->value, "=>") : NULL;
		if (arrow) {
			flag->shown_at = arrow + 2 + (arrow[2] == ' ');
			arrow -= arrow > flag->value && arrow[-1] == ' ';
			flag->value = spec_copy(spec, flag->value, arrow - flag->value);
		}
		spec->place = (struct place){ .file = spec_print(spec, "--%s", flag->name) };
		setting_apply(spec, setting_find(flag->key), flag->value, flag->shown_at);
	}
	jail_check_descriptors(spec);
}

static void add_flag(struct plan *plan, const char *name, const char *value)
{
	plan->flags.at[plan->flags.count++] = (struct flag){ .name = name, .value = value };
}

static void add_plugin(struct confinement *how, const char *path)
{
	struct guest_plan *plugin = plan_for_plugin(path, environ);
	size_t size = plugin ? guest_plan_size(plugin) : 0;
	void *room = plugin ? calloc(1, part_room(size)) : NULL;

	if (!room)
		fatal("the plugin %s cannot be read: %s", path, strerror(errno));
	if (how->policy.size)
		fatal("there can be only one plugin; leave out --filter %s", path);
	how->policy = (struct config_policy){ part_put(room, PART_PLUGIN, plugin, size),
					      part_room(size) };
	free(plugin);
}

static void choose_filter(struct plan *plan, const char *name, const struct base_rules **rules)
{
	if (base_rules_find(name))
		*rules = base_rules_find(name);
	else if (!strcmp(name, "localstorage"))
		plan->localstorage = true;
	else if (names_a_plugin(name))
		add_plugin(&plan->how, name);
	else if (names_a_policy(name))
		add_flag(plan, "policy", name);
	else
		fatal("--filter %s is not known; use " FILTER_NAMES, name);
}

static void choose_rules(struct plan *plan, const struct base_rules *rules)
{
	plan->jailed = (!rules && !plan->how.policy.size) || plan->flags.count ||
		       plan->localstorage || plan->log;
	rules = rules ?: base_rules_find("base-mpk");
	if (plan->jailed && !rules->guard_calls)
		fatal("a jail cannot hold without the base rules; leave out --filter none");
	if (plan->how.policy.size && !rules->guard_calls)
		fatal("a plugin cannot hold without the base rules; leave out --filter none");
	if (plan->storage && !plan->localstorage)
		fatal("--storage goes with --filter localstorage");
	if (rules->warning)
		say("%s", rules->warning);
	plan->how.config.guard_calls = rules->guard_calls;
	plan->how.config.guard_code = rules->guard_code;
}

static const char *variable(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	/* A copy, as the environment is wiped. */
	return value && *value ? strdup(value) : fallback;
}

void plan_read(struct plan *plan, const struct command *command, int argc, char **argv)
{
	const struct base_rules *rules = NULL;
	int option;

	plan->flags.at = calloc(argc, sizeof(*plan->flags.at));
	plan->how.mechanism = variable("MECHANISM", "auto");
	if (!plan->flags.at || !plan->how.mechanism)
		fatal("out of memory");
	while ((option = next_option(command, argc, argv, options)) != -1) {
		if (option >= FIRST_KEY && !strcmp(optarg, "--"))
			fatal("--%s needs a value before --; write ./-- for a file of that name",
			      options[option - FIRST_KEY].name);
		if (option >= FIRST_KEY)
			add_flag(plan, options[option - FIRST_KEY].name, optarg);
		else if (option == 'f')
			choose_filter(plan, optarg, &rules);
		else if (option == 's')
			plan->storage = optarg;
		else if (option == 'm')
			plan->how.mechanism = *optarg ? optarg : "auto";
		else if (option == 'l')
			plan->log = optarg;
		else if (option == 'o')
			plan->output = optarg;
		else
			plan->spec.debug = plan->how.config.log_denials = true;
	}
	if (optind == argc)
		fatal("there is no command to run; see jenny %s --help", command->name);
	if (!strcmp(plan->how.mechanism, "none"))
		fatal("the mechanism none would confine nothing; use auto, or run the command without jenny");
	plan->command = argv + optind;
	choose_rules(plan, rules);
	if (!plan->storage)
		plan->storage = variable(STORAGE_VARIABLE, NULL);
	plan->spec.find_host = find_host;
	plan_try(plan, apply_flags);
}
