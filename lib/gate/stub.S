/* Where the kernel starts the image as a program. */
#include "gate/macros.h"

#define STUB_STACK_SIZE 0x10000

	.text

/* It raises no rights, so a later jump here faults on the monitor's memory. */
symbol gate_stub
	mov %rsp, %rdi
	lea stub_stack + STUB_STACK_SIZE(%rip), %rsp
	call start_loaded

/* A string that the kernel can read with any domain's rights, and that none can change. */
symbol gate_empty_string
	.byte 0

	.local stub_stack
	.comm stub_stack, STUB_STACK_SIZE, 16
