/* Rules on calls: Downright's language. */
#ifndef JENNY_POLICY_CALLS_H
#define JENNY_POLICY_CALLS_H

#include "filters/policy/format.h"
#include "policy/spec.h"
#include "syscall/table.h"

#define GLOBAL_SECTION (-1)

/* Of two that apply, the later one holds. */
enum action {
	ACTION_NONE,
	ACTION_ALLOW,
	ACTION_SKIP,
	ACTION_TERMINATE,
	ACTION_REDIRECT,
};

struct verdict {
	enum action action;
	int error;
	struct place place;
};

struct value {
	struct policy_operand operand;
	u64 mask; /* of the bits that count, or 0 */
	const char *text; /* for OPERAND_STRING */
	bool is_path; /* a text that is resolved when the policy is compiled */
};

enum {
	TEST_NOT = STEP_COUNT,
	TEST_AND,
	TEST_OR,
};

/* A step of the compiled form, or a join of @left and @right. */
struct test {
	int op;
	struct value a, b, c;
	const struct test *left, *right;
};

struct call_rule {
	struct verdict verdict;
	const struct test *modes, *test; /* both must hold; @modes may be NULL */
	const struct test *change; /* for ACTION_REDIRECT */
	const char *key, *text; /* as written */
	bool global;
	bool repeats; /* the rule before it, for another argument of the same name */
};

struct call_program {
	struct place section; /* no line if there is none */
	struct verdict otherwise;
	LIST(struct call_rule) rules;
};

struct call_rules {
	struct verdict otherwise;
	struct {
		struct verdict listed;
		struct call_program half[2]; /* before and after */
	} call[SYSCALL_COUNT];
};

struct call_section {
	long nr;
	bool after;
};

void calls_open_section(struct spec *spec, const char *name, struct call_section *section);
void calls_add_rules(struct spec *spec, const struct call_section *section, const char *key,
		     const char *value);

/* False if @key is not one of Downright's for [General]. */
bool calls_set_general(struct spec *spec, const char *key, const char *value);
bool calls_end_key(const char *word);

/* One reading of a rule, for one call. In condition.c. */
struct reading {
	struct spec *spec;
	const char *at;
	long nr;
	bool after;
	const char *subject; /* from the key, or "" */
	int choice, choices; /* which of the arguments that share a name is meant */
	const char *missing; /* a name that this call does not have */
	int terms;
};

const struct test *condition_read(struct reading *reading);
const struct test *change_read(struct reading *reading, const struct test *condition);
const struct test *test_join(struct spec *spec, int op, const struct test *left,
			     const struct test *right);
const struct test *test_bits(struct spec *spec, struct value value, u64 mask, u64 bits);

/* In names.c. The first returns how many arguments have the name, and gives the @choice-th. */
int argument_find(long nr, const char *name, int choice, struct value *value);
bool field_find(long nr, const char *name, struct value *value);
bool constant_find(const char *name, u64 *value);
int error_find(const char *name);

#endif
