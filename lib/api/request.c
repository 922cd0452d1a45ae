/* Requests and errors. A domain that cannot read the library's data runs this too. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "api/api.h"
#include "api/image.h"
#include "base/base.h"
#include "gate/layout.h"
#include "syscall/table.h"

#define LOCAL __thread __attribute__((tls_model("initial-exec")))

static LOCAL char sentence[ERROR_SIZE * 2];

/* False in the zeroed TLS of an isolated domain, which could not ask libc about the CPU. */
static LOCAL volatile bool has_libc = true;

long (*api_stand_in)(long request, long a, long b, long c);
bool (*api_library_requests)(long request, long a, long b, long *result);

static bool monitor_runs(void)
{
	return !has_libc || image_is_running();
}

static long ask(long request, long a, long b, long c)
{
	return ((typeof(raw_syscall) *)GATE_REQUEST)(a, b, c, 0, 0, 0, request);
}

int api_fail(int error, const char *text, ...)
{
	va_list args;

	va_start(args, text);
	vformat(sentence, sizeof(sentence), text, args);
	va_end(args);
	/* Whatever the monitor has kept is older. */
	if (monitor_runs())
		ask(REQUEST_error, 0, 0, 0);
	errno = error;
	return -1;
}

long api_request(long request, long a, long b, long c)
{
	long result;

	if (!monitor_runs() && api_stand_in)
		return api_stand_in(request, a, b, c);
	if (!monitor_runs())
		return api_fail(EPERM, "Jenny has not been started; call jenny_init() first");
	result = ask(request, a, b, c);
	if (result == -ENOSYS)
		return api_fail(
			ENOSYS,
			"the monitor is of another release; use the libjenny.so that came with it");
	if (!is_error(result))
		return result;
	errno = (int)-result;
	return -1;
}

const char *jenny_error(void)
{
	if (monitor_runs())
		ask(REQUEST_error, (long)sentence, 0, 0);
	return sentence[0] ? sentence : "no error";
}

long jenny_impersonate(long nr, const long args[6])
{
	long result = -EPERM;

	if (monitor_runs())
		return ask(REQUEST_impersonate, nr, (long)args, 0);
	if (api_library_requests)
		api_library_requests(REQUEST_impersonate, nr, (long)args, &result);
	return result;
}

const char *jenny_syscall_name(long nr)
{
	/* Not the table itself, whose pointers every start would have to relocate. */
	static const char names[SYSCALL_COUNT][32] = {
#define SYSCALL(number, name, ...) [number] = #name,
#include "syscall/table.def"
#undef SYSCALL
	};

	return (unsigned long)nr < SYSCALL_COUNT && names[nr][0] ? names[nr] : NULL;
}
