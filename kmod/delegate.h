/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef DELEGATE_H
#define DELEGATE_H

#include "pku-user-delegate.h"

/* The configuration that @token stands for, or NULL. It lasts until rcu_read_unlock(). */
const struct pku_delegate_config *delegate_find(unsigned long token);

int delegate_hook(void);

/* On return, no task is in the hook or will enter it. */
void delegate_unhook(void);

#endif
