/* The programs in examples/ print what the manual says they do. */
#include "probe.h"

static void check_example(const char *name, const char *expected)
{
	char output[4096];
	int ends[2];
	pid_t child;
	FILE *from;

	CHECK(!pipe2(ends, O_CLOEXEC));
	child = fork();
	if (!child) {
		dup2(ends[1], STDOUT_FILENO);
		execl(build_path(name), name, NULL);
		_exit(127);
	}
	close(ends[1]);
	from = fdopen(ends[0], "r");
	CHECK(from);
	output[fread(output, 1, sizeof(output) - 1, from)] = '\0';
	fclose(from);
	fputs(output, stderr);
	CHECK_EQ(wait_for(child), 0);
	CHECK(!strcmp(output, expected));
}

static void filter(void)
{
	check_example("examples/filter", "Domain 1 is about to open file: /etc/passwd\n"
					 "fopen: Permission denied\n"
					 "write: Operation not permitted\n");
}

static void domain(void)
{
	check_example("examples/domain", "3 words\nthe host's text is out of its reach\n");
}

static const struct test_case cases[] = {
	{ CASE(filter), .flags = GUARD },
	{ CASE(domain) },
};

TEST_MAIN(cases)
