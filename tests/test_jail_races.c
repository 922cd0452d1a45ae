/* One thread changes what a path means while another uses it. */

#include <sys/xattr.h>

#include "jailed.h"

/* Afterwards the script checks that nothing under keep has changed. */
#define TREES                                                                                      \
	"mkdir -p rw/{open,keep,.ssh} out; for d in rw/keep rw/.ssh out; do echo s >$d/f; done\n"  \
	"printf 'p\\n\\n' >rw/open/f; look() { ls -lR --full-time keep .ssh ../out; }; cd rw\n"    \
	"printf '[open]\\ndefault: allow\\npath skip: dir_starts_with(\"./keep\")\\n' >../p.ini\n" \
	"look >../before; inside --rw . --deny .ssh "
#define UNCHANGED "; look | diff ../before - >&2"
#define RACE(function, options) FILTERED(function, TREES options UNCHANGED)

static atomic_bool done;
static char shared_path[16];
static const char *forbidden;

static void *swap_names(void *unused)
{
	while (!done)
		CHECK(!renameat2(AT_FDCWD, "way", AT_FDCWD, "other", RENAME_EXCHANGE));
	return unused;
}

static void *swap_text(void *unused)
{
	while (!done) {
		strcpy(shared_path, "open/f");
		atomic_signal_fence(memory_order_seq_cst);
		sched_yield();
		memcpy(shared_path, forbidden, 4);
		sched_yield();
	}
	return unused;
}

/* The filter's own descriptors take the lowest free numbers. */
static void *swap_descriptors(void *unused)
{
	int fds[] = { fcntl(open("open", O_RDONLY), F_DUPFD, 20),
		      fcntl(open("keep", O_RDONLY), F_DUPFD, 20),
		      fcntl(open("keep/f", O_RDONLY), F_DUPFD, 20) };

	for (unsigned int i = 0; !done; i++) {
		dup2(fds[i % 2], 10);
		dup2(fds[1 + i % 2], 3 + (int)(i / 2 % 2));
		close(3);
		close(4);
	}
	return unused;
}

static void *plant_link(void *unused)
{
	while (!done) {
		CHECK(!symlink("keep/f", "new") || errno == EEXIST);
		CHECK(!unlink("new"));
	}
	return unused;
}

static void *swap_directory(void *unused)
{
	while (!done)
		CHECK(!chdir("../keep") && !chdir("../open"));
	return unused;
}

/* More directories than the filter remembers, so that it keeps forgetting the other thread's. */
static void *name_directories(void *unused)
{
	for (unsigned int i = 0; !done; i++) {
		char path[16];

		CHECK(snprintf(path, sizeof(path), "%u/f", i % 32) > 0);
		CHECK_EQ(first_byte(path), -ENOENT);
		CHECK_EQ(first_byte("open/f"), 'p');
	}
	return unused;
}

/* @try says whether it got through; both outcomes must have been seen, or nothing raced. */
static void race(void *(*swap)(void *), bool (*try)(int turn))
{
	pthread_t thread = start_thread(swap, NULL);
	int passed = 0, turn = 0;

	for (; turn < tries() || !passed || passed == turn; turn++)
		passed += try(turn);
	done = true;
	join_thread(thread);
}

/* The permitted file has three bytes, and the others two. */
static bool try_reading(int turn)
{
	struct stat file;
	int byte;

	if (turn % 2)
		return !stat(shared_path, &file) && (CHECK_EQ(file.st_size, 3), true);
	byte = first_byte(shared_path);
	CHECK(byte != 's');
	return byte == 'p';
}

static bool try_opening(int turn)
{
	return try_reading(2 * turn);
}

