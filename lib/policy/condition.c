/* The conditions and changes in rules on calls. */
#include <ctype.h>
#include <stdlib.h>

#include "policy/calls.h"
#include "policy/text.h"

#define TERMS_MAX 256 /* in one rule; it bounds the recursion too */

static bool take(struct reading *reading, const char *token)
{
	return text_take(reading->spec, &reading->at, token);
}

static void expect(struct reading *reading, const char *token)
{
	if (!take(reading, token))
		text_fail_before(reading->spec, token, reading->at);
}

static struct test *test_new(struct spec *spec, int op, struct value a, struct value b)
{
	struct test *test = spec_alloc(spec, sizeof(*test));

	*test = (struct test){ .op = op, .a = a, .b = b };
	return test;
}

const struct test *test_join(struct spec *spec, int op, const struct test *left,
			     const struct test *right)
{
	struct test *test;

	if (!left)
		return right;
	test = spec_alloc(spec, sizeof(*test));
	*test = (struct test){ .op = op, .left = left, .right = right };
	return test;
}

static struct value number(u64 value)
{
	return (struct value){ .operand = { .kind = OPERAND_NUMBER, .value = value } };
}

const struct test *test_bits(struct spec *spec, struct value value, u64 mask, u64 bits)
{
	struct test *test = test_new(spec, STEP_HAS_BITS, value, number(bits));

	test->c = number(mask);
	return test;
}

static bool is_text(struct value value)
{
	return value.operand.kind >= OPERAND_STRING;
}

static bool is_path(struct value value)
{
	return value.operand.kind == OPERAND_PATH || value.operand.kind == OPERAND_FD_PATH;
}

static void require(struct reading *reading, bool condition, const char *cause)
{
	if (!condition && !reading->missing)
		spec_fail(reading->spec, "%s", cause);
}

static bool read_constant(struct reading *reading, u64 *result)
{
	struct spec *spec = reading->spec;
	const char *at = reading->at;
	bool negative = text_take(spec, &at, "-");
	const char *word = text_word(spec, &at);
	char *end;

	reading->at += strspn(reading->at, " \t\n");
	if (isdigit((u8)*word)) {
		errno = 0;
		*result = strtoull(word, &end, 0);
		if (*end || errno)
			spec_fail(spec, "%.*s is not a number of 64 bits", SHOWN, word);
	} else if (!constant_find(word, result)) {
		return false;
	}
	*result = negative ? -*result : *result;
	reading->at = at;
	return true;
}

/* A | B | C. False if no constant comes next. */
static bool read_constants(struct reading *reading, u64 *result)
{
	u64 more;

	if (!read_constant(reading, result))
		return false;
	while (!starts_with(reading->at + strspn(reading->at, " \t\n"), "||") &&
	       take(reading, "|")) {
		if (!read_constant(reading, &more))
			spec_fail(reading->spec, "a constant must follow |");
		*result |= more;
	}
	return true;
}

static struct value argument(struct reading *reading, const char *name)
{
	struct value value = { 0 };
	int count =
		argument_find(reading->nr, text_fold(reading->spec, name), reading->choice, &value);

	if (!*name)
		text_fail_before(reading->spec, "an argument or a number", reading->at);
	if (!count && !reading->missing)
		reading->missing = name;
	reading->choices = max(reading->choices, count);
	return value;
}

static struct value read_string(struct reading *reading)
{
	struct value value = { .operand.kind = OPERAND_STRING };
	size_t length;

	value.text = text_string(reading->spec, &reading->at, &length);
	if (strlen(value.text) != length)
		spec_fail(reading->spec, "a string cannot hold \\x00");
	return value;
}

static struct value read_hard_limit(struct reading *reading)
{
	struct value value;

	expect(reading, "(");
	if (take(reading, "pid"))
		expect(reading, ",");
	value = argument(reading, text_word(reading->spec, &reading->at));
	require(reading, value.operand.kind == OPERAND_ARG, "getHardLimit() takes the resource");
	value.operand = (struct policy_operand){ OPERAND_HARD_LIMIT, .arg = value.operand.arg };
	expect(reading, ")");
	return value;
}

static struct value read_value(struct reading *reading)
{
	struct spec *spec = reading->spec;
	struct value value = number(0);
	const char *name;

