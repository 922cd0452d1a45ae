/* Policies. The compiler is a module that only a program with a policy loads. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/api.h"
#include "api/companion.h"
#include "filters/policy/format.h"

struct jenny_policy {
	struct policy compiled;
};

/*
 * A preloaded library starts before libc does, and a dlopen() would start libc with no
 * arguments. So then the module gets a libc of its own.
 */
jenny_policy *api_compile(struct policy_order *order)
{
	bool early = !environ;
	policy_module_function *compile;
	char path[PATH_MAX];
	void *module;
	int error;

	if (!companion_find(POLICY_MODULE, path)) {
		api_fail(ELIBACC, "cannot find %s (%s); install Jenny again", path,
			 strerrordesc_np(errno));
		return NULL;
	}
	module = dlmopen(early ? LM_ID_NEWLM : LM_ID_BASE, path, RTLD_NOW);
	compile = module ? dlsym(module, POLICY_MODULE_ENTRY) : NULL;
	if (!compile) {
		api_fail(ELIBACC, "%s; install Jenny again", dlerror());
		return NULL;
	}
	error = compile(order);
	if (early)
		dlclose(module);
	if (error)
		api_fail(-error, "%s", order->error);
	return error ? NULL : order->compiled;
}

static jenny_policy *compile_for_domain(const char *path, const char *text)
{
	struct policy_order order = { .purpose = FOR_DOMAIN, .path = path, .text = text };

	if (path || text)
		return api_compile(&order);
	api_fail(EINVAL, "the policy is NULL; give a path or a text");
	return NULL;
}

jenny_policy *jenny_policy_load(const char *path)
{
	return compile_for_domain(path, NULL);
}

jenny_policy *jenny_policy_parse(const char *text)
{
	return compile_for_domain(NULL, text);
}

jenny_policy *jenny_policy_localstorage(const char *folder, unsigned int flags)
{
	struct policy_order order = { .purpose = FOR_DOMAIN,
				      .storage = folder,
				      .read_only = flags };

	if (!folder || !*folder)
		api_fail(EINVAL, "the storage has no name; give the path of a folder");
	else if (flags & ~JENNY_STORAGE_READ_ONLY)
		api_fail(EINVAL, "unknown flags 0x%x; use JENNY_STORAGE_READ_ONLY or none", flags);
	else
		return api_compile(&order);
	return NULL;
}

int jenny_policy_bind(const jenny_policy *policy, int domain)
{
	if (!policy)
		return api_fail(EINVAL,
				"the policy is NULL; check what jenny_policy_load() returned");
	return (int)api_request(REQUEST_policy_bind, domain, (long)policy, policy->compiled.size);
}

void jenny_policy_free(jenny_policy *policy)
{
	if (policy)
		munmap(policy, policy->compiled.size);
}
