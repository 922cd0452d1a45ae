/*
 * Who owns each descriptor, and which ones a call depends on. Every close and every replacement
 * goes through here, so a number cannot change its meaning between a check and its use.
 *
 * The monitor holds no descriptor between calls. A NULL domain stands for the monitor.
 */
#ifndef JENNY_FD_H
#define JENNY_FD_H

#include "base/base.h"
#include "monitor/domain.h"

struct fd_table;

/* An empty table, or one with the owners of @original and no pins. NULL if out of memory. */
struct fd_table *fd_table_create(const struct fd_table *original);
void fd_table_free(struct fd_table *table);

/*
 * Every new process calls this before domain code runs, a vfork child too. It drops the pins of
 * other threads, and what they made untrue while the kernel copied its own table.
 */
void fd_table_after_fork(struct fd_table *table);

/* The kernel has just made @fd for @domain. Returns @fd, and lets a negative errno through. */
long fd_adopt(const struct domain *domain, long fd);

/* Makes @to the owner. Returns 0, or -EBADF if @from does not own it. */
int fd_give(struct domain *from, int fd, struct domain *to);

/* Closes what a freed domain held. */
void fd_forget_domain(int id);

/*
 * Until fd_unpin(), @fd names the same open file: a close takes effect only then, and dup2()
 * waits. Returns 0, or -EBADF if @domain may not use it. AT_FDCWD pins the working directory.
 */
int fd_pin(const struct domain *domain, int fd);
void fd_unpin(int fd);

/* Like a pin, for calls that may block for ever: dup2() goes ahead if the owner stays. */
int fd_use(const struct domain *domain, int fd);
void fd_unuse(int fd);

/*
 * Pins a descriptor that the monitor has just opened for itself: fd_hold(sys(open, ...)).
 * Returns it, a negative errno that was passed in, or -EBUSY if a domain took the number.
 * Another thread may have swapped the file before the pin, so inspect it only afterwards.
 */
long fd_hold(long fd);

/*
 * From now on no thread can close or replace a number that has no owner yet, so fd_hold() gets
 * the very file that was opened, and a pin on the working directory keeps every chdir() out.
 */
void fd_guard_unowned(void);
bool fd_guards_unowned(void);

/*
 * From now on no domain can use such a number either. That takes each call with a descriptor off
 * the fast path, so domain_refresh() must follow.
 */
void fd_hide_unowned(void);

/* Whether @domain's calls need fd_use() for the descriptors that they name. */
bool fd_is_checked_for(const struct domain *domain);

/* Unpins and closes what fd_hold() returned. */
void fd_release(int fd);

/* Notes of a pinned directory that it is on an ordinary file system, until it changes. */
void fd_set_ordinary(int fd);
bool fd_is_ordinary(int fd);

/* Closes @fd, at once or when its last pin goes. Returns what close() would. */
long fd_close(const struct domain *domain, int fd);

/* Whether some domain holds @fd. */
bool fd_is_open(int fd);

/* No descriptor from this number on has been recorded. */
unsigned int fd_limit(void);

/*
 * Brackets a call that replaces @fd, or the working directory. fd_lock() returns 0, -EBADF,
 * -EBUSY while it is pinned, or -ENOENT if it has no owner and @domain does not own all.
 */
int fd_lock(const struct domain *domain, int fd);
void fd_unlock(const struct domain *domain, int fd, bool replaced);

/* Sleeps briefly, for a caller that fd_lock() turned away. */
void fd_pause(void);

#endif
