/*
 * Calls between domains. Before it closes the selector, the gate has wiped all that the next
 * domain may not see; interrupt.c relies on that.
 */
#include "gate/macros.h"

/* One store sets the selector and the thread's crossing flag. */
#define BEGIN_CROSSING (SELECTOR_OPEN | 1 << 8)
#define END_CROSSING SELECTOR_CLOSED

.macro each_saved_register do, base
	\do %rbx, \base + CROSSING_RBX
	\do %rbp, \base + CROSSING_RBP
	\do %r12, \base + CROSSING_R12
	\do %r13, \base + CROSSING_R13
	\do %r14, \base + CROSSING_R14
	\do %r15, \base + CROSSING_R15
.endm

.macro store register, offset
	mov \register, \offset(%rcx)
.endm

.macro fetch register, offset
	mov \offset(%rcx), \register
.endm

/* Makes the visit at RBP the current one. RAX is the FS base now. */
.macro enter_visit
	mov VISIT_FS(%rbp), %rdx
	cmp %rax, %rdx
	je 9f
	wrfsbase %rdx
9:	vmovdqa (%rbp), %ymm15
	vmovdqa %ymm15, %gs:THREAD_DOMAIN
.endm

/* Goes back to the caller of the crossing at RCX. */
.macro return_to_visit
	mov CROSSING_CALLER(%rcx), %rbp
	mov CROSSING_PREVIOUS(%rcx), %rax
	mov %rax, VISIT_LEFT_BY(%rbp)
	rdfsbase %rax
	enter_visit
.endm

/* The x87 registers keep their last values, however empty their stack is. */
.macro wipe_x87
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	pxor %mm\n, %mm\n
	.endr
	emms
.endm

.macro wipe_vectors numbers:vararg
	.irp n, \numbers
	vpxor %xmm\n, %xmm\n, %xmm\n
	.endr
.endm

/* A signal that arrived with the selector open is delivered by way of a trap. */
.macro leave_gate poke, then
	xor %eax, %eax
	xor %edx, %edx
	movw $END_CROSSING, %gs:THREAD_SELECTOR
	drop_rights
	cmpq $0, %gs:THREAD_PENDING
	jne \poke
\then:
.endm

	.section .gate, "ax"

/* In: a C call, and the dcall's number in the top bits of RAX. */
	.balign 64, 0xcc
symbol gate_dcall
	mov %rdx, %r10
	mov %rcx, %r11
	xor %ecx, %ecx
	xor %edx, %edx
symbol gate_dcall_raise
	enter_monitor
	movw $BEGIN_CROSSING, %gs:THREAD_SELECTOR
symbol gate_dcall_open
	shr $64 - DCALL_BITS, %rax
	mov %gs:THREAD_STACK, %rcx
	sub $CROSSING_SIZE, %rcx
	store %rsp, CROSSING_RSP
	each_saved_register store, 0
	mov %gs:THREAD_MAY_CALL, %rdx
	cmpb $0, (%rdx, %rax)
	je .Lunprepared
	imul $DCALL_SIZE, %eax, %ebx
	add dcalls(%rip), %rbx
	mov DCALL_VISIT(%rbx), %rbp
	add %gs:THREAD_SELF, %rbp
	cmpq $0, VISIT_LEFT_BY(%rbp)
	je .Lunprepared
	cmp %gs:THREAD_STACK_LIMIT, %rcx
	jb .Lunprepared

	/* RCX: the crossing. RBX: the dcall. RBP: the callee's visit. */
.Lenter:
	mov %gs:THREAD_VISIT, %r12
	store %r12, CROSSING_CALLER
	store %rbx, CROSSING_DCALL
	mov VISIT_LEFT_BY(%r12), %rax
	store %rax, CROSSING_PREVIOUS
	mov %rcx, VISIT_LEFT_BY(%r12)
	mov %rcx, %gs:THREAD_STACK
	stmxcsr CROSSING_MXCSR(%rcx)
	fnstcw CROSSING_X87_CONTROL(%rcx)
	mov VISIT_LEFT_BY(%rbp), %r13
	mov CROSSING_RSP(%r13), %r13
	and $-16, %r13
	rdfsbase %rax
	mov %rax, VISIT_FS(%r12)
	enter_visit
	cmpb $0, DCALL_EXTRA(%rbx)
	jne .Lenter_extra
