/* jenny check FILE: compiles a policy as a run would, and says what it means. */
#include "cli/plan.h"
#include "policy/calls.h"
#include "policy/settings.h"

static const char *const grants[] = {
	[GRANT_SEE] = "see",
	[GRANT_READ] = "read and run",
	[GRANT_WRITE] = "read, run and change",
	[GRANT_CONNECT] = "connect to",
	[GRANT_BIND] = "listen on",
	[GRANT_DENY] = "never use",
};

static void explain_paths(const struct spec *spec)
{
	if (spec->any_path)
		print("may use every path, host, process and variable, unless a line below says otherwise");
	else if (spec->system || !spec->bare)
		print("may read and run the system's files, but not its secrets");
	if (!spec->any_path && !spec->bare)
		print("has a private /tmp, /var/tmp and /dev/shm");
	for_each(rule, &spec->paths)
		if (!rule->built_in && grants[rule->grant] && rule->place.line)
			print("may %s %s%s%s", grants[rule->grant], rule->path,
			      rule->shown_at ? ", shown at " : "", rule->shown_at ?: "");
}

static void explain_peers(const struct spec *spec)
{
	static const char *const verbs[] = { "connect to", "listen on", "accept only" };
	char address[ADDRESS_TEXT_SIZE];

	if (!spec->peers.count && !spec->any_peer)
		print("has no network");
	for_each(peer, &spec->peers)
		print("may %s %s", verbs[peer->direction], peer->text);
	for_each(host, &spec->hosts)
		if (strcmp(host->name, "localhost") != 0)
			print("knows %s as %s", host->name, address_text(host->address, address));
}

static void explain_process(const struct spec *spec)
{
	for_each(variable, &spec->variables)
		print("gets the variable %s", *variable);
	for_each(fd, &spec->descriptors)
		print("gets descriptor %d", *fd);
	if (spec->milliseconds)
		print("ends after %lu ms", spec->milliseconds);
	if (spec->memory)
		print("has %lu KB of address space in each process", spec->memory >> 10);
	if (spec->processes)
		print("has at most %lu processes", spec->processes);
}

static void explain_verdict(const char *name, const char *when, const struct verdict *verdict)
{
	static const char *const words[] = { "", "allow", "skip with ", "terminate" };

	if (verdict->action)
		print("%s%s: %s%s", name, when, words[verdict->action],
		      verdict->action == ACTION_SKIP ? strerrorname_np(verdict->error) : "");
}

static const char *one_line(struct spec *spec, const char *text)
{
	char *result = spec_copy(spec, text, strlen(text));

	for (char *c = result; (c = strchr(c, '\n'));)
		*c = ' ';
	return result;
}

static void explain_program(struct spec *spec, const char *name, const struct call_program *program)
{
	static const enum action order[] = { ACTION_REDIRECT, ACTION_TERMINATE, ACTION_SKIP,
					     ACTION_ALLOW };

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		for_each(rule, &program->rules)
			if (rule->verdict.action == order[i] && !rule->repeats)
				print("%s: %s: %s", name, rule->key, one_line(spec, rule->text));
	explain_verdict(name, program->rules.count ? ", otherwise" : "", &program->otherwise);
}

static void explain_calls(struct spec *spec, const struct call_rules *rules)
{
	for (long nr = 0; nr < SYSCALL_COUNT; nr++) {
		const char *name = syscall_find(nr)->name;

		if (!name)
			continue;
		if (rules->call[nr].listed.action > ACTION_ALLOW ||
		    !rules->call[nr].half[0].section.line)
			explain_verdict(name, "", &rules->call[nr].listed);
		if (rules->call[nr].listed.action > ACTION_ALLOW)
			continue;
		explain_program(spec, name, &rules->call[nr].half[0]);
		explain_program(spec, spec_print(spec, "after %s", name), &rules->call[nr].half[1]);
	}
	explain_verdict("every other call", "", &rules->otherwise);
}

static void explain(struct spec *spec, void *data)
{
	const struct plan *plan = data;

	jail_begin(spec);
	spec_include(spec, *plan->command);
	policy_compile(spec, &(struct occasion){ 0 });
	explain_paths(spec);
	explain_peers(spec);
	explain_process(spec);
	if (spec->calls)
		explain_calls(spec, spec->calls);
}

void explain_policy(char **path)
{
	static struct plan plan = { .spec.find_host = find_host };

	plan.command = path;
	plan_try(&plan, explain);
}
