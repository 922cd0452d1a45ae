/* The gates, as C sees them. All of them need the selector open. */
#ifndef JENNY_GATE_H
#define JENNY_GATE_H

#include "base/base.h"
#include "gate/layout.h"

/* Makes a syscall under @pkru, unless a signal is pending: then it is -ERESTART_CALL. */
long gate_call(long nr, const unsigned long arg[6], u32 pkru);

/* These run under @pkru, and return -EFAULT on a fault. */
long gate_copy(void *to, const void *from, size_t size, u32 pkru);
long gate_copy_string(char *to, const char *from, size_t size, u32 pkru);
long gate_save_vectors(unsigned long to, u64 features, u32 pkru);
long gate_load_vectors(unsigned long from, u64 features, u32 pkru);

#endif
