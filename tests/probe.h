/* What cases use to look at their own process. A probe that cannot do its job fails the case. */
#ifndef JENNY_TESTS_PROBE_H
#define JENNY_TESTS_PROBE_H

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "gate/layout.h"
#include "harness.h"

#define PAGE 4096UL
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* More calls than it takes to get a syscall site patched. */
#define HOT 1000

#define FLAG_TRAP 0x100UL
#define FLAG_DIRECTION 0x400UL
#define FLAG_ALIGNMENT 0x40000UL

#define SS_AUTODISARM (1U << 31)

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* A syscall instruction of the caller's own. Returns the result or a negative errno. */
static inline __attribute__((always_inline)) long bare_syscall(long nr, long a, long b, long c)
{
	__asm__ volatile("syscall" : "+a"(nr) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return nr;
}

static inline long bare_syscall6(long nr, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(nr)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return nr;
}

static inline uint32_t read_pkru(void)
{
	uint32_t pkru;

	__asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "rdx");
	return pkru;
}

/* This thread's state in the monitor: a public page, and a private one at THREAD_REGS. */
static inline char *thread_state(void)
{
	char *self;

	__asm__ volatile("mov %%gs:%c1, %0" : "=r"(self) : "i"(THREAD_SELF));
	return self;
}

static inline greg_t *registers_of(void *context)
{
	return ((ucontext_t *)context)->uc_mcontext.gregs;
}

static inline bool in_window(unsigned long address)
{
	return address >= WINDOW_START && address < WINDOW_END;
}

/* Fails unless this thread lacks the monitor's keys, and its syscalls are judged. */
void check_confined(void);

struct mapping {
	unsigned long start, end;
	bool writable, executable, shared, anonymous, closed;
};

/* What /proc/self/maps shows in the window. Returns how many, at least one. */
size_t monitor_mappings(struct mapping *mappings, size_t limit);

char *map_pages(size_t count, int prot);
char *map_shared_page(void);

/* The si_code of the SIGSEGV that the access takes, or zero. For one thread at a time. */
int read_fault(const void *address);
int write_fault(void *address);

sigset_t set_of(int number);
void handle(int number, signal_handler *handler, int flags);
void mask_signal(int how, int number);
bool is_blocked(int number);
void use_altstack(size_t size, int flags);

/* Counts in signals_seen[]. */
extern atomic_int signals_seen[NSIG];
signal_handler count_signal;

pthread_t start_thread(void *(*function)(void *), void *argument);
void *join_thread(pthread_t thread);

/* Waits for *@tid to be set, and then for that thread or process to sleep in the kernel. */
void wait_until_asleep(const atomic_int *tid);

/* Has seccomp fail call @nr with @error whenever its first argument is that one. */
void refuse_in_seccomp(unsigned int nr, unsigned int first_argument, int error);

/* A number from /proc/self/status, such as "VmRSS:". */
long status_field(const char *name);

#endif
