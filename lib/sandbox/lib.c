/* Opening, calling and closing a library. */
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/plan.h"
#include "gate/layout.h"
#include "sandbox/sandbox.h"

bool lib_check(const jenny_lib *lib)
{
	if (!lib)
		api_fail(EINVAL, "the library is NULL; check what jenny_dlopen() returned");
	return lib;
}

static int check_options(const char *name, const struct jenny_lib_options *options)
{
	if (!name || !*name)
		return api_fail(EINVAL, "the library has no name");
	if (options->size != sizeof(*options))
		return api_fail(EINVAL, "set the size field to sizeof(struct jenny_lib_options)");
	if (options->flags & ~JENNY_LIB_VAULT)
		return api_fail(EINVAL, "unknown flags 0x%x; use JENNY_LIB_VAULT or none",
				options->flags);
	if (options->threads > GUEST_THREADS_MAX)
		return api_fail(EINVAL, "a library can have at most %d threads", GUEST_THREADS_MAX);
	return 0;
}

/* Gives the library's failure as the reason for the caller's, if it has failed. */
static int blame(jenny_lib *lib, const char *doing, const char *name)
{
	const char *why = jenny_lib_error(lib);

	return why ? api_fail(ECANCELED, "cannot %s %.*s: %s", doing, 100, name, why) : -1;
}

/* The guest cannot tell a file that it may not open from one that is not there. */
static int check_file(const char *path)
{
	int fd = strchr(path, '/') ? search_open_library(path) : 0;

	if (fd < 0)
		return api_fail(-fd, "cannot load %s: %s", path,
				fd == -ENOEXEC ? "it is not a shared library for x86-64" :
						 strerror(-fd));
	return strchr(path, '/') ? close(fd) : 0;
}

static int read_report(jenny_lib *lib, const struct guest_report *report)
{
	char why[ERROR_SIZE] = "";

	if (!report)
		return errno == ECANCELED ? blame(lib, "load", lib->name) : -1;
	if (!access_read(lib, &lib->report, report, sizeof(*report)) || lib->report.error) {
		access_string(lib, why, lib->report.error, sizeof(why));
		return api_fail(ENOENT, "cannot load %.*s: %.*s", 100, lib->name, ERROR_SIZE, why);
	}
	lib->lookup = lib->backend->entry(lib, lib->report.lookup, "p(p)");
	return lib->lookup ? 0 : -1;
}

static int start(jenny_lib *lib, const char *path, const char *search_path, struct guest_plan *plan)
{
	struct loading loading = loading_begin(path, search_path);
	int result;

	plan->memory_limit = lib->options.memory_limit;
	plan->threads = lib->options.threads;
	result = read_report(lib, lib->backend->open(lib, &loading, plan, &lib->options));
	free(loading.known);
	return result;
}

static int load(jenny_lib *lib, const void *caller)
{
	const char *search_path = secure_getenv("LD_LIBRARY_PATH") ?: "";
	char *path = search_library(lib->name, caller);
	struct guest_plan *plan =
		path ? plan_for_library(path, search_path, lib->options.memory_limit) : NULL;
	int result;

	if (plan)
		result = check_file(path) ?: start(lib, path, search_path, plan);
	else
		result = api_fail(errno, "cannot load %.*s: %s", 100, lib->name, strerror(errno));
	free(plan);
	free(path);
	return result;
}

/* A limit that suits one call may be too short for the loader. */
static int load_in_time(jenny_lib *lib, const void *caller)
{
	unsigned int limit = lib->options.time_limit_ms;

	if (!limit)
		return load(lib, caller);
	return registry_limit(lib, max(limit, LOADING_MS_MIN)) ?:
		       load(lib, caller)		       ?:
								 registry_limit(lib, limit);
}

static void destroy(jenny_lib *lib)
{
	registry_remove(lib);
	heap_clear(lib);
	lib->backend->close(lib);
	free(lib);
}

static jenny_lib *create(const char *name, const struct jenny_lib_options *options,
			 const void *caller, jenny_lib *principal)
{
	jenny_lib *lib = calloc(1, sizeof(*lib) + strlen(name) + 1);
	int error;

	if (!lib) {
		api_fail(ENOMEM, "no memory for another library");
		return NULL;
	}
	lib->backend = api_without_keys() ? &backend_remote : &backend_in_process;
	lib->name = strcpy((char *)(lib + 1), name);
	lib->options = *options;
	lib->principal = principal;
	pthread_mutex_init(&lib->lock, NULL);
	registry_add(lib);
	if (!load_in_time(lib, caller))
		return lib;
	error = errno;
	destroy(lib);
	errno = error;
	return NULL;
}

