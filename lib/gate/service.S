/* What the monitor's C code cannot say itself. See gate.h. */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "gate/macros.h"

.macro load_rights value
	mov \value, %eax
	xor %ecx, %ecx
	xor %edx, %edx
	switch_rights
.endm

	.section .gate, "ax"

symbol raw_syscall
	mov %rcx, %r10
	mov 8(%rsp), %rax
	syscall
	ret

symbol gate_call
	push %rbx
	mov %edx, %eax
	mov %rdi, %r11
	mov (%rsi), %rdi
	mov 16(%rsi), %rbx
	mov 24(%rsi), %r10
	mov 32(%rsi), %r8
	mov 40(%rsi), %r9
	mov 8(%rsi), %rsi
	load_rights %eax
	mov %rbx, %rdx
	mov %r11, %rax
	/* A signal from here until the call has run goes to gate_call_restart. */
symbol gate_call_check
	cmpq $0, %gs:THREAD_PENDING
	jne gate_call_restart
	syscall
symbol gate_call_returned
	mov %rax, %r11
	load_rights $PKRU_MONITOR
	pop %rbx
	mov %r11, %rax
	ret
symbol gate_call_restart
	mov $-ERESTART_CALL, %rax
	jmp gate_call_returned

/* A fault between here and gate_access_end goes to gate_access_fault. */
symbol gate_access
symbol gate_copy
	mov %rdx, %r8
	load_rights %ecx
	mov %r8, %rcx
	rep movsb
	xor %r8d, %r8d
	jmp 3f

symbol gate_copy_string
	mov %rdx, %r9
	load_rights %ecx
	xor %r8d, %r8d
1:	cmp %r9, %r8
	jae 3f
	movzbl (%rsi, %r8), %eax
	mov %al, (%rdi, %r8)
	test %al, %al
	jz 3f
	inc %r8
	jmp 1b

symbol gate_save_vectors
	load_rights %edx
	mov %esi, %eax
	mov %rsi, %rdx
	shr $32, %rdx
	xsave64 (%rdi)
	xor %r8d, %r8d
	jmp 3f

symbol gate_load_vectors
	load_rights %edx
	mov %esi, %eax
	and $~XFEATURE_PKRU, %eax
	mov %rsi, %rdx
	shr $32, %rdx
	/* Untrusted: all registers, the stack. Next: trap unless the selector is open. */
	xrstor64 (%rdi)
	check_in_monitor
	xor %r8d, %r8d
	jmp 3f
symbol gate_access_end

symbol gate_access_fault
	mov $-EFAULT, %r8
3:	load_rights $PKRU_MONITOR
	mov %r8, %rax
	ret

/* The child keeps the monitor's rights, and has its parent's GS base until it sets its own. */
symbol gate_clone
	mov %rcx, %r9
	mov $__NR_clone, %eax
	syscall
	test %rax, %rax
	jz 1f
	ret
1:	mov %r9, %rdi
	call clone_child
	jmp gate_resume
