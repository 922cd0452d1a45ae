/* What libjenny.so tells the monitor when it starts it in a running process. */
#ifndef JENNY_START_H
#define JENNY_START_H

#include <stdbool.h>
#include <stddef.h>

struct start_request {
	const char *mechanism;
	bool guard_calls, guard_code, log_denials;
	size_t signal_frame_size; /* AT_MINSIGSTKSZ */
	unsigned long hardware; /* AT_HWCAP2 */
	void *rseq; /* registered by libc, or NULL */
	unsigned int rseq_size, rseq_signature;
};

/* Returns NULL as the root domain. Otherwise nothing has changed, and this is why. */
typedef const char *start_function(const struct start_request *request);

#endif
