/* What the libFuzzer targets share. A broken promise aborts, which libFuzzer reports. */
#ifndef JENNY_TESTS_FUZZ_H
#define JENNY_TESTS_FUZZ_H

#include <assert.h>
#include <stdlib.h>

#include "base/base.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#endif
