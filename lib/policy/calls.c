/* The sections and keys of Downright's language. */
#include <fcntl.h>

#include "policy/calls.h"
#include "policy/text.h"

static const struct {
	char word[10];
	enum action action;
} actions[] = {
	{ "allow", ACTION_ALLOW },    { "modify", ACTION_ALLOW },
	{ "skip", ACTION_SKIP },      { "terminate", ACTION_TERMINATE },
	{ "trap", ACTION_TERMINATE }, { "redirect", ACTION_REDIRECT },
};

static enum action action_find(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcasecmp(word, actions[i].word))
			return actions[i].action;
	return ACTION_NONE;
}

bool calls_end_key(const char *word)
{
	return action_find(word) || !strcmp(word, "default") || !strcmp(word, "debug") ||
	       starts_with(word, "default_action");
}

static struct call_rules *rules_of(struct spec *spec)
{
	if (!spec->calls)
		spec->calls = spec_alloc(spec, sizeof(*spec->calls));
	return spec->calls;
}

static void expect_end(struct spec *spec, const char *at)
{
	text_skip_space(spec, &at);
	if (*at)
		spec_fail(spec, "'%.*s' makes no sense here", 40, at);
}

/* ACTION, or ACTION(MODES, ERRNO) with either part. @modes is NULL where there can be none. */
static struct verdict read_verdict(struct spec *spec, const char *at, const char **modes)
{
	const char *word = text_word(spec, &at);
	struct verdict verdict = { action_find(word), ENOSYS, spec->place };

	if (!verdict.action || (verdict.action == ACTION_REDIRECT && !modes))
		spec_fail(spec, "'%.*s' is not an action; use allow, skip%s", SHOWN, word,
			  modes ? ", terminate or redirect" : " or terminate");
	if (text_take(spec, &at, "(")) {
		do {
			word = text_word(spec, &at);
			if (modes && *word && !word[strspn(word, "rwc")])
				*modes = spec_print(spec, "%s%s", *modes, word);
			else if (verdict.action == ACTION_SKIP && error_find(word))
				verdict.error = error_find(word);
			else
				spec_fail(
					spec,
					"'%.*s' is neither a mode (r, w, c) nor an error for skip",
					SHOWN, word);
		} while (text_take(spec, &at, ","));
		if (!text_take(spec, &at, ")"))
			spec_fail(spec, "a ) is missing");
	}
	expect_end(spec, at);
	return verdict;
}

static void tighten(struct verdict *verdict, struct verdict other)
{
	if (other.action > verdict->action)
		*verdict = other;
}

static void list_calls(struct spec *spec, struct verdict verdict, const char *at, bool counts)
{
	do {
		const char *name = text_fold(spec, text_word(spec, &at));
		long nr = syscall_number(name);

		if (nr < 0)
			spec_fail(spec, "'%.*s' is not a system call", 40, *name ? name : at);
		verdict.place = spec->place;
		if (counts)
			tighten(&rules_of(spec)->call[nr].listed, verdict);
		text_take(spec, &at, ",");
		text_skip_space(spec, &at);
	} while (*at);
}

static bool read_switch(struct spec *spec, const char *value)
{
	static const char words[][6] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(value, words[i]))
			return i % 2;
	spec_fail(spec, "'%.*s' is neither true nor false", SHOWN, value);
}

/* There is no tracer to confine, so its keys are only checked. */
bool calls_set_general(struct spec *spec, const char *key, const char *value)
{
	if (!strcmp(key, "debug"))
		spec->debug = read_switch(spec, value);
	else if (!strcmp(key, "default_action"))
		tighten(&rules_of(spec)->otherwise, read_verdict(spec, value, NULL));
	else if (!strcmp(key, "default_action_tracer"))
		read_verdict(spec, value, NULL);
	else if (text_take(spec, &key, "syscall"))
		list_calls(spec, read_verdict(spec, key, NULL), value, true);
	else if (text_take(spec, &key, "tracer"))
		list_calls(spec, read_verdict(spec, key, NULL), value, false);
	else
		return false;
	return true;
}

void calls_open_section(struct spec *spec, const char *name, struct call_section *section)
{
	const char *colon = strchrnul(name, ':'), *call = spec_copy(spec, name, colon - name);
	bool global = !strcmp(call, "global");

	section->nr = global ? GLOBAL_SECTION : syscall_number(call);
	section->after = !strcmp(colon, ":after");
	if ((section->nr < 0 && !global) || (*colon && !section->after))
		spec_fail(
			spec,
			"[%s] is not a section; use general, paths, network, process, global, CALL or CALL:after",
			name);
	if (!global)
		rules_of(spec)->call[section->nr].half[section->after].section = spec->place;
}

