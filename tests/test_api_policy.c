/* Policies from C, and those that say what the figures of Downright and DPTI's visudo case say. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "api.h"

/* What a failed check needs. */
#define ONLY_LISTED "default_action: terminate\nsyscall allow: exit_group, close, write"

static void put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static void start_with(const char *text)
{
	put("rules.ini", text);
	put("p.ini", "preset = unconfined\ninclude = rules.ini");
	if (jenny_init(&(struct jenny_config){ sizeof(struct jenny_config), "p.ini", NULL }))
		check_failed(__FILE__, __LINE__, jenny_error());
}

static bool holds(int fd, const char *text)
{
	char found[64] = "";

	return read(fd, found, sizeof(found)) == (long)strlen(text) &&
	       !memcmp(found, text, strlen(text));
}

static void bits_that_the_kernel_drops_pass_no_rule(void)
{
	put("file", "");
	start_with("[chmod]\ndefault: allow\nskip(EPERM): mode == 0777\n"
		   "[mkdir]\ndefault: allow\nskip(EPERM): mode == 0777");
	CHECK_ERRNO(syscall(SYS_chmod, "file", 0777), EPERM);
	CHECK_ERRNO(syscall(SYS_chmod, "file", 0777 | 1 << 16), EPERM);
	CHECK_ERRNO(syscall(SYS_fchmodat, AT_FDCWD, "file", 0777 | S_IFREG), EPERM);
	CHECK_ERRNO(syscall(SYS_mkdirat, AT_FDCWD, "folder", 0777 | 1 << 20), EPERM);
	CHECK(!chmod("file", 0700) && !mkdir("folder", 0700));
}

static void start_figure_3(void)
{
	CHECK(!mkdir("config", 0700) && !mkdir("config/valid", 0700) && !mkdir("drop", 0700));
	CHECK(!mkdir("logs", 0700));
	put("config/valid/a", "valid");
	put("config/a.txt", "not  here");
	put("logs/a", "");
	start_with(
		"[General]\ndebug: False\n" ONLY_LISTED ",\n  getrlimit, fstat\n"
		"syscall modify: gettimeofday, getcwd\n"
		"default_action_tracer: terminate\ntracer allow: ptrace, wait4\n"
		"[Global]\npath redirect: dir_contains(\"/invalid\") => \"/valid\"\n"
		"[open]\ndefault: skip\npath allow(r): dir_starts_with(\"./config\")\n"
		"allow(cw):\n  filename dir_starts_with(\"./drop\")\n"
		"terminate(r): filename dir_starts_with(\"./logs\"),\n"
		"  filename dir_starts_with(\"/bin\")\n"
		"redirect: path dir_ends_with(\".dat\") => \".txt\"\n"
		"[setrlimit]\ndefault: allow\nskip: resource == RLIMIT_CPU\n"
		"  && limit->rlim_max > getHardLimit(pid, resource)\n"
		"redirect: limit->rlim_cur > limit->rlim_max:\n"
		"  limit->rlim_cur = limit->rlim_max\n"
		"[chdir]\ndefault: allow\npath skip: not dir_starts_with(\"./\")\n"
		"[dup]\ndefault: allow\nfd skip: fd_path_starts_with(\"./secret\")\n"
		"[socket]\ndefault: terminate\nallow: domain == AF_UNIX && type == SOCK_STREAM\n"
		"[read:after]\ndefault: allow\nredirect: buf starts_with(\"not\") => \"its\",\n"
		"  buf contains(\"  \") => \" \"\n"
		"[write]\ndefault: allow\nbuf redirect: contains(\"i\")=>\"!\", contains(\"e\")=>\"3\",\n"
		"  contains(\"a\")=>\"4\", contains(\"l\")=>\"1\", contains(\"t\")=>\"7\", contains(\"s\")=>\"5\"");
}

