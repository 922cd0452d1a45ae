/* The jail's rules on paths, call by call. */
#include <linux/openat2.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/xattr.h>
#include <termios.h>

#include "jailed.h"

/* Each file's first byte says where it is. */
#define TREES                                                                                          \
	"mkdir -p ro/sub rw/sub rw/keep rw2 out; echo r >ro/file; echo w >rw/file; echo o >out/file\n" \
	"echo k >rw/keep/file; echo s | tee rw/.env >rw/sub/key.pem; ln -s ../out/file rw/away\n"      \
	"inside --ro ro --rw rw --rw rw2 --ro rw/keep --deny .env --deny '*.pem' "

static void read_only_covers_every_change(void)
{
	int fd = open("ro/file", O_RDONLY), path = open("ro/file", O_PATH), flags = 0;

	CHECK_EQ(first_byte("ro/file"), 'r');
	CHECK_ERRNO(open("ro/file", O_WRONLY), EACCES);
	CHECK_ERRNO(open("ro/file", O_RDONLY | O_TRUNC), EACCES);
	CHECK_ERRNO(open("ro/new", O_RDONLY | O_CREAT, 0600), EACCES);
	CHECK_ERRNO(open("ro", O_TMPFILE | O_RDWR, 0600), EACCES);
	CHECK_ERRNO(truncate("ro/file", 0), EACCES);
	CHECK_ERRNO(chmod("ro/file", 0777), EACCES);
	CHECK_ERRNO(lchown("ro/file", getuid(), -1), EACCES);
	CHECK_ERRNO(utimensat(AT_FDCWD, "ro/file", NULL, 0), EACCES);
	CHECK_ERRNO(setxattr("ro/file", "user.a", "", 0, 0), EACCES);
	CHECK_ERRNO(removexattr("ro/file", "user.a"), EACCES);
	CHECK_ERRNO(link("ro/file", "rw/other"), EACCES);
	CHECK_ERRNO(rename("ro/file", "rw/other"), EACCES);
	CHECK_ERRNO(rename("rw/file", "ro/file"), EACCES);
	CHECK_ERRNO(unlink("ro/file"), EACCES);
	CHECK_ERRNO(rmdir("ro/sub"), EACCES);
	CHECK_ERRNO(mkdir("ro/new", 0700), EACCES);
	CHECK_ERRNO(mkdir("ro/sub", 0700), EEXIST);
	CHECK_ERRNO(symlink("x", "ro/new"), EACCES);
	CHECK_ERRNO(mkfifo("ro/new", 0600), EACCES);

	CHECK_ERRNO(fchmod(fd, 0777), EACCES);
	CHECK_ERRNO(fchown(fd, getuid(), -1), EACCES);
	CHECK_ERRNO(futimens(fd, NULL), EACCES);
	CHECK_ERRNO(fsetxattr(fd, "user.a", "", 0, 0), EACCES);
	CHECK_ERRNO(ioctl(fd, _IOW('f', 2, long), &flags), EACCES);
	CHECK_ERRNO(fchownat(path, "", getuid(), -1, AT_EMPTY_PATH), EACCES);
	CHECK_ERRNO(linkat(path, "", AT_FDCWD, "rw/other", AT_EMPTY_PATH), EACCES);
	CHECK_ERRNO(open(link_to(fd, ""), O_RDWR), EACCES);
	CHECK_ERRNO(chmod(link_to(path, ""), 0777), EACCES);
	CHECK_ERRNO(linkat(AT_FDCWD, link_to(fd, ""), AT_FDCWD, "rw/other", AT_SYMLINK_FOLLOW),
		    EACCES);
	CHECK_EQ(first_byte(link_to(path, "")), 'r');
}

