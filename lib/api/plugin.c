#include <stdlib.h>

#include "api/api.h"
#include "api/plan.h"
#include "api/plugin.h"

int plugin_start(const char *path, char *const *environment)
{
	long result = api_request(REQUEST_plugin, (long)path, 0, 0);
	struct guest_plan *plan;

	if (result)
		return result < 0 ? -1 : 0;
	plan = plan_for_plugin(path, environment);
	if (!plan)
		return api_fail(errno, "the plugin %.*s cannot be read: %s", 200, path,
				strerrordesc_np(errno));
	result = api_request(REQUEST_plugin, (long)path, (long)plan, (long)guest_plan_size(plan));
	free(plan);
	return result < 0 ? -1 : 0;
}
