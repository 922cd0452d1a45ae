/* What the tests of executable code share. */
#ifndef JENNY_TESTS_CODE_TEST_H
#define JENNY_TESTS_CODE_TEST_H

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define RX (PROT_READ | PROT_EXEC)
#define RWX (RW | PROT_EXEC)
#define HIT 0xef010fL
#define ZERO_REGISTERS "\x31\xc0\x31\xc9\x31\xd2"
#define OPEN_ALL_KEYS ZERO_REGISTERS "\x0f\x01\xef\xc3"

typedef long (*function)(long, long, long);

static inline long call(const void *code, long argument)
{
	return ((function)code)(argument, 0, 0);
}

static inline char *map_pages(int count, int prot)
{
	char *pages = mmap(NULL, count * PAGE, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

/* Copies from data, so that the compiler cannot fold a hit into the test's own code. */
#define PUT(to, text) put(to, text, sizeof(text) - 1)
static inline char *put(char *to, const volatile char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		to[i] = text[i];
	return to;
}

/* mov $value, %eax; ret */
static inline char *put_return(char *to, int value)
{
	PUT(to, "\xb8....\xc3");
	memcpy(to + 1, &value, sizeof(value));
	return to;
}

static inline void *open_fixture(void)
{
	void *library = dlopen(build_path("tests/fixtures/libcode.so"), RTLD_LAZY);

	CHECK(library);
	return library;
}

static inline void *fixture(const char *name)
{
	void *symbol = dlsym(open_fixture(), name);

	CHECK(symbol);
	return symbol;
}

__attribute__((target("pku"))) static inline unsigned int rights(void)
{
	return __builtin_ia32_rdpkru();
}

/* Counts the kernel's mappings that overlap [start, end) and have @permissions, such as "r-x". */
static inline int count_mappings(const void *start, const void *end, const char *permissions)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4200], *rest;
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		unsigned long from = strtoul(line, &rest, 16), to = strtoul(rest + 1, &rest, 16);

		count += from < (unsigned long)end && to > (unsigned long)start &&
			 !strncmp(rest + 1, permissions, strlen(permissions));
	}
	fclose(maps);
	return count;
}

static inline int count_all_mappings(const char *permissions)
{
	return count_mappings(NULL, (void *)-1, permissions);
}

static inline bool is_executable(const char *address)
{
	return count_mappings(address, address + 1, "r-x");
}

static inline void catch_signal(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	CHECK_EQ(sigaction(signal, &action, NULL), 0);
}

static inline void check_rights_survive(const void *code)
{
	unsigned int before = rights();

	CHECK(before);
	call(code, 0);
	CHECK_EQ(rights(), before);
}

#endif
