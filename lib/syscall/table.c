#include "syscall/table.h"

/* The sizes of the kernel's structures, which are not always libc's. */
enum {
	EPOLL_EVENT = 12,
	MQ_ATTR = 64,
	RLIMIT = 16,
	RUSAGE = 144,
	SEMBUF = 6,
	SIGACTION = 32,
	SIGEVENT = 64,
	SIGINFO = 128,
	SIGSET = 8,
	STACK = 24,
	STAT = 144,
	STATFS = 120,
	STATX = 256,
	SYSINFO = 112,
	TIME = 16,
	TIMES = 32,
	TIMEX = 208,
	TMS = 32,
	UTSNAME = 390,
};

#define NEW_FD SYSCALL_NEW_FD
#define TOP_ONLY SYSCALL_TOP_ONLY
#define OWNERS SYSCALL_OWNERS
#define SIGNALS SYSCALL_SIGNALS

#define PLAIN(kind) ARG(kind, 0, ARG_NO_REF, 0)
#define BOTH (ARG_IN | ARG_OUT)

#define NONE PLAIN(ARG_NONE)
#define INT PLAIN(ARG_INT)
#define UINT PLAIN(ARG_UINT)
#define MODE ARG(ARG_UINT, 0, ARG_NO_REF, 07777)
#define TYPE_AND_MODE ARG(ARG_UINT, 0, ARG_NO_REF, 0xffff)
#define LONG PLAIN(ARG_LONG)
#define FD PLAIN(ARG_FD)
#define DIRFD PLAIN(ARG_DIRFD)
#define RULE_FD PLAIN(ARG_RULE_FD)
#define SHM_ID PLAIN(ARG_SHM_ID)
#define SEM_ID PLAIN(ARG_SEM_ID)
#define MSG_ID PLAIN(ARG_MSG_ID)
#define TIMER_ID PLAIN(ARG_TIMER_ID)
#define ADDRESS PLAIN(ARG_ADDRESS)
#define VARIES PLAIN(ARG_VARIES)

#define STRING ARG(ARG_STRING, ARG_IN, ARG_NO_REF, 0)
#define STRINGS ARG(ARG_STRINGS, ARG_IN, ARG_NO_REF, 0)
#define PATH PATH_AT(ARG_NO_REF)
#define PATH_AT(directory) ARG(ARG_PATH, ARG_IN, directory, 0)

/* One structure. */
#define IN(size) INS(ARG_NO_REF, size)
#define OUT(size) OUTS(ARG_NO_REF, size)
#define INOUT(size) ARG(ARG_BUFFER, BOTH, ARG_NO_REF, size)
#define WHOLE(size) ARG(ARG_BUFFER, ARG_OUT | ARG_WHOLE, ARG_NO_REF, size)
#define FOUND(size) FILLED(ARG_NO_REF, size) /* written only if the result is positive */
#define LEFT(size) ARG(ARG_BUFFER, ARG_OUT | ARG_ON_EINTR, ARG_NO_REF, size)

/* Arrays, whose length is the argument with index @count. */
#define INS(count, size) ARG(ARG_BUFFER, ARG_IN, count, size)
#define OUTS(count, size) ARG(ARG_BUFFER, ARG_OUT, count, size)
#define FILLED(count, size) ARG(ARG_BUFFER, ARG_OUT | ARG_COUNTED, count, size)
#define IOV_IN(count) ARG(ARG_IOVECS, ARG_IN, count, 16)
#define IOV_OUT(count) ARG(ARG_IOVECS, ARG_OUT, count, 16)
#define MMSG_IN(count) ARG(ARG_MMSGHDRS, ARG_IN, count, 64)
#define MMSG_OUT(count) ARG(ARG_MMSGHDRS, ARG_OUT, count, 64)
#define POLLFDS(count) ARG(ARG_POLLFDS, BOTH, count, 8)
#undef FD_SET
#define FD_SET(count) ARG(ARG_FD_SET, BOTH, count, 0)
#define MESSAGE_IN(count) ARG(ARG_MESSAGE, ARG_IN, count, 1)
#define MESSAGE_OUT(count) ARG(ARG_MESSAGE, ARG_OUT | ARG_COUNTED, count, 1)
#define SOCKADDR(count) ARG(ARG_SOCKADDR, ARG_IN, count, 1)

#define SOCKADDR_OUT(length) ARG(ARG_SOCKADDR_OUT, ARG_OUT, length, 1)
#define SOCKLEN ARG(ARG_SOCKLEN, BOTH, ARG_NO_REF, 4)
#define FD_PAIR ARG(ARG_FD_PAIR, ARG_OUT, ARG_NO_REF, 8)
#define MSG_IN ARG(ARG_MSGHDR, ARG_IN, ARG_NO_REF, 56)
#define MSG_OUT ARG(ARG_MSGHDR, ARG_OUT, ARG_NO_REF, 56)

#define ROW_MISSING .rule = RULE_UNKNOWN
#define ROW_ALLOW .rule = RULE_ALLOW
#define ROW_DENY(number) .rule = RULE_DENY, .error = (number)
#define ROW_CHECK .rule = RULE_CHECK
#define ROW_EMULATE .rule = RULE_EMULATE

/* Every start of a program with libjenny.so would have to relocate the names. */
#ifdef TABLE_WITHOUT_NAMES
#define NAME(text) NULL
#else
#define NAME(text) text
#endif

/* First each row as the flags that follow from its arguments. */
#define ARG(kind, flags, ref, size)                                                                \
	(((kind) >= ARG_ADDRESS ? SYSCALL_POINTS : 0) |                                            \
	 (ARG_IS_OWNED(kind) ? SYSCALL_NAMES_OWNED : 0))
#define ANY(a, b, c, d, e, f, ...) ((a) | (b) | (c) | (d) | (e) | (f))
#define SYSCALL(number, call, rule, call_flags, ...)                                               \
	IMPLIED_##call = ANY(__VA_ARGS__, 0, 0, 0, 0, 0),
enum {
#include "syscall/table.def"
};
#undef SYSCALL
#undef ARG

/* clang-format off */
#define ARG(kind, flags, ref, size) { kind, flags, ref, size }
/* clang-format on */

const struct syscall_desc syscall_table[SYSCALL_COUNT + 1] = {
#define SYSCALL(number, call, rule, call_flags, ...)                                               \
	[number] = { .name = NAME(#call),                                                          \
		     ROW_##rule,                                                                   \
		     .flags = (call_flags) | IMPLIED_##call,                                       \
		     .count =                                                                      \
			     sizeof((struct arg_desc[]){ __VA_ARGS__ }) / sizeof(struct arg_desc), \
		     .arg = { __VA_ARGS__ } },
#include "syscall/table.def"
#undef SYSCALL
};

long syscall_number(const char *name)
{
	for (long nr = 0; nr < SYSCALL_COUNT; nr++)
		if (syscall_table[nr].name && !strcmp(syscall_table[nr].name, name))
			return nr;
	return -1;
}
