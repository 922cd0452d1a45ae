/* Loads, and then gives each visiting thread a stack and TLS. See domain/guest.h. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "domain/guest_abi.h"
#include "domain/request.h"
#include "gate/layout.h"
#include "sandbox/guest/guest.h"

static _Noreturn void park(const void *thread_hook, const void *fork_hook, const void *report)
{
	((typeof(raw_syscall) *)GATE_REQUEST)((long)thread_hook, (long)fork_hook, (long)report, 0,
					      0, 0, REQUEST_guest_park);
	abort();
}

static void *park_thread(void *unused)
{
	park(unused, NULL, NULL);
}

static void make_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, GUEST_STACK_SIZE);
	pthread_attr_setguardsize(&attributes, GUEST_GUARD_SIZE);
	pthread_create(&thread, &attributes, park_thread, NULL);
	pthread_attr_destroy(&attributes);
}

int main(int argc, char **argv)
{
	(void)argc;
	clearenv();
	park(make_thread, fork, guest_load(argv[0]));
}