	text_skip_space(spec, &reading->at);
	if (*reading->at == '"')
		return read_string(reading);
	if (read_constants(reading, &value.operand.value))
		return value;
	if (take(reading, "getHardLimit"))
		return read_hard_limit(reading);
	if (take(reading, "return")) {
		require(reading, reading->after, "return exists only in a section [CALL:after]");
		return (struct value){ .operand = { OPERAND_RESULT, .is_signed = true } };
	}
	value = argument(reading, text_word(spec, &reading->at));
	if (!take(reading, "->"))
		return value;
	name = text_fold(spec, text_word(spec, &reading->at));
	if (!reading->missing && !field_find(reading->nr, name, &value))
		reading->missing = spec_print(spec, "such field as ->%s", name);
	return value;
}

static const struct predicate {
	char name[12];
	int op;
} predicates[] = {
	{ "starts_with", STEP_STARTS_WITH },
	{ "ends_with", STEP_ENDS_WITH },
	{ "contains", STEP_CONTAINS },
	{ "equals", STEP_EQUAL },
};

/* Takes [dir_|fd_path_]PREDICATE if it comes next. */
static const struct predicate *take_predicate(struct reading *reading, bool *dir, bool *fd)
{
	const char *at = reading->at + strspn(reading->at, " \t\n");

	*dir = !strncasecmp(at, "dir_", 4);
	*fd = !strncasecmp(at, "fd_path_", 8);
	at += *dir ? 4 : *fd ? 8 : 0;
	for (size_t i = 0; i < ARRAY_SIZE(predicates); i++) {
		if (*at != ' ' && text_take(reading->spec, &at, predicates[i].name)) {
			text_skip_space(reading->spec, &reading->at);
			reading->at = at;
			return &predicates[i];
		}
	}
	return NULL;
}

static struct test *text_test(struct reading *reading, int op, struct value a, struct value b)
{
	require(reading, is_text(a) && a.operand.kind != OPERAND_STRING && b.text,
		"text is compared as in: path == \"/a\", or buf contains(\"a\")");
	require(reading, b.text && (*b.text || op == STEP_EQUAL), "the string is empty");
	b.is_path = is_path(a) && op != STEP_ENDS_WITH && op != STEP_CONTAINS;
	return test_new(reading->spec, op, a, b);
}

/* NULL if no predicate comes next. With no @subject, the key's or the predicate's own is meant. */
static const struct test *read_predicate(struct reading *reading, const struct value *subject)
{
	bool dir, fd;
	const struct predicate *predicate = take_predicate(reading, &dir, &fd);
	const char *usual = dir ? "path" : fd ? "fd" : "buf";
	struct value a, b;

	if (!predicate)
		return NULL;
	a = subject ? *subject : argument(reading, *reading->subject ? reading->subject : usual);
	if (fd) {
		require(reading, a.operand.kind == OPERAND_ARG, "fd_path_ tests take a descriptor");
		a.operand = (struct policy_operand){ OPERAND_FD_PATH, .arg = a.operand.arg };
	}
	require(reading, !dir || is_path(a), "dir_ tests take a path");
	expect(reading, "(");
	b = read_string(reading);
	expect(reading, ")");
	if ((dir || fd) && predicate->op == STEP_STARTS_WITH)
		return text_test(reading, STEP_BENEATH, a, b);
	return text_test(reading, predicate->op, a, b);
}

static const struct test *equality(struct reading *reading, struct value a, struct value b)
{
	if (is_text(a) || is_text(b))
		return text_test(reading, STEP_EQUAL, a, b);
	if (a.mask && b.operand.kind == OPERAND_NUMBER)
		return test_bits(reading->spec, a, a.mask | b.operand.value, b.operand.value);
	return test_new(reading->spec, STEP_EQUAL, a, b);
}

static const struct test *less(struct reading *reading, struct value a, struct value b)
{
	require(reading, !is_text(a) && !is_text(b), "only numbers have an order");
	if (a.operand.kind == OPERAND_NUMBER)
		a.operand.is_signed = b.operand.is_signed;
	return test_new(reading->spec, STEP_LESS, a, b);
}

static const struct test *negate(struct reading *reading, const struct test *test)
{
	return test_join(reading->spec, TEST_NOT, test, NULL);
}

