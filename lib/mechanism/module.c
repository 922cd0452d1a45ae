/* The pku-user-delegate module: dispatch with no signal, and with no gate for unfiltered calls. */
#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/mman.h>

#include "gate/gate.h"
#include "mechanism/mechanism.h"
#include "mechanism/names.h"
#include "monitor/config.h"
#include "monitor/memory.h"
#include "pku-user-delegate.h"

static u64 token;

/* Returns the descriptor. The module judges a call by the same table as the gate. */
static long configure(void)
{
	struct pku_delegate_request request = { .config = {
							.size = sizeof(request.config),
							.entry = GATE_SYSCALL,
							.step_entry =
								(unsigned long)gate_syscall_step,
							.pointer_offset =
								THREAD_DOMAIN - THREAD_SELECTOR,
							.table_offset = DOMAIN_FAST,
							.table_size = SYSCALL_COUNT,
						} };
	long fd = sys(open, PKU_DELEGATE_DEVICE, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	long error = fd < 0 ? fd : sys(ioctl, fd, PKU_DELEGATE_CONFIGURE, &request);

	if (error && fd >= 0)
		sys(close, fd);
	token = request.token;
	return error ?: fd;
}

static const char *probe(void)
{
	long fd = configure();

	if (fd == -ENOENT || fd == -ENODEV || fd == -ENXIO)
		return "the pku-user-delegate module is not loaded; build it with make kmod, and load it with insmod";
	if (fd == -ENOTTY || fd == -EINVAL)
		return "the pku-user-delegate module is of another version; rebuild it with make kmod, and load it again";
	if (fd < 0)
		return PKU_DELEGATE_DEVICE
			" cannot be opened; give this process access to it, and a free descriptor";
	sys(close, fd);
	return mechanism_dispatch.probe();
}

/* The monitor keeps no descriptor, so a mapping in the window holds the configuration. */
static bool pin_configuration(void)
{
	void *pin = pages_alloc(PAGE_SIZE, KEY_MONITOR);
	long fd = pin ? configure() : -ENOMEM, result;

	if (fd < 0)
		return false;
	result = sys(mmap, pin, PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_FIXED, fd);
	sys(close, fd);
	return !is_error(result);
}

/* After an exec the device may be out of reach. Dispatch alone gives the same guarantees. */
static void start(void)
{
	if (!pin_configuration())
		config.mechanism = MECHANISM_DISPATCH;
}

static long arm(void)
{
	return sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, token, 1,
		   &current()->selector);
}

const struct mechanism mechanism_module = {
	.probe = probe,
	.start = start,
	.arm = arm,
};