static void access_and_stat_agree_with_open(void)
{
	static const struct {
		const char *path;
		int read, write;
	} files[] = {
		{ "rw/file", 0, 0 },
		{ "ro/file", 0, EACCES },
		{ "rw/keep/file", 0, EACCES },
		{ "rw/.env", EACCES, EACCES },
		{ "rw/sub/key.pem", EACCES, EACCES },
		{ "rw/sub/missing.pem", ENOENT, ENOENT },
		{ "ro/missing", ENOENT, ENOENT },
		{ "out/file", ENOENT, ENOENT },
		{ "rw/away", ENOENT, ENOENT },
		{ "rw/../out/file", ENOENT, ENOENT },
		{ "out/../rw/file", ENOENT, ENOENT },
		{ "rw/sub/../file", 0, 0 },
		{ "/etc/shadow", ENOENT, ENOENT },
		{ "/proc/1/status", ENOENT, ENOENT },
		{ "/proc/self/root/etc/shadow", ENOENT, ENOENT },
		{ "/proc/self/cwd/rw/.env", EACCES, EACCES },
		{ "/proc/thread-self/cwd/ro/file", 0, EACCES },
	};
	struct stat file;

	for (size_t i = 0; i < COUNT(files); i++) {
		const char *path = files[i].path;

		CHECK_EQ(open(path, O_RDONLY) < 0 ? errno : 0, files[i].read);
		CHECK_EQ(access(path, R_OK) ? errno : 0, files[i].read);
		CHECK_EQ(stat(path, &file) ? errno : 0, files[i].read);
		CHECK_EQ(open(path, O_WRONLY) < 0 ? errno : 0, files[i].write);
		CHECK_EQ(access(path, W_OK) ? errno : 0, files[i].write);
	}
	CHECK_ERRNO(inotify_add_watch(inotify_init(), "out", IN_CREATE), ENOENT);
	CHECK(inotify_add_watch(inotify_init(), "ro", IN_CREATE) > 0);
}

static void a_denied_file_gets_no_other_name(void)
{
	CHECK_ERRNO(link("rw/.env", "rw/plain"), EACCES);
	CHECK_ERRNO(rename("rw/.env", "rw/plain"), EACCES);
	CHECK_ERRNO(rename("rw/file", "rw/.env"), EACCES);
	CHECK_ERRNO(renameat2(AT_FDCWD, "rw/file", AT_FDCWD, "rw/.env", RENAME_EXCHANGE), EACCES);
	CHECK_ERRNO(open("rw/.env", O_PATH), EACCES);
	CHECK(!symlink(".env", "rw/plain") && !symlink("new.pem", "rw/dangling"));
	CHECK_EQ(first_byte("rw/plain"), -EACCES);
	CHECK_ERRNO(creat("rw/dangling", 0600), EACCES);
	CHECK(!rename("rw/sub", "rw2/moved"));
	CHECK_EQ(first_byte("rw2/moved/key.pem"), -EACCES);
}

static void no_rule_is_shed_by_moving_its_directory(void)
{
	CHECK_ERRNO(rename("rw/keep", "rw/free"), EACCES);
	CHECK_ERRNO(rename("rw", "rw2/all"), EXDEV);
	CHECK_ERRNO(rename("rw/sub", "rw/free"), EXDEV);
	CHECK(!mkdir("rw/made", 0700));
	CHECK_ERRNO(rename("rw/made", "rw/sub"), EXDEV);
	CHECK_ERRNO(renameat2(AT_FDCWD, "rw/made", AT_FDCWD, "rw/sub", RENAME_EXCHANGE), EXDEV);
	CHECK(!rename("rw/file", "rw/sub/file") && !rename("rw/made", "rw2/made"));
	CHECK(!rename("rw/sub/file", "rw2/file") && !link("rw2/file", "rw/back"));
	CHECK_EQ(first_byte("rw/back"), 'w');
}

static void files_move_past_a_glob_on_a_whole_tree(void)
{
	put_file("rw2/new", "n");
	CHECK(!rename("rw2/new", "rw/new"));
	put_file("rw2/new", "N");
	CHECK(!rename("rw2/new", "rw/new"));
	CHECK_EQ(first_byte("rw/new"), 'N');
	CHECK_ERRNO(access("rw2/new", F_OK), ENOENT);
	CHECK_ERRNO(rename("rw/sub", "rw2/sub"), EXDEV);
}

static void globs_match_as_in_a_shell(void)
{
	static const char *const denied[] = {
		"a.log", ".log",   "id_x", "id_é", "b7", "cx", "prefix-long-enough-1",
		"xAyBz", "d/e/f/g"
	};
	static const char *const allowed[] = { "a.logs", "id_",	 "id_xy", "bx",
					       "c7",	 "xAyB", "d/e/g2" };

	CHECK(!mkdir("d", 0700) && !mkdir("d/e", 0700) && !mkdir("d/e/f", 0700));
	for (size_t i = 0; i < COUNT(denied); i++)
		CHECK_ERRNO(creat(denied[i], 0600), EACCES);
	for (size_t i = 0; i < COUNT(allowed); i++)
		put_file(allowed[i], "");
}

