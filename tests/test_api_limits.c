/* Each stated limit is reached, and the step past it is refused with its cause. */
#include "api.h"

static long make_child(void)
{
	int domain = jenny_domain_create(JENNY_HOST_WRITE);

	if (domain < 0)
		CHECK_REFUSED(domain, ENOSPC, "keys are in use");
	return domain;
}

static void domains_nest_as_deep_as_the_keys_last(void)
{
	long depth = 0;

	for (long domain = new_domain(JENNY_HOST_WRITE); domain > 0; depth++)
		domain = DCALL((int)domain, make_child, "l()")();
	CHECK_EQ(depth, 11);
}

static void there_are_1024_domains(void)
{
	for (int i = 1; i < 1024; i++)
		new_domain(JENNY_HOST_WRITE);
	CHECK_REFUSED(jenny_domain_create(0), ENOSPC, "1024 domains");
}

static void there_are_16384_dcalls_of_127_arguments(void)
{
	int domain = new_domain(0), count = 1;
	char signature[140] = "l(";

	memset(signature + 2, 'l', 128);
	signature[130] = ')';
	CHECK_REFUSED(jenny_dcall_create(domain, peek, signature), EINVAL, "127 arguments");
	memcpy(signature + 129, ")", 2);
	checked(jenny_dcall_create(domain, peek, signature));
	while (jenny_dcall_create(domain, (char *)peek + count, "v()"))
		count++;
	CHECK_REFUSED(-1, ENOSPC, "16384 dcalls");
	CHECK(count > 16380 && count <= 16384);
}

static long (*go_down)(long), (*go_up)(long);

static long bounce(long depth)
{
	long deepest = (depth % 2 ? go_up : go_down)(depth + 1);

	if (deepest >= 0)
		return deepest;
	CHECK_EQ(jenny_dcall_failed(), ELOOP);
	return depth;
}

static void calls_nest_thousands_deep(void)
{
	int domain = new_domain(JENNY_HOST_WRITE);

	go_down = DCALL(domain, bounce, "l(l)");
	go_up = DCALL(JENNY_ROOT, bounce, "l(l)");
	CHECK_EQ(jenny_dcall_allow(go_up, domain), 0);
	CHECK(bounce(0) > 3500);
	CHECK(bounce(0) > 3500);
}

static const struct test_case cases[] = {
	{ CASE(domains_nest_as_deep_as_the_keys_last), .flags = USER_ONLY },
	{ CASE(there_are_1024_domains), .flags = USER_ONLY },
	{ CASE(there_are_16384_dcalls_of_127_arguments), .flags = USER_ONLY },
	{ CASE(calls_nest_thousands_deep), .flags = USER_ONLY },
};

TEST_MAIN(cases)
