/* The API where a supervisor stands in for the monitor. */
#include <stdlib.h>

#include "api/api.h"
#include "api/companion.h"
#include "api/image.h"
#include "monitor/parts.h"
#include "supervisor/client.h"

static bool logs_denials;

int api_confine(const void *parts, size_t size)
{
	char program[PATH_MAX];
	struct supervisor_order order = { .program = program,
					  .parts = { parts, size },
					  .log_denials = logs_denials };
	int error;

	companion_find(SUPERVISOR_NAME, program);
	error = supervisor_confine(&order);
	return error ? api_fail(-error, "%s", order.why) : 0;
}

static int confine_by(enum part_tag tag, const void *data, size_t size)
{
	void *room = calloc(1, part_room(size));
	int result = room ? api_confine(part_put(room, tag, data, size), part_room(size)) :
			    api_fail(ENOMEM, "out of memory");

	free(room);
	return result;
}

static long answer(long request, long a, long b, long c)
{
	long result;

	if (api_library_requests && api_library_requests(request, a, b, &result))
		return result;
	if (request == REQUEST_attach || request == REQUEST_dcall_failed)
		return 0;
	if (request == REQUEST_policy_bind && (int)a == JENNY_ROOT)
		return confine_by(PART_POLICY, (const void *)b, c);
	if (request == REQUEST_plugin)
		return b ? confine_by(PART_PLUGIN, (const void *)b, c) :
			   supervisor_has_plugin((const char *)a);
	return api_fail(
		ENOTSUP,
		"domains need protection keys and Linux 6.12, and seccomp-user does without; use jenny_dlopen(), or a host with both");
}

bool api_without_keys(void)
{
	return api_stand_in;
}

bool api_choose_supervisor(const char *mechanism, bool log_denials)
{
	logs_denials = log_denials;
	if (!image_is_running() && supervisor_is_chosen(mechanism))
		api_stand_in = answer;
	return api_stand_in;
}
