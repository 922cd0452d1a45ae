/* A sleeping lock. No domain code and no signal handler runs while one is held. */
#ifndef JENNY_LOCK_H
#define JENNY_LOCK_H

#include "base/base.h"

struct lock {
	u32 state;
};

/* fork() takes these in rising order of rank, which is also the order in which they nest. */
#define DEFINE_LOCK(name, rank) struct lock name __attribute__((section(".locks." #rank), used))

void lock(struct lock *lock);
void unlock(struct lock *lock);
void lock_all(void);
void unlock_all(void);

#endif
