/* What rules may call arguments, fields and constants. The kinds come from the syscall table. */
#include <fcntl.h>
#include <linux/prctl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "policy/calls.h"

#define ERROR_MAX 133
#define SOCKET_TYPE_MASK 0xf

/* As in section 2 of the manual; "path", "fd" and "buf" are known for every call. */
static const struct {
	char calls[56], names[48];
} prototypes[] = {
	{ "open", "- flags mode" },
	{ "openat", "dirfd - flags mode" },
	{ "creat mkdir chmod fchmod access", "- mode" },
	{ "chown fchown lchown", "- owner group" },
	{ "truncate ftruncate", "- length" },
	{ "rename link", "oldpath newpath" },
	{ "symlink", "target linkpath" },
	{ "stat lstat fstat", "- statbuf" },
	{ "read write pread64 pwrite64", "- - count offset" },
	{ "getcwd", "- size" },
	{ "lseek", "- offset whence" },
	{ "dup dup2 dup3", "oldfd newfd" },
	{ "fcntl", "- cmd arg" },
	{ "ioctl", "- request" },
	{ "mmap", "addr length prot flags - offset" },
	{ "mprotect", "addr len prot" },
	{ "madvise", "addr length advice" },
	{ "socket socketpair", "domain type protocol" },
	{ "connect bind accept accept4", "sockfd addr addrlen" },
	{ "listen", "sockfd backlog" },
	{ "sendto recvfrom", "sockfd - len flags addr" },
	{ "setsockopt getsockopt", "sockfd level optname" },
	{ "setrlimit getrlimit", "resource limit" },
	{ "setrlimit getrlimit", "- rlim" },
	{ "kill", "pid sig" },
	{ "clone", "flags" },
	{ "prctl", "option" },
	{ "setuid", "uid" },
	{ "setgid", "gid" },
	{ "umask", "mask" },
	{ "exit exit_group", "status" },
	{ "gettimeofday", "tv" },
	{ "clock_gettime", "clockid tp" },
	{ "nanosleep", "req" },
};

#define FIELD(type, name, is_signed)                                                               \
	{                                                                                          \
#name, sizeof(struct type), offsetof(struct type, name),                           \
			sizeof(((struct type *)0)->name), is_signed                                \
	}

/* A field is found by its name and the size of what the argument points at. */
static const struct {
	char name[12];
	u16 whole, offset;
	u8 size;
	bool is_signed;
} fields[] = {
	FIELD(rlimit, rlim_cur, false), FIELD(rlimit, rlim_max, false),
	FIELD(timespec, tv_sec, true),	FIELD(timespec, tv_nsec, true),
	FIELD(timeval, tv_usec, true),	FIELD(stat, st_mode, false),
	FIELD(stat, st_uid, false),	FIELD(stat, st_gid, false),
	FIELD(stat, st_size, true),	FIELD(sockaddr, sa_family, false),
};

#define C(name)                                                                                    \
	{                                                                                          \
#name, name                                                                        \
	}

static const struct {
	char name[20];
	long value;
} constants[] = {
	C(AF_UNIX),	  C(AF_LOCAL),	     C(AF_INET),       C(AF_INET6),
	C(AF_NETLINK),	  C(AF_PACKET),	     C(SOCK_STREAM),   C(SOCK_DGRAM),
	C(SOCK_RAW),	  C(SOCK_SEQPACKET), C(SOCK_CLOEXEC),  C(SOCK_NONBLOCK),
	C(IPPROTO_TCP),	  C(IPPROTO_UDP),    C(IPPROTO_ICMP),  C(SOL_SOCKET),
	C(O_RDONLY),	  C(O_WRONLY),	     C(O_RDWR),	       C(O_ACCMODE),
	C(O_CREAT),	  C(O_EXCL),	     C(O_TRUNC),       C(O_APPEND),
	C(O_NONBLOCK),	  C(O_DIRECTORY),    C(O_NOFOLLOW),    C(O_CLOEXEC),
	C(O_PATH),	  C(AT_FDCWD),	     C(F_OK),	       C(R_OK),
	C(W_OK),	  C(X_OK),	     C(S_ISUID),       C(S_ISGID),
	C(S_IWOTH),	  C(S_IFMT),	     C(S_IFREG),       C(S_IFDIR),
	C(SEEK_SET),	  C(SEEK_CUR),	     C(SEEK_END),      C(STDIN_FILENO),
	C(STDOUT_FILENO), C(STDERR_FILENO),  C(F_DUPFD),       C(F_DUPFD_CLOEXEC),
	C(F_GETFD),	  C(F_SETFD),	     C(F_GETFL),       C(F_SETFL),
	C(F_SETLK),	  C(F_SETLKW),	     C(TCGETS),	       C(TCSETS),
	C(TIOCGWINSZ),	  C(FIONREAD),	     C(FIONBIO),       C(PROT_NONE),
	C(PROT_READ),	  C(PROT_WRITE),     C(PROT_EXEC),     C(MAP_SHARED),
	C(MAP_PRIVATE),	  C(MAP_FIXED),	     C(MAP_ANONYMOUS), C(CLONE_VM),
	C(CLONE_THREAD),  C(CLONE_VFORK),    C(RLIMIT_CPU),    C(RLIMIT_FSIZE),
	C(RLIMIT_DATA),	  C(RLIMIT_STACK),   C(RLIMIT_CORE),   C(RLIMIT_NPROC),
	C(RLIMIT_NOFILE), C(RLIMIT_MEMLOCK), C(RLIMIT_AS),     { "RLIM_INFINITY", -1 },
	C(PR_SET_NAME),	  C(PR_GET_NAME),    C(SIGHUP),	       C(SIGINT),
	C(SIGQUIT),	  C(SIGKILL),	     C(SIGUSR1),       C(SIGUSR2),
	C(SIGTERM),	  C(SIGCONT),	     C(SIGSTOP),
};