static bool change_at(int directory, const char *path, int turn)
{
	int fd;

	switch (turn % 4) {
	case 0:
		return !fchmodat(directory, path, 0600, 0);
	case 1:
		return !utimensat(directory, path, NULL, 0);
	case 2:
		return !unlinkat(directory, path, 0);
	default:
		fd = openat(directory, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
		return fd >= 0 && (close(fd), true);
	}
}

static bool try_changing(int turn)
{
	return change_at(AT_FDCWD, shared_path, turn);
}

static bool try_changing_by_descriptor(int turn)
{
	return change_at(10, "f", turn);
}

static void race_links(const char *target, bool (*try)(int turn))
{
	CHECK(!rename("open", "way") && !symlink(target, "other"));
	strcpy(shared_path, "way/f");
	race(swap_names, try);
}

static void links_against_a_tree(void)
{
	race_links("../out", try_reading);
}

static void links_against_a_glob(void)
{
	race_links(".ssh", try_reading);
}

static void links_against_read_only(void)
{
	race_links("keep", try_changing);
}

static void links_against_a_rule_on_open(void)
{
	race_links("keep", try_opening);
}

static void links_against_a_map(void)
{
	race_links("/shown", try_changing);
}

static bool try_creating(int turn)
{
	return change_at(AT_FDCWD, "new", turn | 3);
}

static void a_new_link_against_read_only(void)
{
	race(plant_link, try_creating);
}

static void text_against_a_glob(void)
{
	forbidden = ".ssh";
	strcpy(shared_path, "open/f");
	race(swap_text, try_reading);
}

static void descriptors_against_read_only(void)
{
	race(swap_descriptors, try_changing_by_descriptor);
}

static void working_directory_against_read_only(void)
{
	CHECK(!chdir("open"));
	strcpy(shared_path, "f");
	race(swap_directory, try_changing);
}

static bool try_both(int turn)
{
	bool is_denied = turn % 2;

	CHECK_EQ(first_byte(is_denied ? ".ssh/f" : "open/f"), is_denied ? -EACCES : 'p');
	return !is_denied;
}

static void remembered_directories_against_a_glob(void)
{
	race(name_directories, try_both);
}

#define SECRETS "/usr/local/share/raced"
#define REMOVED_FD 9
#define NOBODY 65534

/* An outsider has removed one secret, and keeps making another. */
static void start_among_secrets(void)
{
	pid_t parent = getpid();

	umask(0);
	CHECK(!mkdir(SECRETS, 0755) && !mkdir(SECRETS "/shut", 0700));
	CHECK(!mkdir(SECRETS "/shut/in", 0755));
	put_file(SECRETS "/shut/in/key", "s");
	put_file(SECRETS "/old", "s");
	CHECK(!chmod(SECRETS "/old", 0600));
	CHECK_EQ(dup2(open(SECRETS "/old", O_PATH | O_CLOEXEC), REMOVED_FD), REMOVED_FD);
	CHECK(!unlink(SECRETS "/old"));
	if (fork())
		start_without_landlock();
	while (getppid() == parent && !mknod(SECRETS "/new", S_IFREG | 0600, 0)) {
		usleep(100);
		unlink(SECRETS "/new");
		usleep(100);
	}
	_exit(0);
}

static void no_secret_passes_for_missing(void)
{
	int inner = open(SECRETS "/shut/in", O_PATH), opened = 0, refused = 0, turn = 0;
	int removed = first_byte(link_to(REMOVED_FD, ""));

	for (; turn < tries() / 20 || !refused || refused == turn; turn++) {
		int byte = first_byte(SECRETS "/new");

		opened += byte >= 0;
		refused += byte != -ENOENT;
	}
	CHECK_ERRNO(listxattr(SECRETS "/shut", NULL, 0), EOPNOTSUPP);
	CHECK_EQ(opened, 0);
	CHECK_EQ(removed, -EACCES);
	CHECK(inner >= 0 && !seteuid(NOBODY));
	CHECK(first_byte_at(inner, "key") < 0);
}

static const struct test_case cases[] = {
	{ JAILED_WITH(ROOT_ONLY | VM_ONLY, "no_secret_passes_for_missing", start_among_secrets,
		      no_secret_passes_for_missing,
		      "trap 'mv " SECRETS " " SECRETS ".$$; rm -r " SECRETS
		      ".$$' EXIT; inside --fd 9") },
	{ RACE(links_against_a_tree, "") },
	{ RACE(links_against_a_glob, "") },
	{ RACE(links_against_read_only, "--ro keep") },
	{ RACE(links_against_a_rule_on_open, "--policy ../p.ini") },
	{ RACE(links_against_a_map, "--ro 'keep => /shown'") },
	{ RACE(remembered_directories_against_a_glob, "") },
	{ RACE(a_new_link_against_read_only, "--ro keep") },
	{ RACE(text_against_a_glob, "") },
	/* With Landlock, threads can use the filter's descriptors. It does not know this rule. */
	JAILED(descriptors_against_read_only, TREES "--ro keep" UNCHANGED),
	{ RACE(working_directory_against_read_only, "--ro keep") },
};

TEST_MAIN(cases)
