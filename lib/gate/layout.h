/* Addresses, keys and offsets that assembly and C share. The structs assert the offsets. */
#ifndef JENNY_LAYOUT_H
#define JENNY_LAYOUT_H

/*
 * The window holds all of the monitor's memory and nothing else, so one comparison tells
 * whether a pointer is the monitor's. The image comes first. The heap starts further in than
 * any one syscall can reach from a pointer below the window.
 */
#define WINDOW_START 0x680000000000
#define WINDOW_HEAP 0x680200000000
#define WINDOW_END 0x690000000000

/* Never mapped, so that every GS-relative access faults once a domain has zeroed the base. */
#define LOW_END 0x10000

#define KEY_ROOT 0
#define KEY_MONITOR 1
#define KEY_PUBLIC 2 /* every domain reads it, none writes it */
#define KEY_ARGS 3 /* copied arguments: open only while the kernel runs a call */
#define KEY_COUNT 16

#define PKRU_MONITOR 0
#define XFEATURE_PKRU 0x200

#define SELECTOR_OPEN 0
#define SELECTOR_CLOSED 1

#define FLAG_TF 0x100
#define FLAG_DF 0x400
#define FLAG_NT 0x4000
#define FLAG_RF 0x10000
#define FLAG_AC 0x40000
/* The flags that compiled code cannot run with. */
#define FLAGS_UNUSUAL (FLAG_TF | FLAG_DF | FLAG_NT | FLAG_AC)

#define SYSCALL_COUNT 463

/* Result of a call that a signal kept from starting, or that the kernel wants restarted. */
#define ERESTART_CALL 512

/* The longest sentence for jenny_error(), with its terminator. */
#define ERROR_SIZE 200

/* Entry points at fixed addresses, for patched code and libjenny.so. */
#define GATE_TABLE (WINDOW_START + 0x1000)
#define GATE_SYSCALL GATE_TABLE
#define GATE_XRSTOR (GATE_TABLE + 0x200)
#define GATE_START (GATE_TABLE + 0x240)
#define GATE_REQUEST (GATE_TABLE + 0x280)

/* struct thread, at the GS base: one public page, then the monitor's part. */
#define THREAD_SELECTOR 0
#define THREAD_CROSSING 1
#define THREAD_PENDING 8
#define THREAD_SELF 16
#define THREAD_DCALL_GATE 24
#define THREAD_DOMAIN 32
#define THREAD_SCRATCH 40
#define THREAD_VISIT 48
#define THREAD_MAY_CALL 56
#define THREAD_XRSTOR_GATE 64
#define THREAD_REGS 4096
#define THREAD_STACK (THREAD_REGS + 144)
#define THREAD_ALTSTACK (THREAD_REGS + 152)
#define THREAD_ALTSTACK_SIZE (THREAD_REGS + 160)
#define THREAD_STACK_LIMIT (THREAD_REGS + 168)

/* struct domain */
#define DOMAIN_PKRU 0
#define DOMAIN_FAST 8

/* struct visit */
#define VISIT_LEFT_BY 32
#define VISIT_FS 40

/* struct dcall. A thunk passes its number in the top bits of RAX, which WRPKRU ignores. */
#define DCALL_BITS 14
#define DCALL_MASKS 0
#define DCALL_FUNCTION 48
#define DCALL_VISIT 56
#define DCALL_RESULT_MASK 64
#define DCALL_EXTRA 72
#define DCALL_VECTOR_RESULT_MASK 80
#define DCALL_VECTOR_MASKS 88
#define DCALL_SIZE 208

/* Work that the usual dcall does without. */
#define EXTRA_VECTORS 0x01 /* floating arguments or result */
#define EXTRA_STACK 0x02 /* arguments on the stack */
#define EXTRA_DISTRUST 0x04 /* the caller's flags and control words are not passed on */
#define EXTRA_WIDE 0x08 /* the CPU has more registers than AVX */
#define EXTRA_MONITOR 0x10 /* the caller is the monitor */
#define EXTRA_NO_CALLER 0x20

#define XFEATURES_AVX 0x07
#define XFEATURES_AVX512 0xe0

/* struct crossing */
#define CROSSING_RSP 0
#define CROSSING_RBX 8
#define CROSSING_RBP 16
#define CROSSING_R12 24
#define CROSSING_R13 32
#define CROSSING_R14 40
#define CROSSING_R15 48
#define CROSSING_MXCSR 56
#define CROSSING_X87_CONTROL 60
#define CROSSING_DCALL 64
#define CROSSING_CALLER 72
#define CROSSING_PREVIOUS 80
#define CROSSING_CALLEE_RSP 88
#define CROSSING_SIZE 96

/* struct scratch; from RIP on it is the frame that IRETQ takes. */
#define SCRATCH_RAX 0
#define SCRATCH_RCX 8
#define SCRATCH_RDX 16
#define SCRATCH_STATUS 24
#define SCRATCH_RIP 32

/* struct regs, in the order of the kernel's struct sigcontext */
#define REGS_R8 0
#define REGS_R9 8
#define REGS_R10 16
#define REGS_R11 24
#define REGS_R12 32
#define REGS_R13 40
#define REGS_R14 48
#define REGS_R15 56
#define REGS_RDI 64
#define REGS_RSI 72
#define REGS_RBP 80
#define REGS_RBX 88
#define REGS_RDX 96
#define REGS_RAX 104
#define REGS_RCX 112
#define REGS_RSP 120
#define REGS_FLAGS 136

#endif
