/* The beginning and the end of threads. */
#ifndef JENNY_THREADS_H
#define JENNY_THREADS_H

#include "monitor/thread.h"

/* Sizes the signal stacks for frames of @frame_size bytes. */
void thread_init(size_t frame_size);

/* A thread that has not started yet, on the list. NULL if there is no memory. */
struct thread *thread_alloc(struct process *process);

/* Takes @thread off the list. Its pages are used again once the kernel says that it is gone. */
void thread_retire(struct thread *thread);

/* In a fork child: retires every other thread. */
void thread_forget_others(void);

/* Gives the calling thread @thread as its GS base and signal stack. */
void thread_adopt(struct thread *thread);

/* Marks the robust mutexes of every thread of this process, which is about to end. */
void process_abandon_mutexes(void);
bool process_holds_mutexes(void);

#endif
