/* Preloaded, turns Syscall User Dispatch on in each forked child, and lets every call through. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

static void turn_on(void)
{
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector))
		abort();
}

__attribute__((constructor)) static void start(void)
{
	pthread_atfork(NULL, NULL, turn_on);
}