static void figure_3_files(void)
{
	start_figure_3();
	CHECK(holds(open("config/invalid/a", O_RDONLY), "valid"));
	CHECK(holds(open("config/a.dat", O_RDONLY), "its here"));
	CHECK_ERRNO(open("config/a.txt", O_RDWR), ENOSYS);
	CHECK_ERRNO(open("config/b", O_RDONLY | O_CREAT, 0600), ENOSYS);
	CHECK_ERRNO(open("config/../p.ini", O_RDONLY), ENOSYS);
	CHECK(syscall(SYS_creat, "drop/a", 0600) >= 0);
	CHECK_ERRNO(open("drop/a", O_RDONLY), ENOSYS);
	CHECK_ERRNO(open("logs/a", O_WRONLY), ENOSYS);
	CHECK_ERRNO(chdir(".."), ENOSYS);
	CHECK_EQ(chdir("config"), 0);
	_exit(0);
}

static void figure_3_limits_descriptors_and_output(void)
{
	struct rlimit limit;
	int secret, ends[2];

	CHECK(!pipe(ends) && !setrlimit(RLIMIT_CPU, &(struct rlimit){ 1000, 1000 }));
	CHECK(!mkdir("secret", 0700));
	secret = open("secret/a", O_RDWR | O_CREAT, 0600);
	start_figure_3();
	CHECK_ERRNO(setrlimit(RLIMIT_CPU, &(struct rlimit){ 1000, 2000 }), ENOSYS);
	CHECK(!setrlimit(RLIMIT_CPU, &(struct rlimit){ 900, 500 }));
	CHECK(!getrlimit(RLIMIT_CPU, &limit) && limit.rlim_cur == 500);
	CHECK_ERRNO(dup(secret), ENOSYS);
	CHECK(dup(ends[0]) >= 0 && socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0);
	CHECK_EQ(write(ends[1], "This is leetspeak", 17), 17);
	CHECK(holds(ends[0], "Th!5 !5 13375p34k"));
	_exit(0);
}

static void figure_3_reading_a_log_ends_it(void)
{
	start_figure_3();
	_exit(open("logs/a", O_RDONLY));
}

static void figure_3_another_socket_ends_it(void)
{
	start_figure_3();
	_exit(socket(AF_INET, SOCK_STREAM, 0));
}

static void figure_3_another_call_ends_it(void)
{
	start_figure_3();
	_exit(!getppid());
}

static void figure_4_no_links(void)
{
	start_with("[General]\nsyscall skip: symlink");
	CHECK_ERRNO(symlink("a", "b"), ENOSYS);
	CHECK_ERRNO(symlinkat("a", AT_FDCWD, "b"), ENOSYS);
}

static void figure_4_no_links_to_etc(void)
{
	start_with("[symlink]\ndefault: allow\nskip: path dir_starts_with(\"/etc\")");
	CHECK_ERRNO(symlink("/etc/no-such-file", "error.log"), ENOSYS);
	CHECK_ERRNO(symlinkat("../../../../../../etc/no-such-file", AT_FDCWD, "error.log"), ENOSYS);
	CHECK_EQ(symlink("other.log", "error.log"), 0);
}

static void start_figure_5(void)
{
	struct rlimit files;

	CHECK(!mkdir("tmp", 0700));
	start_with("[General]\n" ONLY_LISTED ",\ngetrlimit, setrlimit, mkdir\n"
		   "[setrlimit]\ndefault: terminate\nallow: resource == RLIMIT_NOFILE\n"
		   "[mkdir]\ndefault: terminate\nallow: path dir_starts_with(\"./tmp\")");
	CHECK(!getrlimit(RLIMIT_NOFILE, &files) && !setrlimit(RLIMIT_NOFILE, &files));
	CHECK(!mkdir("tmp/a", 0700) && write(STDERR_FILENO, "at work", 7));
}

