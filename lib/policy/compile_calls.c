/*
 * Rules on calls become programs: first every redirect in its order, then terminate, skip and
 * allow, then the default. A step is made after those that it leads to, and at the end the
 * table is turned round.
 */
#include "policy/calls.h"
#include "policy/compile.h"
#include "syscall/args.h"

#define SET_MIN 4 /* rules on paths from which one lookup beats a chain of tests */

static u32 origin_of(struct blob *blob, struct place place)
{
	const char *text =
		place.line ? spec_print(blob->spec, "%s:%d", place.file, place.line) : "";

	return blob_string(blob, text, strlen(text));
}

static const char *resolve(struct blob *blob, const char *path)
{
	return walk(blob, spec_absolute(blob->spec, path), 0).path;
}

static struct policy_operand operand_of(struct blob *blob, const struct value *value,
					bool is_prefix)
{
	struct policy_operand operand = value->operand;
	const char *text = value->text;

	if (text && value->is_path) {
		bool slash = is_prefix && *text && text[strlen(text) - 1] == '/';

		text = resolve(blob, text);
		text = spec_print(blob->spec, "%s%s", text, slash && text[1] ? "/" : "");
	}
	if (text)
		operand.value = blob_string(blob, text, strlen(text));
	return operand;
}

static u32 add_step(struct blob *blob, struct policy_step step)
{
	*list_add(blob->spec, &blob->steps) = step;
	return blob->steps.count - 1;
}

static u32 emit(struct blob *blob, const struct test *test, u32 yes, u32 no, u32 origin,
		bool is_prefix)
{
	struct policy_step step;

	if (!test)
		return yes;
	if (test->op == TEST_NOT)
		return emit(blob, test->left, no, yes, origin, false);
	if (test->op == TEST_AND)
		return emit(blob, test->left, emit(blob, test->right, yes, no, origin, false), no,
			    origin, false);
	if (test->op == TEST_OR)
		return emit(blob, test->left, yes, emit(blob, test->right, yes, no, origin, false),
			    origin, false);
	is_prefix |= test->op == STEP_STARTS_WITH;
	step = (struct policy_step){ .op = test->op, .yes = yes, .no = no, .origin = origin };
	step.a = operand_of(blob, &test->a, is_prefix);
	step.b = operand_of(blob, &test->b, is_prefix);
	step.c = operand_of(blob, &test->c, is_prefix);
	return add_step(blob, step);
}

static u32 emit_verdict(struct blob *blob, const struct verdict *verdict)
{
	struct policy_step step = { .op = STEP_ALLOW, .origin = origin_of(blob, verdict->place) };

	if (verdict->action == ACTION_TERMINATE)
		step.op = STEP_TERMINATE;
	if (verdict->action == ACTION_SKIP) {
		step.op = STEP_SKIP;
		step.a.value = -(long)verdict->error;
	}
	return add_step(blob, step);
}

static bool names_a_path(const struct call_rule *rule)
{
	return !rule->change && rule->test->b.is_path &&
	       (rule->test->op == STEP_EQUAL || rule->test->op == STEP_BENEATH);
}

static bool is_alike(const struct call_rule *a, const struct call_rule *b)
{
	return names_a_path(a) && names_a_path(b) && a->global == b->global &&
	       !strcmp(a->key, b->key) && a->test->a.operand.kind == b->test->a.operand.kind &&
	       a->test->a.operand.arg == b->test->a.operand.arg;
}

static u32 emit_set(struct blob *blob, const struct call_rule *first, size_t count, u32 yes, u32 no)
{
	u32 root = blob_root(blob);
	struct policy_step step = { STEP_IN_SET, yes, no, .a = first->test->a.operand,
				    .b.value = root };

	for (const struct call_rule *rule = first; rule < first + count; rule++) {
		u32 index;
		struct policy_node *node;

		blob->spec->place = rule->verdict.place;
		index = blob_path(blob, root, resolve(blob, rule->test->b.text));
		node = &blob_node(blob, index)->out;
		node->own = RIGHT_LOOKUP;
		if (rule->test->op == STEP_BENEATH) {
			node->flags = NODE_TREE;
			node->rights = RIGHT_LOOKUP;
		}
	}
	return add_step(blob, step);
}

