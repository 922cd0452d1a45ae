/* Logs each syscall as one line, to $JENNY_TRACE or else to standard error. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "jenny.h"
#include "syscall/table.h"

#define BYTES_SHOWN 32UL
#define STRING_SHOWN 512UL
/* Out of the way of the numbers that programs expect to get. */
#define DESCRIPTOR_WANTED 1000UL

/* Room for six strings of escapes. */
struct line {
	char text[6 * (4 * STRING_SHOWN + 16) + 256];
	size_t used;
};

const int jenny_plugin_observes = 1;

static int log_fd;

static PRINTF(2, 3) void add(struct line *line, const char *text, ...)
{
	va_list args;

	va_start(args, text);
	line->used += vsprintf(line->text + line->used, text, args);
	va_end(args);
}

static void add_bytes(struct line *line, const unsigned char *bytes, size_t size, size_t shown)
{
	add(line, "\"");
	for (size_t i = 0; i < min(size, shown); i++) {
		if (bytes[i] == '\n')
			add(line, "\\n");
		else if (bytes[i] == '"' || bytes[i] == '\\')
			add(line, "\\%c", bytes[i]);
		else
			add(line, isascii(bytes[i]) && isprint(bytes[i]) ? "%c" : "\\x%02x",
			    bytes[i]);
	}
	add(line, size > shown ? "\"..." : "\"");
}

static void add_argument(struct line *line, const trace_info_t *ti, int i)
{
	const struct syscall_desc *desc = syscall_find(ti->syscall_nr);
	struct arg_desc arg = desc->arg[i];
	long value = (long)syscall_value(desc, (const unsigned long *)ti->args, i);
	bool is_bytes = arg.kind == ARG_BUFFER && arg.size == 1 && arg.ref != ARG_NO_REF;

	if (arg.kind == ARG_DIRFD && value == AT_FDCWD)
		add(line, "AT_FDCWD");
	else if (arg.kind < ARG_ADDRESS)
		add(line, "%ld", value);
	else if (!value)
		add(line, "NULL");
	else if (arg.kind == ARG_STRING || arg.kind == ARG_PATH)
		add_bytes(line, (void *)value, strlen((char *)value), STRING_SHOWN);
	else if (is_bytes && (arg.flags & ARG_IN))
		add_bytes(line, (void *)value, (u32)ti->args[arg.ref], BYTES_SHOWN);
	else if (is_bytes && (arg.flags & ARG_COUNTED) && ti->return_value >= 0)
		add_bytes(line, (void *)value, min((u32)ti->args[arg.ref], ti->return_value),
			  BYTES_SHOWN);
	else if (arg.kind <= ARG_VARIES || arg.kind == ARG_STRINGS)
		add(line, "%#lx", value);
	else
		add(line, "{...}");
}

static bool may_not_return(long nr)
{
	return nr == NR_exit || nr == NR_exit_group || nr == NR_execve || nr == NR_execveat;
}

static void trace(trace_info_t *ti)
{
	const struct syscall_desc *desc = syscall_find(ti->syscall_nr);
	long result = ti->return_value;
	struct line line;

	if (IS_SYSCALL_ENTER(ti) && !may_not_return(ti->syscall_nr))
		return;
	line.used = 0;
	add(&line, "[%d] %s(", gettid(), desc->name ?: "unknown");
	for (int i = 0; i < 6 && desc->arg[i].kind != ARG_NONE; i++) {
		add(&line, "%s", i ? ", " : "");
		add_argument(&line, ti, i);
	}
	if (IS_SYSCALL_ENTER(ti))
		add(&line, ") = ?\n");
	else if (is_error(result))
		add(&line, ") = -1 %s\n", strerrorname_np((int)-result) ?: "E?");
	else
		add(&line, result > INT32_MAX ? ") = %#lx\n" : ") = %ld\n", result);
	/* A log that cannot be written is no reason to fail the program's call. */
	(void)!write(log_fd, line.text, line.used);
}

/* After an exec, the program may be anywhere, but $PWD is still that of the first start. */
static int open_log(const char *name)
{
	char *path;
	int fd;

	if (asprintf(&path, "%s/%s", *name == '/' ? "" : getenv("PWD") ?: ".", name) < 0)
		return -1;
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);
	free(path);
	return fd;
}

int jenny_plugin_init(void)
{
	const char *name = getenv("JENNY_TRACE");
	int fd = name && *name ? open_log(name) : STDERR_FILENO;
	struct rlimit limit;

	if (fd < 0) {
		perror("jenny: JENNY_TRACE names a file that cannot be written");
		return -1;
	}
	getrlimit(RLIMIT_NOFILE, &limit);
	log_fd = fcntl(fd, F_DUPFD_CLOEXEC, min(DESCRIPTOR_WANTED, limit.rlim_cur * 3 / 4));
	if (name && *name)
		close(fd);
	return jenny_sysfilter_domain(JENNY_ROOT, JENNY_ALL_SYSCALLS, trace);
}
