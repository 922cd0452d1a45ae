/* What no confined program keeps, even as root. Hosted code uses this too. */
#ifndef JENNY_CAPABILITIES_H
#define JENNY_CAPABILITIES_H

#include <linux/capability.h>

#include "base/base.h"

#define DANGEROUS_CAPABILITIES                                                                     \
	(BIT(CAP_SYS_MODULE) | BIT(CAP_SYS_RAWIO) | BIT(CAP_SYS_CHROOT) | BIT(CAP_SYS_PTRACE) |    \
	 BIT(CAP_SYS_PACCT) | BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_BOOT) | BIT(CAP_SYS_TIME) |         \
	 BIT(CAP_MKNOD) | BIT(CAP_MAC_OVERRIDE) | BIT(CAP_MAC_ADMIN) | BIT(CAP_SYSLOG) |           \
	 BIT(CAP_PERFMON) | BIT(CAP_BPF) | BIT(CAP_CHECKPOINT_RESTORE))

/* With no_new_privs, exec gives back nothing that has left the permitted set. */
static inline long capabilities_drop(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	long error = sys(capget, &header, sets);

	for (int i = 0; i < 2; i++) {
		u32 kept = ~(DANGEROUS_CAPABILITIES >> (32 * i));

		sets[i].effective &= kept;
		sets[i].permitted &= kept;
		sets[i].inheritable &= kept;
	}
	return error ?: sys(capset, &header, sets);
}

#endif
