#include "policy/compile.h"

struct policy *policy_compile(struct spec *spec, const struct occasion *occasion)
{
	struct blob blob;

	blob_start(&blob, spec);
	blob.head.flags = occasion->flags | (spec->any_peer ? 0 : POLICY_NETWORK) |
			  (spec->any_process ? 0 : POLICY_PROCESSES) |
			  (spec->debug ? POLICY_SAY : 0);
	blob.head.semaphore = occasion->semaphore;
	if (occasion->report)
		blob.head.report = blob_string(&blob, occasion->report, strlen(occasion->report));
	compile_paths(&blob, compile_peers(&blob));
	if (spec->calls)
		compile_calls(&blob);
	spec->place = (struct place){ 0 };
	return blob_finish(&blob);
}
