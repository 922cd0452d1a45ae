/* An installed tree works after a move, and its manual is complete and true. */
#include "script.h"

#define MANUAL(name) SCRIPT(name, "$BUILD/tests/test_manual.files/check " #name)

static const struct test_case cases[] = {
	{ MANUAL(functions), .flags = USER_ONLY },
	{ MANUAL(options), .flags = USER_ONLY },
	{ MANUAL(completion), .flags = USER_ONLY },
	{ MANUAL(policies), .flags = USER_ONLY },
	{ MANUAL(companions), .flags = USER_ONLY },
	{ MANUAL(programs), .flags = USER_ONLY | GUARD },
	{ MANUAL(plugin), .flags = USER_ONLY | GUARD },
	{ MANUAL(commands), .flags = USER_ONLY | GUARD, .seconds = 60 },
};

TEST_MAIN(cases)
