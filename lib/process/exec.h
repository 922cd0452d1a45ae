/* Exec under the monitor, as the rest of it and the jenny command see it. */
#ifndef JENNY_EXEC_H
#define JENNY_EXEC_H

/* A flag of execveat(): the new program gets the base rules, even if the caller has none. */
#define EXEC_GUARDED 0x40000000

struct thread;

/* Frees what a vfork child's exec has left in the memory that it shared. */
void exec_clean_up(struct thread *thread);

#endif
