/* From the syscall gate into C, and from C back to a domain. */
#include "gate/macros.h"

	.section .gate, "ax"

/* In: the monitor's rights, the selector open, the number in R11. */
symbol gate_slow
	each_kept_register save_register
	mov %gs:THREAD_STACK, %rsp
	tame_flags
	save_register %rax, REGS_FLAGS
	mov %r11d, %edi
	call monitor_syscall
	jmp gate_exit

/* Resumes the current domain from thread->regs, after any signals that wait. */
symbol gate_resume
	mov %gs:THREAD_STACK, %rsp
	call monitor_finish

/* In: AL is true for an exact exit. A signal from here to the close goes to gate_resume. */
symbol gate_exit
	cmpq $0, %gs:THREAD_PENDING
	jne gate_resume
	each_kept_register load_register
	xor %edx, %edx
	test %al, %al
	jnz 1f
	load_register %r11, REGS_RAX
	jmp gate_syscall_leave
1:	load_register %r11, REGS_R11
	movb $SELECTOR_CLOSED, %gs:THREAD_SELECTOR
symbol gate_exit_closed
	drop_rights
	mov %gs:THREAD_SCRATCH, %rsp
	mov SCRATCH_RAX(%rsp), %rax
	mov SCRATCH_RCX(%rsp), %rcx
	mov SCRATCH_RDX(%rsp), %rdx
	add $SCRATCH_RIP, %rsp
	iretq
symbol gate_exit_end

/* Every failed check ends here, and the signal ends the process. */
symbol gate_die
	ud2
