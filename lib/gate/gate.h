/* The gates, as C sees them. All of them need the selector open. */
#ifndef JENNY_GATE_H
#define JENNY_GATE_H

#include "base/base.h"
#include "gate/layout.h"

/* Makes a syscall under @pkru, unless a signal is pending: then it is -ERESTART_CALL. */
long gate_call(long nr, const unsigned long arg[6], u32 pkru);

/* These run under @pkru, and return -EFAULT on a fault. */
long gate_copy(void *to, const void *from, size_t size, u32 pkru);
long gate_save_vectors(unsigned long to, u64 features, u32 pkru);
long gate_load_vectors(unsigned long from, u64 features, u32 pkru);

/* Returns the length, or @size if the string goes on. */
long gate_copy_string(char *to, const char *from, size_t size, u32 pkru);

/* clone() whose child calls clone_child(@argument) on @stack, and then enters its domain. */
long gate_clone(unsigned long flags, unsigned long stack, int *parent_slot, void *argument);

/* Runs @dcall in @visit with three arguments, and returns when it does. */
struct dcall;
struct visit;
void gate_nested(unsigned long a, unsigned long b, unsigned long c, const struct dcall *dcall,
		 struct visit *visit);

/* Returns from the latest crossing with @result, or NaN. */
_Noreturn void gate_fail(long result);

/* YMM0 to YMM15 and the control words. The save is false if the x87 stack is in use. */
#define PLAIN_VECTORS_SIZE (16 * 32 + 8)
bool gate_save_plain_vectors(void *to);
void gate_load_plain_vectors(const void *from);

_Noreturn void gate_resume(void);
_Noreturn void gate_signal_restart(unsigned long frame, u8 selector);

/* Symbols of the image are near, and need no table of addresses. */
#pragma GCC visibility push(hidden)
extern const char gate_begin[], gate_end[], gate_die[];
extern const char gate_syscall[], gate_syscall_parked[], gate_syscall_flags_parked[];
extern const char gate_syscall_returned[], gate_syscall_leave[], gate_syscall_end[];
extern const char gate_xrstor_lazy[];
extern const char gate_xrstor[], gate_start[], gate_request[], gate_request_end[];
extern const char gate_exit[], gate_exit_closed[], gate_exit_end[];
extern const char gate_dcall[], gate_dcall_raise[], gate_dcall_open[], gate_dcall_poke[];
extern const char gate_return[], gate_return_raise[], gate_return_open[], gate_return_poke[];
extern const char gate_jump[], gate_dcall_refused[], gate_dcall_end[];
extern const char gate_syscall_step[];
extern const char gate_xrstor_flags_pushed[], gate_xrstor_rax_pushed[], gate_xrstor_loaded[];
extern const char gate_xrstor_rax_popped[], gate_xrstor_flags_popped[];
extern const char gate_lazy_pushed[], gate_lazy_loaded[], gate_lazy_popped[];
extern const char gate_signal[], gate_signal_open[];
extern const char gate_call_check[], gate_call_returned[], gate_call_restart[];
extern const char gate_access[], gate_access_end[], gate_access_fault[];
extern const char gate_empty_string[];
extern const char image_rodata[], image_bss[], image_end[];
#pragma GCC visibility pop

static inline bool in_gate(unsigned long address, const char *from, const char *to)
{
	return address >= (unsigned long)from && address < (unsigned long)to;
}

#endif
