/* The thread that traces. Only it may use ptrace(), so workers ask it. */
#ifndef JENNY_SUPERVISOR_KEEPER_H
#define JENNY_SUPERVISOR_KEEPER_H

#include <signal.h>

#include "supervisor/server/task.h"

#define SIGNAL_ASK SIGUSR1
#define SIGNAL_KICK SIGUSR2

/* Returns when the last confined process has ended. */
void keeper_run(void);

/* With the task's lock. The keeper sets task->request to TASK_IDLE once it has done it. */
void keeper_ask(struct task *task, enum task_request request);

/* stops.c, for the keeper, with the task's lock. */

/* Does what the worker has asked for, as far as that is possible yet. */
void stop_advance(struct task *task);

/* Takes a stop that tells of no birth and no exec. True if the worker must be interrupted. */
bool stop_take(struct task *task, int status);

void stop_resume(const struct task *task, int signal);

#endif