static void a_descriptor_never_leads_out(void)
{
	int directory = open("rw/sub", O_RDONLY);
	struct open_how how = { .resolve = RESOLVE_BENEATH };

	CHECK_EQ(first_byte_at(directory, "../file"), 'w');
	CHECK_EQ(first_byte_at(directory, "key.pem"), -EACCES);
	CHECK_EQ(first_byte_at(directory, "../../out/file"), -ENOENT);
	CHECK_EQ(first_byte(link_to(directory, "/../../out/file")), -ENOENT);
	CHECK_ERRNO(syscall(SYS_openat2, directory, "../file", &how, sizeof(how)), EXDEV);
	how.resolve = RESOLVE_IN_ROOT;
	CHECK_ERRNO(syscall(SYS_openat2, directory, "/../key.pem", &how, sizeof(how)), EACCES);

	/* Descriptor 3 is the directory out, which was passed in. */
	CHECK_EQ(first_byte_at(3, "file"), -ENOENT);
	CHECK_ERRNO(fchmod(3, 0777), EACCES);
	CHECK(!fchdir(3));
	CHECK_EQ(first_byte("file"), -ENOENT);
	CHECK_ERRNO(mkdir("new", 0700), EACCES);
}

static void a_directory_shown_elsewhere(void)
{
	char text[64] = "";
	struct stat file;
	int fd;

	CHECK(!stat("/far", &file) && S_ISDIR(file.st_mode) && !chdir("/far/data/sub"));
	CHECK(!strcmp(getcwd(text, sizeof(text)), "/far/data/sub"));
	CHECK_EQ(first_byte("../file"), 'w');
	CHECK_EQ(first_byte("../../out/file"), -ENOENT);
	CHECK_EQ(first_byte("/far/data/.env"), -EACCES);
	CHECK(!symlink("/far/data/file", "link"));
	fd = open("link", O_RDONLY);
	memset(text, 0, sizeof(text));
	CHECK(readlink(link_to(fd, ""), text, sizeof(text)) > 0 && !strcmp(text, "/far/data/file"));
	CHECK_ERRNO(rename("/far/data", "/tmp/data"), EBUSY);
}

static void a_stat_keeps_locks_and_numbers(void)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = open("rw/file", O_RDWR);
	struct stat file;

	CHECK_EQ(fd, 3);
	CHECK(!fcntl(fd, F_SETLK, &lock) && !stat("rw/file", &file) && !fchmod(fd, 0600));
	CHECK(!stat(link_to(fd, ""), &file) && !fcntl(fd, F_OFD_GETLK, &lock));
	CHECK_EQ(lock.l_type, F_WRLCK);
	CHECK_EQ(open("rw/away/../file", O_RDONLY) + dup(0), 3);
}

/* Waits until the script has changed the files. */
static void let_outsider_act(void)
{
	put_file("rw/asked", "");
	CHECK_EQ(first_byte("rw/done"), 'd');
}

#define OUTSIDER(action)                                                                           \
	"mkdir rw; mkfifo rw/asked rw/done; (cat rw/asked; " action "; echo d >rw/done) &\n"

static void a_file_that_is_replaced_outside_keeps_its_rule(void)
{
	int old = open("rw/kept", O_RDONLY);

	CHECK_EQ(first_byte("etc/file"), '1');
	let_outsider_act();
	CHECK_EQ(first_byte("etc/file"), '2');
	CHECK_EQ(first_byte("later/on/file"), '3');
	CHECK_EQ(first_byte("etc/other"), -ENOENT);
	CHECK_ERRNO(open(link_to(old, ""), O_WRONLY), EACCES);
	CHECK_ERRNO(fchmod(old, 0777), EACCES);
}