.Lenter_wipe:
	vzeroall
.Lenter_wiped:
	wipe_x87
	store %r13, CROSSING_CALLEE_RSP
	mov %r13, %rsp
	and DCALL_MASKS(%rbx), %rdi
	and DCALL_MASKS + 8(%rbx), %rsi
	and DCALL_MASKS + 16(%rbx), %r10
	and DCALL_MASKS + 24(%rbx), %r11
	and DCALL_MASKS + 32(%rbx), %r8
	and DCALL_MASKS + 40(%rbx), %r9
	mov DCALL_FUNCTION(%rbx), %rbx
	xor %ebp, %ebp
	xor %r12d, %r12d
	xor %r13d, %r13d
	xor %r14d, %r14d
	xor %r15d, %r15d
	leave_gate gate_dcall_poke, .Lcall
	mov %r10, %rdx
	mov %r11, %rcx
	/* For a variadic callee, AL is the most vector arguments that it may have. */
	mov $8, %eax
	call *%rbx

symbol gate_return
	mov %rax, %r10
	xor %eax, %eax
	xor %ecx, %ecx
	xor %edx, %edx
symbol gate_return_raise
	enter_monitor
	movw $BEGIN_CROSSING, %gs:THREAD_SELECTOR
symbol gate_return_open
	mov %gs:THREAD_STACK, %rcx
	cmp CROSSING_CALLEE_RSP(%rcx), %rsp
	jne .Lreturn_elsewhere
.Lreturn:
	mov %rcx, %rsp
	tame_flags
	mov CROSSING_DCALL(%rcx), %rbx
	testb $~(EXTRA_DISTRUST | EXTRA_STACK), DCALL_EXTRA(%rbx)
	jnz .Lreturn_extra
	return_to_visit
	vzeroall
.Lreturn_wiped:
	wipe_x87
	and DCALL_RESULT_MASK(%rbx), %r10
	ldmxcsr CROSSING_MXCSR(%rcx)
	fldcw CROSSING_X87_CONTROL(%rcx)
	each_saved_register fetch, 0
	fetch %rsp, CROSSING_RSP
	addq $CROSSING_SIZE, %gs:THREAD_STACK
	xor %esi, %esi
	xor %edi, %edi
	xor %r8d, %r8d
	xor %r9d, %r9d
	xor %r11d, %r11d
	leave_gate gate_return_poke, .Lresult
	mov %r10, %rax
	ret

symbol gate_dcall_poke
	ud2
	jmp .Lcall
symbol gate_return_poke
	ud2
	jmp .Lresult

/* A domain runs this to go on from RDI with the stack at RSI, as after exec or clone. */
symbol gate_jump
	mov %rsi, %rsp
	xor %eax, %eax
	jmp *%rdi

/* Where a refused dcall resumes, as the caller, with its result in RAX. */
symbol gate_dcall_refused
	pcmpeqd %xmm0, %xmm0
	ret

.Lunprepared:
	movb $0, %gs:THREAD_CROSSING
	each_saved_register fetch, 0
	each_kept_register save_register
	save_register %r10, REGS_RDX
	save_register %r11, REGS_RCX
	mov %eax, %edi
	mov %rcx, %rsp
	tame_flags
	call dcall_prepare
	jmp gate_exit

.Lenter_extra:
	mov %rcx, %rsp
	tame_flags
	testb $EXTRA_DISTRUST, DCALL_EXTRA(%rbx)
	jz 1f
	ldmxcsr initial_vectors + 24(%rip)
	fldcw initial_vectors(%rip)
1:	testb $EXTRA_STACK, DCALL_EXTRA(%rbx)
	jz 2f
	.irp register, %rdi, %rsi, %r8, %r9, %r10, %r11
	push \register
	.endr
	mov %rcx, %rdi
	mov %r13, %rsi
	call dcall_copy_arguments
	mov %rax, %r13
	.irp register, %r11, %r10, %r9, %r8, %rsi, %rdi
	pop \register
	.endr
