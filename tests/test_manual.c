/* An installed tree works after a move, and so do the examples in its manual. */
#include "script.h"

#define MANUAL(name) SCRIPT(name, "$BUILD/tests/test_manual.files/check " #name)

static const struct test_case cases[] = {
	{ MANUAL(companions), .flags = USER_ONLY },
	{ MANUAL(programs), .flags = USER_ONLY | GUARD },
	{ MANUAL(plugin), .flags = USER_ONLY | GUARD },
	{ MANUAL(commands), .flags = USER_ONLY | GUARD, .seconds = 60 },
};

TEST_MAIN(cases)