/* "a & MASK" alone asks for any of the bits. */
static const struct test *read_masked(struct reading *reading, struct value a)
{
	bool grouped = take(reading, "("), equal;
	u64 mask = 0, bits = 0;

	require(reading, read_constants(reading, &mask) && !is_text(a),
		"& takes a number and a constant");
	if (grouped)
		expect(reading, ")");
	equal = take(reading, "==");
	if (equal || take(reading, "!="))
		require(reading, read_constants(reading, &bits),
			"masked bits are compared with a constant");
	if (equal)
		return test_bits(reading->spec, a, mask, bits);
	return negate(reading, test_bits(reading->spec, a, mask, bits));
}

static const struct test *read_comparison(struct reading *reading)
{
	const struct test *test = read_predicate(reading, NULL);
	struct value a;

	if (test)
		return test;
	a = read_value(reading);
	if (take(reading, "=="))
		return equality(reading, a, read_value(reading));
	if (take(reading, "!="))
		return negate(reading, equality(reading, a, read_value(reading)));
	if (take(reading, "<="))
		return negate(reading, less(reading, read_value(reading), a));
	if (take(reading, ">="))
		return negate(reading, less(reading, a, read_value(reading)));
	if (take(reading, "<"))
		return less(reading, a, read_value(reading));
	if (take(reading, ">"))
		return less(reading, read_value(reading), a);
	if (!starts_with(reading->at + strspn(reading->at, " \t\n"), "&&") && take(reading, "&"))
		return read_masked(reading, a);
	test = read_predicate(reading, &a);
	if (!test)
		text_fail_before(reading->spec,
				 "a comparison, or a test such as dir_starts_with(),", reading->at);
	return test;
}

static const struct test *read_term(struct reading *reading)
{
	const struct test *test;

	if (++reading->terms > TERMS_MAX)
		spec_fail(reading->spec, "the rule has more than %d terms; split it at a comma",
			  TERMS_MAX);
	if (take(reading, "not") || take(reading, "!"))
		return negate(reading, read_term(reading));
	if (!take(reading, "("))
		return read_comparison(reading);
	test = condition_read(reading);
	expect(reading, ")");
	return test;
}

const struct test *condition_read(struct reading *reading)
{
	const struct test *any = NULL;

	do {
		const struct test *all = NULL;

		do {
			all = test_join(reading->spec, TEST_AND, all, read_term(reading));
		} while (take(reading, "&&") || take(reading, "and"));
		any = test_join(reading->spec, TEST_OR, any, all);
	} while (take(reading, "||") || take(reading, "or"));
	return any;
}

static const struct test *read_replacement(struct reading *reading, const struct test *match)
{
	struct test *change = test_new(reading->spec, STEP_REPLACE_START, match->a, match->b);

	require(reading, match->b.text && match->a.operand.kind != OPERAND_FD_PATH,
		"=> follows one test of a path or a buffer; otherwise write CONDITION: NAME = VALUE");
	change->c = read_string(reading);
	change->c.is_path = match->b.is_path;
	if (match->op == STEP_ENDS_WITH)
		change->op = STEP_REPLACE_END;
	else if (match->op == STEP_CONTAINS)
		change->op = STEP_REPLACE_ALL;
	return change;
}

const struct test *change_read(struct reading *reading, const struct test *condition)
{
	struct value target, value;
	u8 kind;

	if (take(reading, "=>"))
		return read_replacement(reading, condition);
	if (!take(reading, ":"))
		spec_fail(reading->spec, "a redirect ends with => \"text\" or with : NAME = VALUE");
	target = read_value(reading);
	if (!take(reading, "=>"))
		expect(reading, "=");
	value = read_value(reading);
	kind = target.operand.kind;
	require(reading,
		kind != OPERAND_NUMBER && kind != OPERAND_STRING && kind != OPERAND_HARD_LIMIT,
		"only an argument, a field or return can be changed");
	require(reading, is_text(target) ? !!value.text : !is_text(value),
		"a text takes a string, and a number takes a number");
	require(reading, !reading->after || (kind != OPERAND_ARG && kind != OPERAND_PATH),
		"after the call it is too late to change an argument");
	value.is_path = is_path(target);
	return test_new(reading->spec, STEP_SET, target, value);
}
