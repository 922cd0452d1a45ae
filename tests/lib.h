/* Shorthand for the tests of sandboxed libraries. */
#ifndef JENNY_TESTS_LIB_H
#define JENNY_TESTS_LIB_H

#include <pthread.h>

#include "api.h"
#include "fixtures/libguest.h"

#define OPTIONS(...) (&(struct jenny_lib_options){ sizeof(struct jenny_lib_options), __VA_ARGS__ })
#define SYMBOL(lib, name, signature) ((typeof(&(name)))checked(jenny_dlsym(lib, #name, signature)))
#define CALLBACK(lib, name) ((long (*)(long))checked(jenny_callback(lib, name, "l(l)")))

#define CHECK_FAILURE(lib, text)                                                                   \
	do {                                                                                       \
		const char *why_ = jenny_lib_error(lib);                                           \
		if (!why_ || !strstr(why_, text))                                                  \
			check_failed(__FILE__, __LINE__, why_ ?: "the library is healthy");        \
	} while (0)

static inline jenny_lib *open_guest(const struct jenny_lib_options *options)
{
	static const char *path;

	path = path ?: build_path("tests/fixtures/libguest.so");
	CHECK_EQ(jenny_init(NULL), 0);
	return checked(jenny_dlopen(path, options));
}

/* Without keys there are no domains. */
static inline bool in_helper(void)
{
	return jenny_domain_current() < 0;
}

/* Returns false if it was refused, as it must be where nothing keeps root out. */
static inline bool seal(jenny_lib *lib)
{
	bool refused = in_helper() && !geteuid();

	if (refused)
		CHECK_REFUSED(jenny_lib_seal(lib), ENOTSUP, "root");
	else
		CHECK_EQ(jenny_lib_seal(lib), 0);
	return !refused;
}

static inline long *shared_word(jenny_lib *lib)
{
	return checked(jenny_calloc(lib, 1, sizeof(long)));
}

static inline long guest_syscall(jenny_lib *lib, long nr, long a, long b, long c)
{
	return SYMBOL(lib, try_syscall, "l(lllll)")(nr, a, b, c, 0);
}

static inline void await_flag(const volatile long *flag)
{
	while (!*flag)
		usleep(200);
}

static inline pthread_t begin(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, function, argument), 0);
	return thread;
}

static inline long finish(pthread_t thread)
{
	void *result;

	CHECK_EQ(pthread_join(thread, &result), 0);
	return (long)result;
}

#endif
