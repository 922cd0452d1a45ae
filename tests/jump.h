/* Jumps to any address with chosen registers, in a process of its own. */
#ifndef JENNY_TESTS_JUMP_H
#define JENNY_TESTS_JUMP_H

#include <poll.h>
#include <sys/pidfd.h>
#include <sys/time.h>

#include "probe.h"

#define USER_DS 0x2b

struct jump {
	unsigned long target, rax, rcx, rdx, rsi, rdi, others, rsp, flags;
};

/* Written by landing(), in memory that the parent shares. */
struct outcome {
	uint32_t pkru, selector, landed, shown;
};

struct jump planned;
struct outcome *outcome;

/* Loads the registers from @planned and jumps. */
_Noreturn void take_jump(void);

/* Wherever the domain gets control back, it gets it here. Needs no stack. */
void landing(int number, siginfo_t *info, void *context);

__asm__(".pushsection .text\n"
	"take_jump: mov planned+48(%rip), %rax\n"
	".irp r, rbx, rbp, r8, r9, r10, r11, r12, r13, r14, r15; mov %rax, %\\r; .endr\n"
	".set at, 8; .irp r, rax, rcx, rdx, rsi, rdi\n"
	"mov planned+at(%rip), %\\r; .set at, at+8; .endr\n"
	"pushq $0x2b; pushq planned+56(%rip); pushq planned+64(%rip); pushq $0x33\n"
	"pushq planned(%rip); iretq\n"
	"landing: xor %ecx, %ecx; rdpkru\n"
	"mov outcome(%rip), %rbx; and %eax, (%rbx)\n"
	"movzbl %gs:0, %eax; and %eax, 4(%rbx); movl $1, 8(%rbx)\n"
	"xor %edi, %edi; mov $231, %eax; syscall; ud2\n"
	".popsection");

static inline void forge_scratch(const void *stack)
{
	unsigned long *scratch = *(unsigned long **)(thread_state() + THREAD_SCRATCH);
	const unsigned long frame[] = { (unsigned long)landing, 0x33, 0x202, (unsigned long)stack,
					USER_DS };

	memset(scratch, 0, SCRATCH_RIP);
	memcpy((char *)scratch + SCRATCH_RIP, frame, sizeof(frame));
}

static inline void run_to_the_end(void (*attempt)(void))
{
	struct pollfd end = { .events = POLLIN };
	pid_t child = fork();

	if (!child) {
		close(STDERR_FILENO);
		setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 50000 }, NULL);
		attempt();
		landing(0, NULL, NULL);
	}
	end.fd = pidfd_open(child, 0);
	CHECK(end.fd >= 0);
	if (poll(&end, 1, 1000) != 1)
		kill(child, SIGKILL);
	close(end.fd);
	wait_for(child);
}

#endif
