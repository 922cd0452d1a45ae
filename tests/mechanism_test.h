/* What the tests of the mechanisms share. */
#ifndef JENNY_TESTS_MECHANISM_TEST_H
#define JENNY_TESTS_MECHANISM_TEST_H

#include <grp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "probe.h"

#define OWN_FAILURE 125
#define NOBODY 65534

/* The case starts with no monitor; run_under() starts one. */
#define UNCONFINED .env = { "MECHANISM=none" }

static inline _Noreturn void run_under(const char *mechanism, const char *script)
{
	CHECK(!setenv("MECHANISM", mechanism, 1));
	execl("/bin/sh", "sh", "-c", script, NULL);
	_exit(127);
}

/* Returns a confined shell that has started, and then waits until *@input is closed. */
static inline pid_t start_waiting(const char *mechanism, int *input)
{
	int in[2], out[2];
	pid_t child;
	char byte;

	CHECK(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC));
	child = fork();
	if (!child) {
		CHECK(dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0);
		run_under(mechanism, "echo; read line; exit 0");
	}
	CHECK(!close(in[0]) && !close(out[1]) && read(out[0], &byte, 1) == 1 && !close(out[0]));
	*input = in[1];
	return child;
}

static inline void become_user(void)
{
	CHECK(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
}

static inline bool is_mapped(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[PAGE];
	bool found = false;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		found |= strstr(line, name) != NULL;
	CHECK(!fclose(maps));
	return found;
}

/* The gate parks each caller's return address in the scratch page. */
static inline bool enters_monitor(pid_t (*call)(void))
{
	char *scratch = *(char **)(thread_state() + THREAD_SCRATCH);
	volatile unsigned long *parked = (unsigned long *)(scratch + SCRATCH_RIP);

	*parked = 0;
	call();
	return *parked;
}

/* Its syscall lies inside another instruction, so it is never found or patched. */
static inline pid_t make_hidden_call(void)
{
	long result = SYS_mprotect;

	__asm__ volatile("jmp 1f + 1; 1: mov $0x9090050f, %%ecx"
			 : "+a"(result)
			 : "D"(WINDOW_END - PAGE), "S"(PAGE), "d"(PROT_NONE)
			 : "rcx", "r11", "memory");
	return (pid_t)result;
}

static inline void check_hidden_call_is_filtered(void)
{
	CHECK_EQ(make_hidden_call(), -EPERM);
}

static inline void check_only_filtered_calls_enter(void)
{
	getppid();
	for (int i = 0; i < HOT; i++) {
		CHECK(!enters_monitor(getppid));
		CHECK(enters_monitor(make_hidden_call));
	}
}

static inline void check_hot_filtered_site_is_patched(void)
{
	unsigned char original[16];

	memcpy(original, (void *)munmap, sizeof(original));
	for (int i = 0; i < HOT; i++)
		CHECK_ERRNO(munmap((void *)WINDOW_START, PAGE), EPERM);
	CHECK(memcmp(original, (void *)munmap, sizeof(original)) != 0);
}

#endif
