/* The fixed seccomp programs, which generate/programs.c builds from the syscall table. */
#ifndef JENNY_PROGRAMS_H
#define JENNY_PROGRAMS_H

#include <linux/filter.h>

/* Traces every call, except those that the table may leave unfiltered. */
extern const struct sock_fprog program_base;

/* Refuses the calls that would harm the tracer, whose id replaces this constant. */
extern const struct sock_fprog program_shield;
#define PROGRAM_TRACER 0x7ace7ace
#define PROGRAM_SHIELD_MAX 128

#endif
