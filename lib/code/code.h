/* Executable memory: nothing runs before it has been scanned. */
#ifndef JENNY_CODE_H
#define JENNY_CODE_H

#include "monitor/map.h"
#include "monitor/thread.h"

/* Notes which decoder library is installed, for config.decoder. Exec does not repeat it. */
void code_identify_decoder(void);

/* Whether [start, start + size) holds a banned sequence. Keeps the vector registers. */
bool code_has_hit(const void *start, size_t size);

/* Whether this process can never change the file that @fd names. Needs map_lock, as do the next. */
bool code_file_is_stable(int fd);

/*
 * Makes @attr that of code from @fd, or from @path if that is not NULL and has @inode. If it then
 * has a file's number, the caller must set its origin.
 */
void code_note_text(struct region_attr *attr, int fd, const char *path, u64 inode);

/* Whether the file behind the monitor's image is stable. */
bool code_image_is_stable(const char *path, u64 inode);

/* @fd was inherited or received, so it may grant more than its file's mode does. */
void code_note_descriptor(int fd);

/* Admits now what is sure to run soon and cheap to scan in [start, end). Needs map_lock. */
void code_admit_small(unsigned long start, unsigned long end);

/* This process is about to start another, which will inherit what it has scanned. */
void code_note_child(void);

/*
 * The caller holds map_lock, and is about to unmap, move, discard or reprotect [start, end).
 * Makes its code CODE_PENDING, in the page tables too, with the contents that the domain gave
 * it, and forgets its patches.
 */
int code_withdraw(unsigned long start, unsigned long end);

/*
 * A domain took SIGSEGV, SIGILL or SIGTRAP. Returns true if that was the monitor's doing, and
 * the domain can go on from @regs. @error is the page fault's error code, or zero.
 */
bool code_handle_fault(struct regs *regs, const struct signal_info *info, unsigned long error);

/* The syscall instruction that ends at @regs->rip trapped. Patches it once it is hot. */
void code_note_trap(struct regs *regs);

/* If @regs->rip is a syscall that was marked for libc-indirect, moves it past that. */
bool code_pass_marked_site(struct regs *regs);

/* If @regs->rip is inside a stub, moves it to the instruction that the stub stands for. */
void code_leave_stub(struct regs *regs);

/* [start, end) was just recorded as both writable and executable. The caller holds map_lock. */
void code_note_writable(unsigned long start, unsigned long end);

/* Whether any mapping has been both writable and executable, as domains see it. */
bool code_has_writable(void);

/* The kernel or the monitor is about to write there for a domain. True if a page changed. */
bool code_prepare_write(unsigned long start, size_t size);

#endif