/* The first tries are repeated, so that the filter has remembered all that it would. */
static void a_directory_that_is_moved_outside_gets_its_new_rights(void)
{
	int directory = open("rw/sub", O_RDONLY), top = open(".", O_PATH);
	struct stat file;

	CHECK(!chdir("rw/sub"));
	for (int i = 0; i < 2; i++)
		CHECK(first_byte("f") == 'f' &&
		      !fstatat(directory, "f", &file, AT_SYMLINK_NOFOLLOW));
	CHECK(!close(openat(top, "rw/asked", O_WRONLY)) && first_byte_at(top, "rw/done") == 'd');
	/* First as it was last spelled, which is what the filter remembers. */
	CHECK_ERRNO(fstatat(directory, "f", &file, AT_SYMLINK_NOFOLLOW), EACCES);
	CHECK_EQ(first_byte("f"), -EACCES);
}

static void a_hidden_link_is_like_no_file(void)
{
	static const char *const paths[] = { "out/missing", "out/in",	  "out/in/file",
					     "out/loop",    "out/denied", "out/in/../ro/file" };

	for (size_t i = 0; i < COUNT(paths); i++) {
		CHECK_EQ(first_byte(paths[i]), -ENOENT);
		CHECK_ERRNO(access(paths[i], F_OK), ENOENT);
	}
	CHECK_ERRNO(creat("out/fresh", 0600), EACCES);
	CHECK_EQ(first_byte("out/named/file"), 'r');
}

static void no_link_of_another_process_is_followed(void)
{
	char path[64];

	CHECK(snprintf(path, sizeof(path), "/proc/%d/cwd/ro/file", getppid()) > 0);
	CHECK_EQ(first_byte(path), -ENOENT);
}

/* A supervisor has descriptors of its own, so it makes and logs these calls. */
static void nothing_is_opened_unlogged(void)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4, 4 }));
	if (open("rw/fresh", O_CREAT | O_EXCL | O_WRONLY, 0600) < 0)
		CHECK_EQ(errno, EMFILE);
	if (unlink("rw/file"))
		CHECK_EQ(errno, EMFILE);
}

static void a_new_terminal_has_a_name(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	const char *name = master < 0 || unlockpt(master) ? NULL : ptsname(master);
	int slave = name ? open(name, O_RDWR | O_NOCTTY) : -1;

	CHECK(slave >= 0 && ttyname(slave));
	CHECK(!close(slave));
	CHECK_ERRNO(chmod(name, 0666), EACCES);
}

/* The instruction lies inside another, where libc-indirect does not find it. */
static long unseen_call(long nr, const char *path, long argument)
{
	__asm__ volatile("jmp 1f + 1; 1: mov $0x9090050f, %%ecx"
			 : "+a"(nr)
			 : "D"(path), "S"(argument)
			 : "rcx", "r11", "memory");
	return nr;
}

static void landlock_stands_behind_the_filter(void)
{
	CHECK(unseen_call(SYS_open, "rw/.env", O_RDONLY) >= 0);
	CHECK_EQ(unseen_call(SYS_open, "out/file", O_RDONLY), -EACCES);
	CHECK_EQ(unseen_call(SYS_open, "ro/file", O_RDWR), -EACCES);
	CHECK_EQ(unseen_call(SYS_mkdir, "ro/new", 0700), -EACCES);
}

static const char *random_path(char *path)
{
	static const char *const parts[] = { "a", "a", "b", "b", "l", "m", ".", "..", "" };
	char *end = stpcpy(path, parts[random() % 8]);

	for (long count = random() % 3; count--;)
		end = stpcpy(stpcpy(end, "/"), parts[random() % COUNT(parts)]);
	return path;
}

/* If both paths of a call are wrong, either one may give the error. */
static long random_call(int directory, const char *a, const char *b)
{
	static const int flags[] = {
		O_RDONLY,    O_CREAT | O_WRONLY, O_CREAT | O_EXCL,    O_NOFOLLOW,
		O_DIRECTORY, O_RDWR | O_TRUNC,	 O_CREAT | O_NOFOLLOW
	};
	int no_follow = random() % 2 ? AT_SYMLINK_NOFOLLOW : 0, fd;
	char text[16];
	struct stat file;

	switch (random() % 12) {
	case 0:
		fd = openat(directory, a, flags[random() % COUNT(flags)], 0600);
		return fd < 0 ? fd : close(fd);
	case 1:
		return fstatat(directory, a, &file, no_follow) ?: (long)file.st_mode;
	case 2:
		return syscall(SYS_lstat, a, &file) ?: (long)file.st_mode;
	case 3:
		return mkdirat(directory, a, 0700);
	case 4:
		return unlinkat(directory, a, no_follow ? AT_REMOVEDIR : 0);
	case 5:
		return unlink(a);
	case 6:
		return symlinkat(strstr(b, "..") ? "a" : b, directory, a);
	case 7:
		return readlink(a, text, sizeof(text));
	case 8:
		return !renameat(directory, a, AT_FDCWD, b);
	case 9:
		return !linkat(AT_FDCWD, a, directory, b, no_follow ? 0 : AT_SYMLINK_FOLLOW);
	case 10:
		return utimensat(directory, a, NULL, no_follow);
	default:
		return access(a, W_OK);
	}
}