static void figure_5_another_limit_ends_it(void)
{
	start_figure_5();
	_exit(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
}

static void figure_5_another_directory_ends_it(void)
{
	start_figure_5();
	_exit(mkdir("tmp/../a", 0700));
}

static long request(const int ends[2], const char *text, char answer[64])
{
	memset(answer, 0, 64);
	CHECK_EQ(write(ends[0], text, strlen(text)), strlen(text));
	return recv(ends[1], answer, 63, 0);
}

static void make_site(int ends[2])
{
	CHECK(!mkdir("html", 0700) && !mkdir("html/nolist", 0700) && !mkdir("logs", 0700));
	put("html/a.dat", "page");
	put("logs/error.log", "");
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

static void figure_6(void)
{
	char got[64];
	int ends[2];

	make_site(ends);
	start_with("[General]\nsyscall skip: chdir, openat\n[open]\ndefault: skip\n"
		   "filename allow(r): dir_starts_with(\"./html\"),\ndir_starts_with(\"./conf\")\n"
		   "filename allow(w): dir_starts_with(\"./logs\")\n"
		   "filename allow(rwc):\ndir_starts_with(\"./logs/nginx.pid\")\n"
		   "[recvfrom:after]\ndefault: allow\nbuf redirect: contains(\"../\") => \"\"");
	CHECK(holds(syscall(SYS_open, "html/a.dat", O_RDONLY), "page"));
	CHECK_ERRNO(syscall(SYS_open, "html/../p.ini", O_RDONLY), ENOSYS);
	CHECK_ERRNO(syscall(SYS_open, "html/a.dat", O_WRONLY), ENOSYS);
	CHECK(syscall(SYS_open, "logs/error.log", O_WRONLY | O_APPEND) >= 0);
	CHECK_ERRNO(syscall(SYS_open, "logs/new", O_WRONLY | O_CREAT, 0600), ENOSYS);
	CHECK(syscall(SYS_open, "logs/nginx.pid", O_RDWR | O_CREAT, 0600) >= 0);
	CHECK_ERRNO(openat(AT_FDCWD, "html/a.dat", O_RDONLY), ENOSYS);
	CHECK_ERRNO(chdir("html"), ENOSYS);
	CHECK_EQ(request(ends, "COPY /../../a", got), 7);
	CHECK(!strncmp(got, "COPY /a", 7));
}

static void figure_8(void)
{
	char got[64];
	int ends[2];

	make_site(ends);
	start_with(
		"[General]\n" ONLY_LISTED ", read\nsyscall skip: chdir, chroot\n"
		"[open]\ndefault: skip\nfilename allow(r): dir_starts_with(\"./html\"),\n"
		"  dir_starts_with(\"./a\"), dir_starts_with(\"./b\"), dir_starts_with(\"/proc/cpuinfo\"),\n"
		"filename allow(rcw): \\\n  dir_starts_with(\"./logs/nginx.pid\")\n"
		"filename redirect: dir_ends_with(\".txt\") => \".dat\"\n"
		"[getdents]\ndefault: allow\nfd skip: fd_path_contains(\"nolist\")\n"
		"[recvfrom:after]\ndefault: allow\nredirect: buf contains(\"../\"): return => -1,\n"
		"  buf starts_with(\"GET /data/private/\") \\\n    => \"GET /data/fake_private/\"");
	CHECK(holds(open("html/a.txt", O_RDONLY), "page"));
	CHECK(open("/proc/cpuinfo", O_RDONLY) >= 0);
	CHECK_ERRNO(open("/proc/meminfo", O_RDONLY), ENOSYS);
	CHECK(syscall(SYS_getdents, open("html", O_RDONLY), got, sizeof(got)) > 0);
	CHECK_ERRNO(syscall(SYS_getdents, open("html/nolist", O_RDONLY), got, sizeof(got)), ENOSYS);
	CHECK_ERRNO(syscall(SYS_getdents64, open("html/nolist", O_RDONLY), got, sizeof(got)),
		    ENOSYS);
	CHECK_EQ(request(ends, "GET /../a", got), -1);
	CHECK_EQ(request(ends, "GET /data/private/a", got), 24);
	CHECK(!strcmp(got, "GET /data/fake_private/a"));
	_exit(0);
}

/* cat stands for the one editor, and sudoers for the one file. */
static void visudo(const char *editor, const char *file)
{
	put("sudoers", "");
	put("shadow", "");
	CHECK(!symlink("/usr/bin/head", "cat"));
	start_with(
		"[execve]\ndefault: terminate\nallow: path == \"/usr/bin/cat\"\n"
		"[openat]\ndefault: skip(EACCES)\nallow: path == \"./sudoers\", path == \"/etc/ld.so.cache\",\n"
		"  path == \"/usr/bin/cat\", path == \"/lib64/ld-linux-x86-64.so.2\",\n"
		"  path == \"/lib/x86_64-linux-gnu/libc.so.6\"");
	CHECK(!execve(editor, (char *[]){ "editor", (char *)file, NULL }, (char *[]){ NULL }));
}

static void visudo_edits_its_file(void)
{
	visudo("/bin/cat", "sudoers");
}

static void visudo_opens_no_other_file(void)
{
	visudo("/bin/cat", "shadow");
}

static void visudo_runs_no_other_editor(void)
{
	visudo("./cat", "sudoers");
}

static long open_from(int domain, const char *path, int flags)
{
	return call_from(domain, SYS_open, (long)path, flags, 0600);
}

static void a_policy_binds_children(void)
{
	int first = new_domain(JENNY_HOST_READ), second = new_domain(JENNY_HOST_READ);
	jenny_policy *policy;

	CHECK(!mkdir("data", 0700));
	put("other", "");
	policy = checked(jenny_policy_parse("[paths]\nrw = data"));
	CHECK(!jenny_policy_bind(policy, first) && !jenny_policy_bind(policy, second));
	jenny_policy_free(policy);
	CHECK(open_from(first, "data/a", O_WRONLY | O_CREAT) >= 0);
	CHECK(open_from(second, "data/a", O_RDONLY) >= 0);
	CHECK_EQ(open_from(first, "other", O_RDONLY), -ENOENT);
	CHECK_EQ(open_from(second, "/etc/passwd", O_RDONLY), -ENOENT);
	CHECK(open("other", O_RDONLY) >= 0);
}

static void mistakes_are_named(void)
{
	CHECK_REFUSED(jenny_policy_load("gone.ini"), ENOENT, "gone.ini");
	CHECK_REFUSED(jenny_policy_parse("\nrw"), EINVAL, "policy:2:");
	CHECK_REFUSED(jenny_policy_parse("time = 1s"), EINVAL, "use jenny run");
	CHECK_REFUSED(jenny_policy_parse(NULL), EINVAL, "NULL");
	CHECK_REFUSED(jenny_policy_bind(NULL, JENNY_ROOT), EINVAL, "NULL");
}

static void the_compiler_is_loaded_only_when_needed(void)
{
	static char maps[65536];
	int fd = open("/proc/self/maps", O_RDONLY);

	for (long size = 0, got = 1; got > 0; size += got)
		got = read(fd, maps + size, sizeof(maps) - 1 - size);
	CHECK(strstr(maps, "libjenny") && !strstr(maps, "libjenny-policy") &&
	      !strstr(maps, "inih"));
}

static const struct test_case cases[] = {
	{ CASE(figure_3_files), .flags = GUARD },
	{ CASE(figure_3_limits_descriptors_and_output), .flags = GUARD },
	{ CASE(figure_3_reading_a_log_ends_it), .flags = GUARD, .signal = SIGSYS },
	{ CASE(figure_3_another_socket_ends_it), .flags = GUARD, .signal = SIGSYS },
	{ CASE(figure_3_another_call_ends_it), .flags = GUARD, .signal = SIGSYS },
	{ CASE(bits_that_the_kernel_drops_pass_no_rule), .flags = GUARD },
	{ CASE(figure_4_no_links), .flags = GUARD },
	{ CASE(figure_4_no_links_to_etc), .flags = GUARD },
	{ CASE(figure_5_another_limit_ends_it), .flags = GUARD, .signal = SIGSYS,
	  .message = "at work" },
	{ CASE(figure_5_another_directory_ends_it), .flags = GUARD, .signal = SIGSYS,
	  .message = "at work" },
	{ CASE(figure_6), .flags = GUARD },
	{ CASE(figure_8), .flags = GUARD },
	{ CASE(visudo_edits_its_file), .flags = GUARD },
	{ CASE(visudo_opens_no_other_file), .flags = GUARD, .status = 1,
	  .message = "shadow: Permission denied" },
	{ CASE(visudo_runs_no_other_editor), .flags = GUARD, .signal = SIGSYS },
	{ CASE(a_policy_binds_children), .flags = KEYS_ONLY | GUARD },
	{ CASE(mistakes_are_named) },
	{ CASE(the_compiler_is_loaded_only_when_needed) },
};

TEST_MAIN(cases)
