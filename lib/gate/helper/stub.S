/* A helper's ways in, and the one thread that makes its others. */
#include <asm/unistd.h>

#include "gate/macros.h"
#include "sandbox/helper/layout.h"

#define FIRST_STACK_SIZE 0x4000
#define PROT_READ_WRITE 0x3
#define MAP_PRIVATE_FIXED_ANONYMOUS 0x32
#define CLONE_AS_THREAD 0x50f00
#define SECCOMP_SET_MODE_FILTER 1
#define EXIT_JENNY 125

	.text

/* A copy of this stands at GATE_REQUEST. */
symbol gate_request
	movabs $serve_request, %rax
	jmp *%rax
symbol gate_request_end

symbol gate_helper
	lea first_stack + FIRST_STACK_SIZE(%rip), %rsp
	call start_helper

/*
 * The only thread without the filter. It makes a worker for each byte from the host, and ends
 * the process when the host has gone. Untrusted: all writable memory, so it reads none, and it
 * takes no signal. A worker that jumps here still has its filter.
 */
symbol gate_make_workers
	movabs $WORKERS_START, %rbx
1:	mov $__NR_read, %eax
	mov $HELPER_TOKENS, %edi
	lea first_stack(%rip), %rsi
	mov $1, %edx
	syscall
	cmp $1, %rax
	jne 2f
	add $2 * WORKER_SIZE, %rbx
	mov $__NR_mmap, %eax
	mov %rbx, %rdi
	mov $WORKER_SIZE, %esi
	mov $PROT_READ_WRITE, %edx
	mov $MAP_PRIVATE_FIXED_ANONYMOUS, %r10d
	mov $-1, %r8
	xor %r9d, %r9d
	syscall
	cmp %rbx, %rax
	jne 2f
	mov $__NR_clone, %eax
	mov $CLONE_AS_THREAD, %edi
	lea WORKER_SIZE(%rbx), %rsi
	syscall
	test %rax, %rax
	jg 1b
	js 2f
	mov $__NR_seccomp, %eax
	mov $SECCOMP_SET_MODE_FILTER, %edi
	xor %esi, %esi
	lea worker_filter(%rip), %rdx
	syscall
	test %rax, %rax
	jnz 2f
	mov %rbx, %rdi
	call start_worker
2:	mov $__NR_exit_group, %eax
	mov $EXIT_JENNY, %edi
	syscall

/* RDI points at registers in the order of a signal's context. */
symbol gate_resume
	mov %rdi, %rsp
	.irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
	pop %\register
	.endr
	mov 8(%rsp), %rcx
	pop %rsp
	jmp *%rcx

symbol gate_sigreturn
	mov $__NR_rt_sigreturn, %eax
	syscall

symbol raw_syscall
	mov %rcx, %r10
	mov 8(%rsp), %rax
	syscall
	ret

	.local first_stack
	.comm first_stack, FIRST_STACK_SIZE, 16

	.section .note.GNU-stack, "", @progbits
