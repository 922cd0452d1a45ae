/* The harness itself: a check that cannot fail would make every other test worthless. */
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

static void failed_check(void)
{
	CHECK(getpid() < 0);
}

static void unequal_values(void)
{
	CHECK_EQ(1 + 1, 3);
}

static void wrong_errno(void)
{
	CHECK_ERRNO(close(-1), EPERM);
}

static void make_directory(void)
{
	CHECK(!mkdir("made", 0700));
}

static void setup_runs_first(void)
{
	CHECK(!rmdir("made"));
}

static const struct test_case cases[] = {
	{ CASE(failed_check), .flags = ALSO_NATIVE, .status = CHECK_FAILED,
	  .message = "getpid() < 0" },
	{ CASE(unequal_values), .flags = ALSO_NATIVE, .status = CHECK_FAILED,
	  .message = "1 + 1 is 2" },
	{ CASE(wrong_errno), .flags = ALSO_NATIVE, .status = CHECK_FAILED,
	  .message = "EBADF, not EPERM" },
	{ CASE(setup_runs_first), .flags = ALSO_NATIVE, .setup = make_directory },
};

TEST_MAIN(cases)
