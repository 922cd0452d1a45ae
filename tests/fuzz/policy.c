/* Any text gives a policy that the monitor accepts, or a sentence that says why not. */
#include "compile.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct policy *policy = compile((const char *)data, size);

	assert(policy ? !jail_verify(policy, policy->size) : *spec.error);
	return 0;
}