/* The index of @word among those in @words, or -1. */
static int word_index(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (int i = 0; *words; i++) {
		const char *end = strchrnul(words, ' ');

		if ((size_t)(end - words) == length && !memcmp(words, word, length))
			return i;
		words = end + !!*end;
	}
	return -1;
}

/* A link's target is a string to the kernel, and a path to whoever writes a rule. */
static bool is_path_argument(const struct syscall_desc *call, int i)
{
	return call->arg[i].kind == ARG_PATH || (starts_with(call->name, "symlink") && !i);
}

static bool is_bytes(const struct arg_desc *arg)
{
	return arg->kind == ARG_BUFFER && arg->size == 1 && arg->ref != ARG_NO_REF;
}

static bool has_name(const struct syscall_desc *call, int i, const char *name)
{
	const struct arg_desc *arg = &call->arg[i];

	if (word_index("path filename pathname", name) >= 0)
		return is_path_argument(call, i);
	if (!strcmp(name, "fd"))
		return arg->kind == ARG_FD || arg->kind == ARG_RULE_FD;
	if (!strcmp(name, "buf"))
		return is_bytes(arg);
	if (starts_with(name, "arg") && name[3] == '0' + i && !name[4])
		return arg->kind != ARG_NONE;
	for (size_t row = 0; row < ARRAY_SIZE(prototypes); row++)
		if (word_index(prototypes[row].names, name) == i &&
		    word_index(prototypes[row].calls, call->name) >= 0)
			return arg->kind != ARG_NONE;
	return false;
}

static struct value value_of(long nr, int i)
{
	const struct syscall_desc *call = syscall_find(nr);
	u8 kind = call->arg[i].kind;
	struct value value = { .operand = { OPERAND_ARG, .arg = (u8)i } };

	if (is_path_argument(call, i))
		value.operand.kind = OPERAND_PATH;
	else if (kind == ARG_STRING || is_bytes(&call->arg[i]))
		value.operand.kind = OPERAND_TEXT;
	else
		value.operand.is_signed =
			kind != ARG_UINT && kind != ARG_LONG && kind < ARG_ADDRESS;
	/* Or SOCK_CLOEXEC would be a way round any rule on the type. */
	if ((nr == NR_socket || nr == NR_socketpair) && i == 1)
		value.mask = SOCKET_TYPE_MASK;
	return value;
}

int argument_find(long nr, const char *name, int choice, struct value *value)
{
	const struct syscall_desc *call = syscall_find(nr);
	int count = 0;

	for (int i = 0; i < 6 && call->name; i++)
		if (has_name(call, i, name) && count++ <= choice)
			*value = value_of(nr, i);
	return count;
}

bool field_find(long nr, const char *name, struct value *value)
{
	const struct arg_desc *arg = &syscall_find(nr)->arg[value->operand.arg];
	bool is_address = arg->kind == ARG_SOCKADDR || arg->kind == ARG_SOCKADDR_OUT;

	for (size_t i = 0; i < ARRAY_SIZE(fields) && value->operand.kind == OPERAND_ARG; i++) {
		if (strcmp(name, fields[i].name) != 0)
			continue;
		if (starts_with(name, "sa_") ?
			    !is_address :
			    arg->kind != ARG_BUFFER || arg->size != fields[i].whole)
			return false;
		value->operand.kind = OPERAND_FIELD;
		value->operand.size = fields[i].size;
		value->operand.is_signed = fields[i].is_signed;
		value->operand.value = fields[i].offset;
		return true;
	}
	return false;
}

int error_find(const char *name)
{
	for (int error = 1; error <= ERROR_MAX && (*name | ' ') == 'e'; error++)
		if (strerrorname_np(error) && !strcasecmp(name, strerrorname_np(error)))
			return error;
	return 0;
}

bool constant_find(const char *name, u64 *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if (!strcasecmp(name, constants[i].name)) {
			*value = constants[i].value;
			return true;
		}
	}
	*value = error_find(name);
	return *value;
}
