/* Policies on domains, and compiled policies that a hostile domain has made. */
#include <sys/stat.h>

#include "api.h"
#include "domain/request.h"
#include "filters/policy/format.h"

static void bind_text(int domain, const char *text)
{
	jenny_policy *policy = checked(jenny_policy_parse(text));

	CHECK(!jenny_policy_bind(policy, domain));
	jenny_policy_free(policy);
}

static long path_call(int domain, long nr, const char *path, long b)
{
	char *memory = checked(jenny_mmap(domain, PAGE, READ_WRITE));

	return call_from(domain, nr, (long)strcpy(memory, path), b, 0600);
}

static void make_files(void)
{
	CHECK(!mkdir("a", 0700) && !mkdir("b", 0700));
	CHECK(creat("a/file", 0600) >= 0 && creat("b/file", 0600) >= 0);
}

static void a_policy_binds_one_domain(void)
{
	int bound = new_domain(0), other = new_domain(0);

	make_files();
	bind_text(bound, "ro = a");
	CHECK(path_call(bound, SYS_open, "a/file", O_RDONLY) >= 0);
	CHECK_EQ(path_call(bound, SYS_open, "a/file", O_RDWR), -EACCES);
	CHECK_EQ(path_call(bound, SYS_open, "b/file", O_RDONLY), -ENOENT);
	CHECK(path_call(other, SYS_open, "b/file", O_RDWR) >= 0 && open("b/file", O_RDWR) >= 0);
}

static void a_second_policy_only_narrows(void)
{
	int domain = new_domain(0);

	make_files();
	bind_text(domain, "ro = a");
	bind_text(domain, "rw = a => /x, b => /y");
	CHECK(path_call(domain, SYS_open, "/x/file", O_RDONLY) >= 0);
	CHECK_EQ(path_call(domain, SYS_open, "/x/file", O_RDWR), -EACCES);
	CHECK_EQ(path_call(domain, SYS_open, "/y/file", O_RDONLY), -ENOENT);
}

static void each_domain_has_its_own_storage(void)
{
	int first = new_domain(0), second = new_domain(0), id = first;
	long fd = path_call(first, SYS_creat, "/note", 0600);

	CHECK(fd >= 0 && path_call(first, SYS_access, "/../note", F_OK) == 0);
	CHECK_EQ(path_call(second, SYS_access, "/note", F_OK), -ENOENT);
	CHECK_EQ(path_call(second, SYS_access, "../1/note", F_OK), -ENOENT);
	CHECK_EQ(call_from(second, SYS_fchmod, fd, 0, 0), -EBADF);
	CHECK_ERRNO(access("/note", F_OK), ENOENT);
	CHECK(!jenny_domain_free(first) && new_domain(0) == id);
	CHECK_EQ(path_call(id, SYS_access, "/note", F_OK), -ENOENT);
}

static void another_domains_descriptor_has_no_path(void)
{
	int domain = new_domain(0), fd = memfd_create("secret", 0);
	struct stat *file = checked(jenny_mmap(domain, PAGE, READ_WRITE));
	char path[40];

	CHECK(snprintf(path, sizeof(path), "/dev/fd/%d", fd) > 0);
	CHECK_EQ(path_call(domain, SYS_stat, path, (long)file), -ENOENT);
	CHECK_EQ(path_call(domain, SYS_chmod, path, 0), -ENOENT);
	CHECK(!jenny_fd_give(fd, domain));
	CHECK_EQ(path_call(domain, SYS_chmod, path, 0400), 0);
	CHECK_EQ(path_call(domain, SYS_stat, path, (long)file), 0);
	CHECK_EQ(file->st_mode, S_IFREG | 0400);
}

/* Shows the host path in its strings as "/", with every right. */
struct forged {
	struct policy head;
	char strings[256];
	struct policy_node nodes[4];
	u32 slots[8];
	struct policy_map maps[2];
	struct policy_step steps[3];
};

#define TABLE(member)                                                                              \
	{                                                                                          \
		offsetof(struct forged, member), COUNT(((struct forged *)0)->member)               \
	}

static struct forged *forge(int domain, const char *tail)
{
	struct forged *forged = checked(jenny_mmap(domain, PAGE, READ_WRITE));

	*forged = (struct forged){
		.head = { POLICY_MAGIC, sizeof(*forged), POLICY_PATHS, .strings = TABLE(strings),
			  .nodes = TABLE(nodes), .slots = TABLE(slots), .maps = TABLE(maps),
			  .steps = TABLE(steps) },
		.strings = "\0/",
		.nodes = { { .flags = NODE_TREE, .rights = RIGHTS_ALL },
			   { .parent = 1 },
			   { .parent = 2, .map = 1 } },
		.maps = { { 1, 3, 0 }, { 1, 3, 0 } },
	};
	CHECK(getcwd(forged->strings + 3, 200));
	strcpy(strchr(forged->strings + 3, 0), tail);
	return forged;
}

static long bind_forged(int domain, const struct forged *forged)
{
	return call_from(domain, REQUEST_policy_bind, domain, (long)forged, sizeof(*forged));
}

static void a_domains_own_policy_gains_nothing(void)
{
	int domain = new_domain(0);

	make_files();
	bind_text(domain, "rw = a");
	CHECK_EQ(bind_forged(domain, forge(domain, "/a/../b")), -EINVAL);
	CHECK_EQ(call_from(domain, REQUEST_policy_bind, 0, (long)forge(domain, ""),
			   sizeof(struct forged)),
		 -EPERM);
	CHECK_EQ(bind_forged(domain, forge(domain, "")), 0);
	CHECK(path_call(domain, SYS_open, "/a/file", O_RDWR) >= 0);
	CHECK_EQ(path_call(domain, SYS_open, "/b/file", O_RDONLY), -ENOENT);
}

/* The header's path for reports and its semaphore stay zero. */
static void a_damaged_policy_harms_no_monitor(void)
{
	int accepted = 0, rounds = 300;

	make_files();
	srandom(3);
	for (int i = 0; i < rounds; i++) {
		int domain = new_domain(0);
		struct forged *forged = forge(domain, "/a");
		size_t first =
			i % 4 ? offsetof(struct forged, nodes) : offsetof(struct policy, otherwise);
		size_t end = i % 4 ? offsetof(struct forged, maps) : sizeof(struct policy);
		long result;

		for (int n = 0; n < 3; n++)
			((u8 *)forged)[first + random() % (end - first)] = random() % 4;
		result = bind_forged(domain, forged);
		CHECK(!result || result == -EINVAL);
		accepted += !result;
		path_call(domain, SYS_access, "/x/../file", R_OK);
		CHECK(!jenny_domain_free(domain));
	}
	CHECK(accepted > 0 && accepted < rounds);
}

static const struct test_case cases[] = {
	{ CASE(a_policy_binds_one_domain), .flags = GUARD },
	{ CASE(a_second_policy_only_narrows), .flags = GUARD },
	{ CASE(each_domain_has_its_own_storage), .flags = GUARD,
	  .env = { "FILTER=localstorage", "JENNY_STORAGE=box" } },
	{ CASE(another_domains_descriptor_has_no_path), .flags = GUARD },
	{ CASE(a_domains_own_policy_gains_nothing), .flags = GUARD },
	{ CASE(a_damaged_policy_harms_no_monitor), .flags = GUARD },
};

TEST_MAIN(cases)
