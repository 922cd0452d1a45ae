/* The work that the hardware and the kernel force on any monitor, with no checks. Runs natively. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "bench.h"

static unsigned int domain_rights;
static volatile char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

static inline void write_rights(unsigned int rights)
{
	asm volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

static void arm_dispatch(void)
{
	int key = pkey_alloc(0, 0);

	REQUIRE(key > 0);
	domain_rights = PKEY_DISABLE_ACCESS << (2 * key);
	REQUIRE(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
}

/* Only the monitor may write the selector, and the call must run with the domain's rights. */
static inline void write_selector(char value)
{
	write_rights(0);
	selector = value;
	write_rights(domain_rights);
}

/* A function of its own, as libc's getppid is. */
static __attribute__((noinline)) void gated_getppid(void)
{
	long number = SYS_getppid;

	write_selector(SYSCALL_DISPATCH_FILTER_ALLOW);
	asm volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
	write_selector(SYSCALL_DISPATCH_FILTER_BLOCK);
}

static void pass_through_dispatch(long times)
{
	while (times--)
		gated_getppid();
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

const struct operation operations[] = {
	{ "dispatch", pass_through_dispatch, arm_dispatch },
	{ 0 },
};
