/* The one real signal handler. */
#include <asm/unistd.h>

#include "gate/macros.h"

	.section .gate, "ax"

/* Runs the entry again for the frame at RDI, with the selector as it was (SIL). */
symbol gate_signal_restart
	mov %rdi, %rsp
	mov %sil, %gs:THREAD_SELECTOR

/* Nothing is changed before gate_signal_open, so a nested signal can restart all of it. */
symbol gate_signal
	rdgsbase %rax
	test %rax, %rax
	jz 1f
	raise_rights
	mov %rsp, %rax
	sub %gs:THREAD_ALTSTACK, %rax
	cmp %gs:THREAD_ALTSTACK_SIZE, %rax
	jae gate_die
	/* In halves: a whole cookie in a register would end up in a nested frame. */
	mov signal_cookie(%rip), %eax
	cmp (%rsp), %eax
	jne gate_die
	mov signal_cookie + 4(%rip), %eax
	cmp 4(%rsp), %eax
	jne gate_die
	movzbl %gs:THREAD_SELECTOR, %esi
	movb $SELECTOR_OPEN, %gs:THREAD_SELECTOR
symbol gate_signal_open
	movq $0, (%rsp)
	mov %rsp, %rdi
	push %rax
	tame_flags
	call interrupt_enter
	test %al, %al
	jz 2f
	mov %gs:THREAD_STACK, %rsp
	call interrupt_handle
	jmp gate_exit

	/* No GS base. A handler's first PKRU cannot read the selector, so the kernel kills us. */
1:	mov $__NR_exit_group, %eax
	mov $125, %edi
	syscall
	jmp gate_die

	/* The monitor was interrupted, and goes on from the kernel's own frame. */
2:	add $16, %rsp
	mov $__NR_rt_sigreturn, %eax
	syscall
	jmp gate_die
