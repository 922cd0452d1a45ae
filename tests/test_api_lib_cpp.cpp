// jenny_lib.hpp
#include <cstring>
#include <stdexcept>

#include "jenny.hpp"

extern "C" {
#define _Noreturn [[noreturn]]
#include "fixtures/libguest.h"
#include "harness.h"
}

namespace
{

jenny::library open_guest()
{
	jenny::init();
	return jenny::library(build_path("tests/fixtures/libguest.so"));
}

template <class E, class F> bool throws(F work, const char *text)
{
	try {
		work();
	} catch (const E &thrown) {
		return std::strstr(thrown.what(), text);
	}
	return false;
}

void functions_have_their_declared_types()
{
	auto lib = open_guest();
	auto word = lib.allocate<long>();

	word[0] = 64;
	CHECK(JENNY_FUNCTION(lib, mix)(1, 2.5, 4, 8.25F, 16, 32, word.get(), 128, 256, 512) ==
	      1023.75);
	CHECK(lib.string(JENNY_FUNCTION(lib, describe)(3), 10) == "003");
	CHECK_EQ(lib.read(word.get()), 64);
	CHECK(!lib.function<bool(long *, long)>("poke")(word.get(), 0x100));
	CHECK_EQ(lib.function<long(long *, long)>("poke")(word.get(), -1), -1);
}

void failures_throw()
{
	auto lib = open_guest();
	auto act = lib.function<void(int, long *)>("misbehave");
	const long mine = 0;

	CHECK(throws<jenny::error>([&] { lib.function<void()>("absent"); }, "no symbol absent"));
	CHECK(throws<jenny::error>([&] { lib.read(&mine); }, "readable"));
	CHECK(throws<jenny::error>([&] { act(EXIT, nullptr); }, "exited with status 3"));
	lib.reset();
	act(BEHAVE, nullptr);
}

long halve(long value)
{
	if (value % 2)
		throw std::domain_error("odd");
	return value / 2;
}

void exceptions_of_callbacks_reach_the_caller()
{
	auto lib = open_guest();
	auto pass = JENNY_FUNCTION(lib, call);

	CHECK(throws<std::domain_error>([&] { pass(lib.callback<halve>(), 3); }, "odd"));
	CHECK_EQ(pass(lib.callback<halve>(), 8), 5);
}

const test_case cases[] = {
	{ CASE(functions_have_their_declared_types) },
	{ CASE(failures_throw) },
	{ CASE(exceptions_of_callbacks_reach_the_caller) },
};

} // namespace

TEST_MAIN(cases)
