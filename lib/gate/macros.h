/* clang-format off */
/* Pieces that the gates share. Each WRPKRU in the monitor comes from one of these three. */
#include "gate/layout.h"

.macro symbol name
	.globl \name
	.hidden \name
\name:
.endm

/* Untrusted: all registers, the stack. Next: trap unless EAX is PKRU_MONITOR. */
.macro enter_monitor
	wrpkru
	test %eax, %eax
	jnz gate_die
.endm

.macro raise_rights
	xor %eax, %eax
	xor %ecx, %ecx
	xor %edx, %edx
	enter_monitor
.endm

.macro check_in_monitor
	cmpb $SELECTOR_OPEN, %gs:THREAD_SELECTOR
	jne gate_die
.endm

/*
 * Loads EAX for the monitor's own use; ECX and EDX are zero.
 * Untrusted: all registers, the stack. Next: trap unless the selector is open.
 */
.macro switch_rights
	wrpkru
	check_in_monitor
.endm

/*
 * Leaves the current domain in RCX; EDX is zero.
 * Untrusted: all registers, the stack. Next: again, until EAX is the domain's value, which
 * another thread may have just changed.
 */
.macro drop_rights
	mov %gs:THREAD_DOMAIN, %rcx
9:	mov DOMAIN_PKRU(%rcx), %eax
	xor %ecx, %ecx
	wrpkru
	mov %gs:THREAD_DOMAIN, %rcx
	cmp DOMAIN_PKRU(%rcx), %eax
	jne 9b
.endm

/* Leaves the flags in RAX, and clears those that C cannot run with. */
.macro tame_flags
	pushfq
	pop %rax
	test $FLAGS_UNUSUAL, %eax
	jz 9f
	push $0
	popfq
9:
.endm

/* Applies a macro to each register that WRPKRU and the syscall instruction leave alone. */
.macro each_kept_register do
	\do %r8, REGS_R8
	\do %r9, REGS_R9
	\do %r10, REGS_R10
	\do %r12, REGS_R12
	\do %r13, REGS_R13
	\do %r14, REGS_R14
	\do %r15, REGS_R15
	\do %rdi, REGS_RDI
	\do %rsi, REGS_RSI
	\do %rbp, REGS_RBP
	\do %rbx, REGS_RBX
	\do %rsp, REGS_RSP
.endm

.macro save_register register, offset
	mov \register, %gs:THREAD_REGS + \offset
.endm

.macro load_register register, offset
	mov %gs:THREAD_REGS + \offset, \register
.endm

	.section .note.GNU-stack, "", @progbits
