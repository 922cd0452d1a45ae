/*
 * The ways in that lie at fixed addresses. interrupt.c knows what is in each register between
 * any two labels here: keep the two in step.
 */
#include "gate/macros.h"

	.section .gate.table, "ax"

/* In: as for the syscall instruction, with the return address in RCX. Changes RAX, RCX, R11. */
symbol gate_syscall
	mov %gs:THREAD_SCRATCH, %r11
	mov %rax, SCRATCH_RAX(%r11)
	mov %rcx, SCRATCH_RIP(%r11)
	mov %rdx, SCRATCH_RDX(%r11)
symbol gate_syscall_parked
	lahf
	seto %al
	mov %eax, SCRATCH_STATUS(%r11)
symbol gate_syscall_flags_parked
	raise_rights
	movb $SELECTOR_OPEN, %gs:THREAD_SELECTOR
	/* Other threads can write the scratch page: the number is read once. */
	mov %gs:THREAD_SCRATCH, %r11
	mov SCRATCH_RAX(%r11), %r11d
	cmp $SYSCALL_COUNT, %r11d
	jae gate_slow
	mov %gs:THREAD_DOMAIN, %rax
	cmpb $0, DOMAIN_FAST(%rax, %r11)
	je gate_slow
	mov DOMAIN_PKRU(%rax), %eax
	switch_rights
	mov %gs:THREAD_SCRATCH, %rdx
	mov SCRATCH_RDX(%rdx), %rdx
	mov %r11d, %eax
	syscall
symbol gate_syscall_returned
	mov %rax, %r11
	raise_rights
symbol gate_syscall_leave
	movb $SELECTOR_CLOSED, %gs:THREAD_SELECTOR
	drop_rights
	mov %gs:THREAD_SCRATCH, %rcx
	mov SCRATCH_RDX(%rcx), %rdx
	mov SCRATCH_STATUS(%rcx), %eax
	add $0x7f, %al
	sahf
	mov %r11, %rax
	jmp *SCRATCH_RIP(%rcx)
symbol gate_syscall_end

/* Stands in for a domain's XRSTOR from (RDI). Changes nothing else. */
	.org GATE_XRSTOR - GATE_TABLE, 0xcc
symbol gate_xrstor
	pushfq
symbol gate_xrstor_flags_pushed
	push %rax
symbol gate_xrstor_rax_pushed
	and $~XFEATURE_PKRU, %eax
	/* Untrusted: all registers, the stack. Next: trap if the mask selected PKRU. */
	xrstor64 (%rdi)
symbol gate_xrstor_loaded
	test $XFEATURE_PKRU, %eax
	jnz gate_die
	pop %rax
symbol gate_xrstor_rax_popped
	popfq
symbol gate_xrstor_flags_popped
	ret

/* The same for the XRSTOR of glibc's lazy binding, whose operand is 0x40(%rsp). */
symbol gate_xrstor_lazy
	push %rdi
symbol gate_lazy_pushed
	lea 0x40 + 16(%rsp), %rdi
	call gate_xrstor
symbol gate_lazy_loaded
	pop %rdi
symbol gate_lazy_popped
	ret

/*
 * const char *start(struct start_request *): returns as the root domain, or with the reason
 * why it cannot. It raises no rights, so a later call faults on the monitor's memory.
 */
	.org GATE_START - GATE_TABLE, 0xcc
symbol gate_start
	push %rbx
	push %rbp
	push %r15
	push %r14
	push %r13
	push %r12
	mov %rsp, %rsi
	push %rax
	call start_in_place
	add $7 * 8, %rsp
	ret

/* long request(a, b, c, d, e, f, nr): a syscall from C that needs no mechanism. */
	.org GATE_REQUEST - GATE_TABLE, 0xcc
symbol gate_request
	mov %rcx, %r10
	mov 8(%rsp), %rax
1:	lea 2f(%rip), %rcx
	/* A caught thread that steps itself resumes here, to trap on the gate's first byte. */
symbol gate_syscall_step
	jmp gate_syscall
	/* A restart goes back two bytes. */
	jmp 1b
2:	ret
symbol gate_request_end
