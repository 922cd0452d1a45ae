/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The interface of the pku-user-delegate module, which speeds up Syscall User Dispatch.
 *
 * 1. Open the device, and get a token from PKU_DELEGATE_CONFIGURE.
 * 2. Keep the file open, or map one page of it with PROT_NONE. That keeps the token valid and
 *    the module loaded.
 * 3. Arm each thread, a child's too:
 *	prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, token, 1, &selector);
 *
 * A token is never the address of an instruction, so that prctl exempts nothing. If the token
 * is not valid, or the module is gone, each blocked call raises SIGSYS as usual.
 *
 * While the selector blocks, the module reads one byte of the caller's memory:
 *
 *	table = *(u8 **)(&selector + pointer_offset) + table_offset;
 *	unfiltered = nr < table_size && table[nr];
 *
 * An unfiltered call runs. Any other does not: the thread resumes at @entry, with the number and
 * PKU_DELEGATE_MARK in RAX and the return address in RCX. Whoever can write the selector, the
 * pointer or the table, or make that prctl, decides what runs; protection keys keep that to the
 * monitor.
 *
 * If a signal interrupts an unfiltered call, the frame's error code holds the marked number, so
 * that the monitor can make the call again.
 */
#ifndef PKU_USER_DELEGATE_H
#define PKU_USER_DELEGATE_H

#include <linux/const.h>
#include <linux/ioctl.h>
#include <linux/types.h>

#define PKU_DELEGATE_NAME "pku-user-delegate"
#define PKU_DELEGATE_DEVICE "/dev/" PKU_DELEGATE_NAME

/* Tells a delegated call from a jump to the entry. Syscall numbers ignore this bit. */
#define PKU_DELEGATE_MARK _BITULL(63)

/* The error code of a frame when the last call was left to the kernel, which may block it. */
#define PKU_DELEGATE_UNDECIDED _BITULL(62)

/* The limit of both offsets, and of the table's size. */
#define PKU_DELEGATE_REACH 4096

struct pku_delegate_config {
	__u32 size; /* of this structure */
	__u32 flags; /* zero */
	__u64 entry;
	__u64 step_entry; /* in place of @entry, for a thread that has set its trap flag */
	__u32 pointer_offset;
	__u32 table_offset;
	__u32 table_size;
	__u32 reserved; /* zero */
};

/*
 * Reads @config and writes @token. Once for each open file.
 * Errors: EFAULT, EINVAL, and EBUSY the second time.
 */
struct pku_delegate_request {
	struct pku_delegate_config config;
	__u64 token;
};

#define PKU_DELEGATE_CONFIGURE _IOWR('j', 0xd0, struct pku_delegate_request)

#endif
