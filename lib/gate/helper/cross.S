/* Between registers and a struct arguments. The host and its helper each have a copy. */
#include "gate/macros.h"

#define VECTORS 48
#define STACK 128

	.text

/* A thunk has put its number in EAX. The frame and the caller's stack words make the struct. */
symbol gate_cross
	.cfi_startproc
	sub $STACK - 8, %rsp
	.cfi_adjust_cfa_offset STACK - 8
	mov %rdi, (%rsp)
	mov %rsi, 8(%rsp)
	mov %rdx, 16(%rsp)
	mov %rcx, 24(%rsp)
	mov %r8, 32(%rsp)
	mov %r9, 40(%rsp)
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movq %xmm\n, VECTORS + 8 * \n(%rsp)
	.endr
	mov %eax, %edi
	mov %rsp, %rsi
	call cross
	movq %rax, %xmm0
	add $STACK - 8, %rsp
	.cfi_adjust_cfa_offset 8 - STACK
	ret
	.cfi_endproc

symbol gate_invoke
	.cfi_startproc
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	push %rcx
	push %rcx
	mov %rdi, %r11
	test $1, %dl
	jz 2f
	push $0
1:	push STACK - 8(%rsi, %rdx, 8)
	dec %rdx
2:	test %rdx, %rdx
	jnz 1b
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movq VECTORS + 8 * \n(%rsi), %xmm\n
	.endr
	mov (%rsi), %rdi
	mov 16(%rsi), %rdx
	mov 24(%rsi), %rcx
	mov 32(%rsi), %r8
	mov 40(%rsi), %r9
	mov 8(%rsi), %rsi
	mov $8, %eax
	call *%r11
	cmpq $0, -8(%rbp)
	je 3f
	movq %xmm0, %rax
3:	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
