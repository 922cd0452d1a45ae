/* Shorthand for the tests of the C API. */
#ifndef JENNY_TESTS_API_H
#define JENNY_TESTS_API_H

#include "jenny.h"
#include "probe.h"

/* Fails with @error, and with a sentence that holds @text. */
#define CHECK_REFUSED(call, error, text)                                                           \
	do {                                                                                       \
		long result_ = (long)(call);                                                       \
		CHECK_ERRNO(result_ ?: -1, error);                                                 \
		CHECK(strstr(jenny_error(), text));                                                \
	} while (0)

#define DCALL(domain, function, signature)                                                         \
	((typeof(&(function)))checked(jenny_dcall_create(domain, function, signature)))

static inline void *checked(void *pointer)
{
	if (!pointer)
		check_failed(__FILE__, __LINE__, jenny_error());
	return pointer;
}

static inline int new_domain(unsigned int flags)
{
	int domain = jenny_init(NULL) ?: jenny_domain_create(flags);

	if (domain <= 0)
		check_failed(__FILE__, __LINE__, jenny_error());
	return domain;
}

static inline long *new_word(int domain, long value)
{
	long *word = checked(jenny_mmap(domain, PAGE, READ_WRITE));

	*word = value;
	return word;
}

static inline long peek(const volatile long *address)
{
	return *address;
}

static inline long poke(volatile long *address, long value)
{
	*address = value;
	return 0;
}

/* Returns the result or a negative errno, and needs no libc. */
static inline long raw_call(long nr, long a, long b, long c)
{
	return bare_syscall(nr, a, b, c);
}

static inline long peek_from(int domain, long *address)
{
	return DCALL(domain, peek, "l(p)")(address);
}

static inline long poke_from(int domain, long *address, long value)
{
	return DCALL(domain, poke, "l(pl)")(address, value);
}

static inline long call_from(int domain, long nr, long a, long b, long c)
{
	return DCALL(domain, raw_call, "l(llll)")(nr, a, b, c);
}

#endif