2:	call wipe_wide
	mov %rsp, %rcx
	testb $EXTRA_VECTORS, DCALL_EXTRA(%rbx)
	jz .Lenter_wipe
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	vmovq DCALL_VECTOR_MASKS + 8 * \n(%rbx), %xmm15
	vpand %xmm15, %xmm\n, %xmm\n
	.endr
	wipe_vectors 8, 9, 10, 11, 12, 13, 14, 15
	vzeroupper
	jmp .Lenter_wiped

.Lreturn_extra:
	testb $EXTRA_NO_CALLER, DCALL_EXTRA(%rbx)
	jnz gate_die
	return_to_visit
	call wipe_wide
	mov %rsp, %rcx
	testb $EXTRA_MONITOR, DCALL_EXTRA(%rbx)
	jnz .Lreturn_to_monitor
	vmovq DCALL_VECTOR_RESULT_MASK(%rbx), %xmm15
	vpand %xmm15, %xmm0, %xmm0
	wipe_vectors 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vzeroupper
	jmp .Lreturn_wiped

/* The callee's stack is not where it was: it may have jumped over calls in between. */
.Lreturn_elsewhere:
	mov %rsp, %rdi
	mov %rcx, %rsp
	mov %r10, %rbx
	tame_flags
	call crossing_find_return
	mov %rbx, %r10
	mov %gs:THREAD_STACK, %rcx
	jmp .Lreturn

symbol gate_fail
	mov %rdi, %r10
	pcmpeqd %xmm0, %xmm0
	mov %gs:THREAD_STACK, %rcx
	jmp .Lreturn

/* The domain that was interrupted keeps its stack down to its red zone. */
symbol gate_nested
	mov %rdx, %r10
	mov %rcx, %rax
	lea -8 - CROSSING_SIZE(%rsp), %rcx
	each_saved_register store, 0
	mov %rcx, %rsp
	mov %rax, %rbx
	mov %r8, %rbp
	load_register %rax, REGS_RSP
	sub $128, %rax
	store %rax, CROSSING_RSP
	jmp .Lenter
.Lreturn_to_monitor:
	wipe_x87
	each_saved_register fetch, 0
	movb $0, %gs:THREAD_CROSSING
	add $8 + CROSSING_SIZE, %rsp
	ret

/* Wipes the registers beyond AVX, for the dcall at RBX. Changes RAX, RCX and RDX. */
wipe_wide:
	testb $EXTRA_WIDE, DCALL_EXTRA(%rbx)
	jz 2f
	testb $XFEATURES_AVX512, vector_features(%rip)
	jz 1f
	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	vpxord %xmm\n, %xmm\n, %xmm\n
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	kxorw %k\n, %k\n, %k\n
	.endr
1:	testl $~(XFEATURES_AVX | XFEATURES_AVX512), vector_features(%rip)
	jz 2f
	/* Tiles and the like are rarely in use, which is quicker to ask than to reset them. */
	mov $1, %ecx
	xgetbv
	and $~(XFEATURES_AVX | XFEATURES_AVX512 | XFEATURE_PKRU), %eax
	jnz wipe_rest
2:	ret
symbol gate_dcall_end

wipe_rest:
	/* Untrusted: all registers, the stack. Next: trap unless the selector is open. */
	xrstor64 initial_vectors(%rip)
	check_in_monitor
	ret

symbol gate_save_plain_vectors
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vmovdqu %ymm\n, 32 * \n(%rdi)
	.endr
	stmxcsr 512(%rdi)
	fnstcw 516(%rdi)
	/* Clean: no exception pending, the top at zero, and that register empty. */
	fnstsw %ax
	test $0x3880, %ax
	jnz 1f
	fxam
	fnstsw %ax
	and $0x4500, %ax
	cmp $0x4100, %ax
1:	sete %al
	ret

symbol gate_load_plain_vectors
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	vmovdqu 32 * \n(%rdi), %ymm\n
	.endr
	ldmxcsr 512(%rdi)
	fldcw 516(%rdi)
	ret