/* An allow needs all that the open does to be among @modes; any other rule needs one thing. */
static const struct test *modes_test(struct reading *reading, const char *modes, bool allows)
{
	struct spec *spec = reading->spec;
	const struct test *any = NULL, *uses[3];
	struct value flags;

	if (!*modes)
		return NULL;
	if ((reading->nr != NR_open && reading->nr != NR_openat) ||
	    !argument_find(reading->nr, "flags", 0, &flags)) {
		reading->missing = "(r), (w) or (c)";
		return NULL;
	}
	uses[0] = test_join(spec, TEST_NOT, test_bits(spec, flags, O_ACCMODE, O_WRONLY), NULL);
	uses[1] = test_join(spec, TEST_NOT, test_bits(spec, flags, O_ACCMODE | O_TRUNC, 0), NULL);
	uses[2] = test_join(spec, TEST_NOT,
			    test_bits(spec, flags, O_CREAT | (O_TMPFILE & ~O_DIRECTORY), 0), NULL);
	for (int i = 0; i < 3; i++)
		if (!strchr(modes, "rwc"[i]) == allows)
			any = test_join(spec, TEST_OR, any, uses[i]);
	return allows && any ? test_join(spec, TEST_NOT, any, NULL) : any;
}

static void keep(struct reading *reading, const struct call_rule *rule)
{
	struct spec *spec = reading->spec;

	if (!reading->missing)
		*list_add(spec, &rules_of(spec)->call[reading->nr].half[reading->after].rules) =
			*rule;
}

/* Where two arguments share a name, an allow needs both, and any other rule needs either. */
static void read_rule(struct reading *reading, struct call_rule rule)
{
	struct spec *spec = reading->spec;
	const char *start = reading->at;
	enum action action = rule.verdict.action;

	rule.verdict.place = spec->place;
	reading->choices = 1;
	for (reading->choice = 0; reading->choice < reading->choices; reading->choice++) {
		const struct test *test;

		reading->at = start;
		reading->terms = 0;
		spec->place = rule.verdict.place;
		test = condition_read(reading);
		if (action == ACTION_REDIRECT)
			rule.change = change_read(reading, test);
		rule.text = spec_copy(spec, start, reading->at - start);
		rule.test =
			test_join(spec, TEST_AND, action == ACTION_ALLOW ? rule.test : NULL, test);
		rule.repeats = reading->choice && action != ACTION_ALLOW;
		if (action != ACTION_ALLOW)
			keep(reading, &rule);
	}
	if (action == ACTION_ALLOW)
		keep(reading, &rule);
}

/* Reads the next rule for each call of the section. Returns where it ends. */
static const char *add_rule(const struct reading *first, struct call_rule rule, const char *modes)
{
	struct spec *spec = first->spec;
	const struct place place = spec->place;
	struct reading reading;
	bool bound = false;
	long nr = rule.global ? 0 : first->nr;

	do {
		reading = *first;
		reading.nr = nr;
		spec->place = place;
		rule.modes = modes_test(&reading, modes, rule.verdict.action == ACTION_ALLOW);
		read_rule(&reading, rule);
		bound |= !reading.missing;
	} while (rule.global && ++nr < SYSCALL_COUNT);
	if (!bound && rule.global)
		spec_fail(spec, "no call has all the arguments that this rule names");
	if (!bound)
		spec_fail(spec,
			  "%s has no %.*s; use path, fd, buf, arg0 to arg5, a constant or a number",
			  syscall_find(nr)->name, SHOWN, reading.missing);
	return reading.at;
}

void calls_add_rules(struct spec *spec, const struct call_section *section, const char *key,
		     const char *value)
{
	struct reading reading = { spec, value, section->nr, section->after, .subject = "" };
	struct call_rule rule = { .key = key, .global = section->nr == GLOBAL_SECTION };
	const char *rest = key, *word = text_word(spec, &rest), *modes = "";

	if (!strcmp(key, "default") && rule.global)
		spec_fail(spec, "[global] has no default; set default_action in [general]");
	if (!strcmp(key, "default")) {
		tighten(&rules_of(spec)->call[section->nr].half[section->after].otherwise,
			read_verdict(spec, value, NULL));
		return;
	}
	if (*rest && !action_find(word))
		reading.subject = word;
	rule.verdict = read_verdict(spec, *reading.subject ? rest : key, &modes);
	text_skip_space(spec, &reading.at);
	do {
		reading.at = add_rule(&reading, rule, modes);
		if (!text_take(spec, &reading.at, ","))
			expect_end(spec, reading.at);
		text_skip_space(spec, &reading.at);
	} while (*reading.at);
}