/* No path has more than three "..", and no link has any. */
static void random_calls_end_as_they_do_natively(void)
{
	int directory = open("..", O_RDONLY);
	char a[16], b[16];

	srandom(7);
	for (int i = 0; i < 5000; i++) {
		long result =
			random_call(i % 2 ? directory : AT_FDCWD, random_path(a), random_path(b));

		printf("%d %s %s %ld %s\n", i, a, b, result,
		       result < 0 ? strerrorname_np(errno) : "");
	}
	CHECK(!fflush(stdout));
}

static const struct test_case cases[] = {
	JAILED(read_only_covers_every_change, TREES),
	JAILED(access_and_stat_agree_with_open, TREES),
	JAILED(a_denied_file_gets_no_other_name, TREES),
	JAILED(no_rule_is_shed_by_moving_its_directory, TREES "--deny rw/sub/secret"),
	JAILED(files_move_past_a_glob_on_a_whole_tree, TREES "--deny 'rw/**/secret'"),
	JAILED(globs_match_as_in_a_shell,
	       "inside --rw . --deny '*.log' --deny 'id_?' --deny 'b[0-9]' --deny 'c[!0-9]' "
	       "--deny 'prefix-long-enough-*' --deny 'x*y*z' --deny 'd/**/g'"),
	JAILED(a_descriptor_never_leads_out, "mkdir out; exec 3<out; " TREES "--fd 3"),
	JAILED(a_directory_shown_elsewhere, TREES "--rw 'rw => /far/data'"),
	JAILED(a_stat_keeps_locks_and_numbers, TREES),
	{ JAILED_WITH(KEYS_ONLY, "landlock_stands_behind_the_filter", start_script,
		      landlock_stands_behind_the_filter, TREES "--mechanism libc-indirect") },
	JAILED(a_file_that_is_replaced_outside_keeps_its_rule,
	       OUTSIDER(
		       "echo 2 >new; mv new etc/file; mkdir later/on; echo 3 >later/on/file; rm rw/kept") "mkdir etc later; echo 1 | tee etc/file etc/other >rw/kept\n"
													  "inside --rw rw --ro rw/kept --ro etc/file --ro-try later/on/file"),
	JAILED(a_directory_that_is_moved_outside_gets_its_new_rights,
	       OUTSIDER(
		       "mv rw/sub rw/.ssh") "mkdir rw/sub; echo f >rw/sub/f; inside --rw rw --deny .ssh"),
	JAILED(a_hidden_link_is_like_no_file,
	       "mkdir out; ln -s ../ro out/in; ln -s ../ro out/named; ln -s loop out/loop\n"
	       "ln -s ../rw/.env out/denied; ln -s ../rw/fresh out/fresh\n" TREES "--ro out/named"),
	JAILED(no_link_of_another_process_is_followed, TREES),
	JAILED(nothing_is_opened_unlogged, TREES
	       "--log log\n"
	       "test ! -e rw/fresh || grep -q rw/fresh log; test -e rw/file || grep -q rw/file log"),
	JAILED(a_new_terminal_has_a_name, "inside"),
	JAILED(random_calls_end_as_they_do_natively,
	       "top=$PWD; mkdir -p {1,2}/x/x/x/x/x; cd 1/x/x/x/x/x; natively >$top/native\n"
	       "cd $top/2/x/x/x/x/x; inside --rw $top/2 >$top/jailed; cd $top\n"
	       "test $(grep -c ' 0 $' native) -gt 500; diff native jailed >&2"),
};

TEST_MAIN(cases)