jenny_lib *jenny_dlopen(const char *name, const struct jenny_lib_options *options)
{
	const struct jenny_lib_options defaults = { .size = sizeof(defaults) };
	struct deferral deferral;
	jenny_lib *lib;

	options = options ?: &defaults;
	if (check_options(name, options))
		return NULL;
	deferral = lib_defer_handlers();
	lib = create(name, options, __builtin_return_address(0), NULL);
	lib_resume_handlers(&deferral);
	return lib;
}

jenny_lib *lib_open_deputy(jenny_lib *principal)
{
	const struct jenny_lib_options options = { .policy = principal->options.policy };
	jenny_lib *deputy = create(LIBC_SO, &options, NULL, principal);

	if (!deputy)
		return NULL;
	deputy->name = principal->name;
	deputy->syscall = deputy->backend->entry(deputy, (void *)GATE_REQUEST, "l(lllllll)");
	if (deputy->syscall)
		return deputy;
	destroy(deputy);
	errno = ENOSPC;
	return NULL;
}

int jenny_dlclose(jenny_lib *lib)
{
	if (!lib_check(lib) || lib->backend->stop(lib))
		return -1;
	destroy(lib);
	return 0;
}

int jenny_lib_reset(jenny_lib *lib)
{
	int result;

	if (!lib_check(lib))
		return -1;
	if (lib->sealed)
		return api_fail(EPERM, "%s is sealed; close it and open another", lib->name);
	if (lib->backend->stop(lib))
		return -1;
	pthread_mutex_lock(&lib->lock);
	heap_clear(lib);
	result = lib->backend->reset(lib);
	lib->error[0] = '\0';
	pthread_mutex_unlock(&lib->lock);
	return result;
}

int jenny_lib_seal(jenny_lib *lib)
{
	if (!lib_check(lib))
		return -1;
	if (!(lib->options.flags & JENNY_LIB_VAULT))
		return api_fail(EINVAL, "%s cannot be sealed; open it with JENNY_LIB_VAULT",
				lib->name);
	if (!lib->sealed && lib->backend->seal(lib))
		return -1;
	lib->sealed = true;
	return 0;
}

static void *find_symbol(jenny_lib *lib, const char *name)
{
	char *shared = jenny_strdup(lib, name);
	void *address;

	if (!shared)
		return NULL;
	address = lib->lookup(shared);
	jenny_free(lib, shared);
	if (address && access_read(lib, &(char){ 0 }, address, 1))
		return address;
	api_fail(ENOENT, "%s has no symbol %s", lib->name, name);
	blame(lib, "look up", name);
	return NULL;
}

void *jenny_dlsym(jenny_lib *lib, const char *name, const char *signature)
{
	void *address;

	if (!lib_check(lib))
		return NULL;
	if (!name) {
		api_fail(EINVAL, "the symbol has no name");
		return NULL;
	}
	if (lib->sealed) {
		api_fail(EPERM, "%s is sealed; look %s up before that", lib->name, name);
		return NULL;
	}
	address = find_symbol(lib, name);
	return address && signature ? lib->backend->entry(lib, address, signature) : address;
}

void *jenny_callback(jenny_lib *lib, void *function, const char *signature)
{
	return lib_check(lib) ? lib->backend->callback(lib, function, signature) : NULL;
}

const char *jenny_lib_error(jenny_lib *lib)
{
	struct guest_failure failure;
	char text[sizeof(lib->error)];
	int error = errno;

	if (!lib_check(lib) || lib->backend->failure(lib, &failure))
		return jenny_error();
	if (!failure.cause)
		return NULL;
	explain(lib, &failure, text, sizeof(text));
	pthread_mutex_lock(&lib->lock);
	if (!lib->error[0])
		strcpy(lib->error, text);
	pthread_mutex_unlock(&lib->lock);
	errno = error;
	return lib->error;
}

int jenny_lib_domain(jenny_lib *lib)
{
	return lib_check(lib) ? lib->domain : -1;
}
