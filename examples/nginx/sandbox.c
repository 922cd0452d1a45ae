#include "sandbox.h"

#define MEMORY_LIMIT (256 << 20)

static ngx_int_t unload(struct sandbox *sandbox, const char *reason, ngx_log_t *log)
{
	ngx_log_error(NGX_LOG_ALERT, log, 0, "jenny: %s", reason);
	if (sandbox->lib)
		jenny_dlclose(sandbox->lib);
	*sandbox = (struct sandbox){ 0 };
	return NGX_ERROR;
}

ngx_int_t sandbox_abandon(struct sandbox *sandbox, ngx_log_t *log)
{
	return unload(sandbox, jenny_error(), log);
}

ngx_int_t sandbox_open(struct sandbox *sandbox, const char *name, const char *storage,
		       size_t shared_size, ngx_log_t *log)
{
	struct jenny_lib_options options = { .size = sizeof(options),
					     .memory_limit = MEMORY_LIMIT };
	jenny_policy *policy = NULL;

	if (jenny_init(NULL) ||
	    (storage && !(policy = jenny_policy_localstorage(storage, JENNY_STORAGE_READ_ONLY))))
		return sandbox_abandon(sandbox, log);
	options.policy = policy;
	sandbox->lib = jenny_dlopen(name, &options);
	jenny_policy_free(policy);
	sandbox->shared = sandbox->lib ? jenny_malloc(sandbox->lib, shared_size) : NULL;
	return sandbox->shared ? NGX_OK : sandbox_abandon(sandbox, log);
}

void sandbox_discard(struct sandbox *sandbox, ngx_log_t *log)
{
	unload(sandbox, jenny_lib_error(sandbox->lib) ?: "a library gave an impossible answer",
	       log);
}