/* Puts @count rules that are alike before @next. */
static u32 emit_rules(struct blob *blob, const struct call_rule *rule, size_t count, u32 next)
{
	u32 then, origin = origin_of(blob, rule->verdict.place);

	blob->spec->place = rule->verdict.place;
	then = rule->change ? emit(blob, rule->change, next, 0, origin,
				   rule->test->op == STEP_STARTS_WITH) :
			      emit_verdict(blob, &rule->verdict);
	then = count > 1 ? emit_set(blob, rule, count, then, next) :
			   emit(blob, rule->test, then, next, origin, false);
	return emit(blob, rule->modes, then, next, origin, false);
}

static u32 emit_action(struct blob *blob, const struct call_program *program, enum action action,
		       bool with_global, u32 next)
{
	for (size_t end = program->rules.count, count; end; end -= count) {
		const struct call_rule *last = &program->rules.at[end - 1];

		count = 1;
		if (last->verdict.action != action || (last->global && !with_global))
			continue;
		while (count < end && is_alike(last, last - count))
			count++;
		count = count < SET_MIN ? 1 : count;
		next = emit_rules(blob, last + 1 - count, count, next);
	}
	return next;
}

static bool has_section(const struct call_rules *rules, long nr)
{
	return rules->call[nr].half[0].section.line || rules->call[nr].half[1].section.line;
}

/* Whether the policy has its own word on the call, and does not leave it to the default. */
static bool is_spoken_of(const struct call_rules *rules, long nr)
{
	return rules->otherwise.action <= ACTION_ALLOW || rules->call[nr].listed.action ||
	       has_section(rules, nr);
}

/* A call runs the program of its old form too, and a redirect must not be made twice. */
static bool takes_global(const struct call_rules *rules, long nr, int half)
{
	bool left_out = false, covered = false;

	if (!rules->call[nr].half[half].rules.count || !is_spoken_of(rules, nr))
		return false;
	for (long old = 0; old < SYSCALL_COUNT; old++) {
		if (old == nr || !view_covers(old, nr))
			continue;
		covered |= rules->call[old].half[half].rules.count > 0;
		left_out |= !is_spoken_of(rules, old);
	}
	return left_out || !covered;
}

static u32 emit_program(struct blob *blob, const struct call_rules *rules, long nr, int half)
{
	const struct call_program *program = &rules->call[nr].half[half];
	const struct verdict *listed = &rules->call[nr].listed;
	bool with_global = takes_global(rules, nr, half);
	u32 step;

	blob->spec->place = program->section;
	if (program->section.line && !program->otherwise.action)
		spec_fail(blob->spec,
			  "the section has no default; add default: allow, skip or terminate");
	if (!half && listed->action > ACTION_ALLOW)
		return emit_verdict(blob, listed);
	if (!program->section.line && !with_global &&
	    (half || (!listed->action && !has_section(rules, nr))))
		return 0;
	step = emit_verdict(blob, program->section.line ? &program->otherwise :
				  half			? &(struct verdict){ 0 } :
							  listed);
	for (int action = ACTION_ALLOW; action <= ACTION_REDIRECT; action++)
		step = emit_action(blob, program, action, with_global, step);
	return step;
}

static u32 turned(const struct blob *blob, u32 step)
{
	return step ? blob->steps.count - step : 0;
}

static void turn_round(struct blob *blob)
{
	struct policy_step *steps = blob->steps.at;

	for (u32 i = 1; i < turned(blob, i); i++) {
		struct policy_step other = steps[turned(blob, i)];

		steps[turned(blob, i)] = steps[i];
		steps[i] = other;
	}
	for_each(step, &blob->steps) {
		step->yes = turned(blob, step->yes);
		step->no = turned(blob, step->no);
	}
	for_each(call, &blob->calls) {
		call->before = turned(blob, call->before);
		call->after = turned(blob, call->after);
	}
	blob->head.otherwise = turned(blob, blob->head.otherwise);
}

void compile_calls(struct blob *blob)
{
	const struct call_rules *rules = blob->spec->calls;

	if (rules->otherwise.action > ACTION_ALLOW)
		blob->head.otherwise = emit_verdict(blob, &rules->otherwise);
	for (long nr = 0; nr < SYSCALL_COUNT; nr++) {
		struct policy_call call = { emit_program(blob, rules, nr, 0),
					    emit_program(blob, rules, nr, 1) };

		*list_add(blob->spec, &blob->calls) = call;
	}
	turn_round(blob);
}
