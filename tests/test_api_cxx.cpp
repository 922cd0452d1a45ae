// jenny.hpp
#include <cstring>
#include <stdexcept>
#include <string>

#include <sys/syscall.h>
#include <unistd.h>

#include "jenny.hpp"

extern "C" {
#define _Noreturn [[noreturn]]
#include "harness.h"
}

namespace
{

enum class color : char {
	red,
	green
};

double scale(double value, float factor, short offset, const long &more)
{
	return value * factor + offset + static_cast<double>(more);
}

color flip(bool red) noexcept
{
	return red ? color::green : color::red;
}

void store(int *to, int value)
{
	*to = value;
}

int parse(const char *text)
{
	return std::stoi(text);
}

long call_with(long (*function)(const char *), const char *text)
{
	return function(text);
}

template <class E, class F> bool throws(F function)
{
	try {
		function();
	} catch (const E &) {
		return true;
	}
	return false;
}

void signatures_follow_from_types()
{
	CHECK(!strcmp(jenny::signature<decltype(scale)>::value, "d(dfip)"));
	CHECK(!strcmp(jenny::signature<decltype(flip)>::value, "i(i)"));
	CHECK(!strcmp(jenny::signature<void(size_t, char **)>::value, "v(lp)"));
}

void calls_are_typed()
{
	jenny::init();
	jenny::domain domain;
	auto more = domain.allocate<long>();

	more[0] = 10;
	CHECK(domain.dcall<scale>()(1.5, 2, -1, more[0]) == 12);
	CHECK(domain.dcall<flip>()(true) == color::green);
}

void exceptions_cross_a_dcall()
{
	jenny::init();
	jenny::domain shared(JENNY_HOST_WRITE), isolated;
	auto back = jenny::callback<parse>().allow(isolated.id());

	CHECK_EQ(shared.dcall<parse>()("-1"), -1);
	CHECK(throws<std::invalid_argument>([&] { shared.dcall<parse>()("text"); }));
	CHECK_EQ(isolated.dcall<call_with>()(back.get(), "7"), 7);
	CHECK(throws<std::invalid_argument>([&] { isolated.dcall<call_with>()(back.get(), "x"); }));
}

void failures_throw()
{
	int own = 0;

	CHECK(throws<jenny::error>([] { jenny::domain too_early; }));
	jenny::init();
	jenny::domain domain;
	try {
		domain.dcall<store>()(&own, 1);
		CHECK(false);
	} catch (const jenny::error &error) {
		CHECK(error.code().value() == EFAULT && strstr(error.what(), "segmentation fault"));
	}
	CHECK(throws<jenny::error>([&] { domain.filter(-7, SYSCALL_DENIED); }));
	CHECK(throws<jenny::error>([&] { domain.allocate<long>(~0UL / 4); }));
}

void handles_free_what_they_hold()
{
	jenny::init();
	for (int round = 0; round < 30; round++) {
		jenny::key key;
		jenny::domain first, domain = std::move(first);
		auto shared = key.allocate<int>();

		key.give(domain, JENNY_KEY_COPY);
		domain.dcall<store>()(shared.get(), round);
		CHECK_EQ(shared[0], round);
		CHECK_EQ(domain.id(), 1);
	}
}

const test_case cases[] = {
	{ CASE(signatures_follow_from_types) }, { CASE(calls_are_typed) },
	{ CASE(exceptions_cross_a_dcall) },	{ CASE(failures_throw) },
	{ CASE(handles_free_what_they_hold) },
};

} // namespace

TEST_MAIN(cases)
