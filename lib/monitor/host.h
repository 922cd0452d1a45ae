/* What the monitor needs of the kernel, for hosted code too. */
#ifndef JENNY_HOST_H
#define JENNY_HOST_H

#include <sys/utsname.h>

#include "base/base.h"

static inline bool kernel_is_recent(void)
{
	struct utsname name;
	const char *release = name.release;
	unsigned long major;

	if (sys(uname, &name))
		return false;
	major = parse_number(&release, 10);
	release++;
	return major > 6 || (major == 6 && parse_number(&release, 10) >= 12);
}

#endif
