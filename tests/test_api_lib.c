/* Sandboxed libraries: loading, calls, memory and threads. */
#include <setjmp.h>
#include <sys/stat.h>
#include <zlib.h>

#include "lib.h"

static jenny_lib *lib;

static void finds_a_system_library(void)
{
	CHECK_EQ(jenny_init(NULL), 0);
	lib = checked(jenny_dlopen("libz.so.1", NULL));
	CHECK_EQ(JENNY_DLSYM(lib, uLong, crc32, uLong, const Bytef *,
			     uInt)(0, (Bytef *)jenny_strdup(lib, "123456789"), 9),
		 0xcbf43926);
	CHECK(!jenny_lib_error(lib));
	CHECK_EQ(jenny_dlclose(lib), 0);
}

static void searches_as_dlopen_does(void)
{
	CHECK_EQ(jenny_init(NULL), 0);
	checked(jenny_dlopen("libguest.so", NULL));
	checked(jenny_dlopen("$ORIGIN/fixtures/libguest.so", NULL));
	CHECK_EQ(symlink(build_path("tests/fixtures/libguest.so"), "odd name"), 0);
	checked(jenny_dlopen("./odd name", NULL));
}

static void names_what_is_wrong(void)
{
	CHECK_REFUSED(jenny_dlopen("libz.so.1", NULL), EPERM, "jenny_init()");
	lib = open_guest(NULL);
	CHECK_REFUSED(jenny_dlopen("libabsent.so.9", NULL), ENOENT, "libabsent.so.9");
	CHECK_REFUSED(jenny_dlopen("/etc/passwd", NULL), ENOEXEC, "not a shared library");
	CHECK_REFUSED(jenny_dlopen(NULL, NULL), EINVAL, "name");
	CHECK_REFUSED(jenny_dlopen("libz.so.1", &(struct jenny_lib_options){ 0 }), EINVAL, "size");
	CHECK_REFUSED(jenny_dlopen("libz.so.1", OPTIONS(.flags = 8)), EINVAL, "flags");
	CHECK_REFUSED(jenny_dlopen("libfaulty.so", NULL), ECANCELED, "libfaulty.so crashed");
	CHECK_REFUSED(jenny_dlopen("libstuck.so", OPTIONS(.time_limit_ms = 50)), ECANCELED,
		      "time limit");
	CHECK_REFUSED(jenny_dlsym(lib, "absent", "v()"), ENOENT, "no symbol absent");
	CHECK_REFUSED(jenny_dlsym(lib, "count", "l(x)"), EINVAL, "\"l(x)\"");
	CHECK_REFUSED(jenny_dlsym(NULL, "count", "l()"), EINVAL, "NULL");
	CHECK(!jenny_lib_error(lib));
}

static void passes_every_kind_of_argument(void)
{
	long *word;

	lib = open_guest(NULL);
	word = shared_word(lib);
	*word = 64;
	CHECK(!strcmp(JENNY_SIGNATURE(void, void), "v(v)"));
	CHECK(!strcmp(JENNY_SIGNATURE(char *, _Bool, size_t, float, long double), "p(ilf?)"));
	CHECK(JENNY_DLSYM(lib, double, mix, int, double, long, float, char, short, const long *,
			  long, int,
			  long)(1, 2.5, 4, 8.25F, 16, 32, word, 128, 256, 512) == 1023.75);
}

static void reaches_variables(void)
{
	long *counter, value = 40;

	lib = open_guest(NULL);
	counter = checked(jenny_dlsym(lib, "counter", NULL));
	CHECK_EQ(jenny_lib_write(lib, counter, &value, sizeof(value)), 0);
	CHECK_EQ(SYMBOL(lib, count, "l()")(), 1141);
	CHECK_EQ(jenny_lib_read(lib, &value, counter, sizeof(value)), 0);
	CHECK_EQ(value, 41);
}

static void checks_returned_pointers(void)
{
	jenny_lib *other = open_guest(NULL);
	char *text, *block, byte;

	lib = open_guest(NULL);
	text = SYMBOL(lib, describe, "p(i)")(9000);
	CHECK_EQ(strlen(checked(jenny_lib_string(lib, text, 9000))), 9000);
	CHECK_EQ(strlen(checked(jenny_lib_string(lib, text, SIZE_MAX))), 9000);
	CHECK_REFUSED(jenny_lib_string(lib, text, 8999), ERANGE, "8999");
	CHECK_REFUSED(jenny_lib_string(other, text, 9000), EFAULT, "no string");
	CHECK_REFUSED(jenny_lib_string(lib, "the host's", 100), EFAULT, "no string");
	CHECK_REFUSED(jenny_lib_string(lib, NULL, 100), EFAULT, "no string");
	CHECK_REFUSED(jenny_lib_read(lib, &byte, text, SIZE_MAX), EFAULT, "readable");
	CHECK_REFUSED(jenny_lib_write(lib, &byte, "x", 1), EFAULT, "writable");
	block = jenny_malloc(lib, 64);
	CHECK(jenny_lib_pointer(lib, block + 60, 4) == block + 60);
	CHECK_REFUSED(jenny_lib_pointer(lib, block + 60, 5), EFAULT, "shared");
	CHECK_REFUSED(jenny_lib_pointer(lib, text, 1), EFAULT, "shared");
}

static void heap_blocks_never_overlap(void)
{
	static struct {
		unsigned char *at;
		size_t size;
	} blocks[256];
	unsigned int seed = 1;

	lib = open_guest(NULL);
	for (int round = 0; round < 5000; round++) {
		size_t i = rand_r(&seed) % COUNT(blocks), size = rand_r(&seed) % (1 << round % 18);

		if (round % 3 == 0) {
			CHECK_EQ(jenny_free(lib, blocks[i].at), 0);
			blocks[i].at = NULL;
			blocks[i].size = 0;
		}
		blocks[i].at = checked(jenny_realloc(lib, blocks[i].at, size));
		for (size_t n = 0; n < blocks[i].size && n < size; n++)
			CHECK_EQ(blocks[i].at[n], i);
		memset(blocks[i].at, (int)i, blocks[i].size = size);
	}
	CHECK_REFUSED(jenny_free(lib, blocks[0].at + 1), EINVAL, "jenny_malloc");
	CHECK_EQ(jenny_free(lib, blocks[0].at), 0);
	CHECK_REFUSED(jenny_free(lib, blocks[0].at), EINVAL, "gone");
	CHECK_REFUSED(jenny_calloc(lib, SIZE_MAX / 2, 3), ENOMEM, "no memory");
}

static void lends_buffers(void)
{
	long buffer[2] = { 5, 6 }, *lent;

	lib = open_guest(NULL);
	lent = checked(jenny_lend(lib, buffer, sizeof(long), JENNY_LEND_WRITE));
	CHECK_EQ(SYMBOL(lib, peek, "l(p)")(lent), 5);
	CHECK_EQ(SYMBOL(lib, peek, "l(p)")(lent + 1), 0);
	SYMBOL(lib, poke, "l(pl)")(lent, 8);
	SYMBOL(lib, poke, "l(pl)")(lent + 1, 9);
	CHECK_EQ(jenny_unlend(lib, lent), 0);
	CHECK(buffer[0] == 8 && buffer[1] == 6);
	lent = checked(jenny_lend(lib, buffer, sizeof(buffer), JENNY_LEND_READ));
	CHECK_EQ(guest_syscall(lib, SYS_mprotect, (long)lent, PAGE, READ_WRITE), -EPERM);
	CHECK_ERRNO(SYMBOL(lib, poke, "l(pl)")(lent, 1), EFAULT);

	CHECK_EQ(jenny_lib_reset(lib), 0);
	typeof(peek) *look = SYMBOL(lib, peek, "l(p)");

	lent = checked(jenny_lend(lib, buffer, sizeof(buffer), JENNY_LEND_READ));
	CHECK_EQ(look(lent), 8);
	CHECK_EQ(jenny_unlend(lib, lent), 0);
	CHECK_ERRNO(look(lent), EFAULT);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static long descend(long depth)
{
	return depth ? SYMBOL(lib, call, "l(pl)")(CALLBACK(lib, descend), depth - 1) : 100;
}

static void callbacks_nest(void)
{
	lib = open_guest(NULL);
	CHECK_EQ(descend(20), 120);
}

static jmp_buf escape;

static long jump_out(long value)
{
	longjmp(escape, (int)value);
}

static void callbacks_may_jump_out(void)
{
	lib = open_guest(OPTIONS(.time_limit_ms = 2000));
	for (volatile int i = 0; i < 3000; i++)
		if (!setjmp(escape))
			SYMBOL(lib, call, "l(pl)")(CALLBACK(lib, jump_out), 1);
	CHECK(!jenny_lib_error(lib));
	CHECK_EQ(jenny_dlclose(lib), 0);
}

static void *work(void *arrived)
{
	long where = SYMBOL(lib, meet, "l(pl)")(arrived, 4);

	CHECK_EQ(SYMBOL(lib, churn, "l(l)")(2000), 0);
	return (void *)where;
}

static void threads_call_at_once(void)
{
	pthread_t threads[4];
	long where[4], *arrived;

	lib = open_guest(NULL);
	arrived = shared_word(lib);
	for (int i = 0; i < 4; i++)
		threads[i] = begin(work, arrived);
	for (int i = 0; i < 4; i++) {
		where[i] = finish(threads[i]);
		for (int j = 0; j < i; j++)
			CHECK(where[i] != where[j]);
	}
	CHECK_EQ(*(long *)jenny_dlsym(lib, "counter", NULL), 7 + 4 * 2000);
}

static void *count_here(void *function)
{
	return (void *)((typeof(count) *)function)();
}

static void contexts_are_reused(void)
{
	void *function;
	long last = 0;

	lib = open_guest(NULL);
	function = SYMBOL(lib, count_in_thread, "l()");
	for (int i = 0; i < 50; i++) {
		last = finish(begin(count_here, function));
		usleep(500);
	}
	CHECK(last > 10);
}

static void starts_threads_if_allowed(void)
{
	struct job *job;

	lib = open_guest(NULL);
	CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(NULL, 1), -EAGAIN);
	lib = open_guest(OPTIONS(.threads = 2));
	job = jenny_calloc(lib, 1, sizeof(*job));
	CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(job, 1), 42);
	for (int round = 0; round < 2; round++) {
		CHECK_EQ(jenny_lib_reset(lib), 0);
		job = jenny_calloc(lib, 1, sizeof(*job));
		job->how = round ? SLEEP : SPIN;
		CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(job, 0), 0);
		CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(job, 0), 0);
		CHECK_EQ(SYMBOL(lib, run_thread, "l(pi)")(job, 0), -EAGAIN);
	}
	CHECK_EQ(jenny_dlclose(lib), 0);
}

static void takes_descriptors(void)
{
	int ends[2];
	char byte;

	lib = open_guest(NULL);
	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(jenny_fd_give(ends[1], jenny_lib_domain(lib)), 0);
	CHECK_EQ(guest_syscall(lib, SYS_write, ends[1], (long)jenny_strdup(lib, "x"), 1), 1);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(read(ends[0], &byte, 1), 1);
	CHECK_EQ(read(ends[0], &byte, 1), 0);
}

static void takes_a_number_again(void)
{
	char *byte;
	int fd;

	lib = open_guest(NULL);
	byte = jenny_malloc(lib, 1);
	for (int round = 0; round < 3; round++) {
		fd = open(round ? build_path("jenny") : "/dev/zero", O_RDONLY);
		CHECK_EQ(jenny_fd_give(fd, jenny_lib_domain(lib)), 0);
		CHECK_EQ(guest_syscall(lib, SYS_read, fd, (long)byte, 1), 1);
		CHECK_EQ(*byte, round ? 0x7f : 0);
		CHECK_EQ(close(fd), 0);
	}
	CHECK_EQ(open(build_path("jenny"), O_RDONLY), fd);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(close(fd), 0);
}

/* Here ".." is not the folder that the path spells. */
static void follows_the_search_path_through_links(void)
{
	CHECK_EQ(symlink(build_path("tests/fixtures"), "link"), 0);
	CHECK_EQ(jenny_init(NULL), 0);
	checked(jenny_dlopen("link/../fixtures/libguest.so", NULL));
	CHECK_EQ(symlink(build_path("tests/fixtures/libguest.so"), "libother.so"), 0);
	CHECK(!mkdir("deep", 0700) && !mkdir("deep/er", 0700) && !symlink("deep/er", "short"));
	CHECK_EQ(setenv("LD_LIBRARY_PATH", "absent:short/../..", true), 0);
	checked(jenny_dlopen("libother.so", NULL));
}

static long open_inside(const char *path, int flags)
{
	return guest_syscall(lib, SYS_open, (long)jenny_strdup(lib, path), flags, 0600);
}

static void takes_localstorage(void)
{
	CHECK(!jenny_init(NULL) && !mkdir("own", 0700) && creat("outside", 0600) > 0);
	CHECK_REFUSED(jenny_policy_localstorage("absent", 0), ENOENT, "absent");
	CHECK_REFUSED(jenny_policy_localstorage("outside", 0), ENOTDIR, "outside");
	CHECK_REFUSED(jenny_policy_localstorage(NULL, 0), EINVAL, "folder");
	CHECK_REFUSED(jenny_policy_localstorage("own", 2), EINVAL, "flags");
	for (unsigned int flags = 0; flags <= JENNY_STORAGE_READ_ONLY; flags++) {
		lib = open_guest(
			OPTIONS(.policy = checked(jenny_policy_localstorage("own", flags))));
		CHECK_EQ(open_inside("/file", O_RDWR | O_CREAT) < 0, flags);
		CHECK(open_inside("/file", O_RDONLY) > 0 && !access("own/file", F_OK));
		CHECK(open_inside("/../outside", O_RDONLY) < 0 &&
		      open_inside("outside", O_RDONLY) < 0);
		CHECK(open_inside("/etc/passwd", O_RDONLY) < 0);
	}
}

static void outnumbers_the_keys(void)
{
	int total = getenv("JENNY_TEST_LONG") ? 1000 : 30;
	static typeof(count) *counts[1000];

	for (int i = 0; i < total; i++) {
		jenny_lib *each = open_guest(NULL);

		lib = lib ?: each;
		counts[i] = SYMBOL(each, count, "l()");
	}
	for (int round = 0; round < 2; round++)
		for (int i = 0; i < total; i++)
			CHECK_EQ(counts[i](), 1108 + 101 * round);
	CHECK_EQ(jenny_lib_reset(lib), 0);
	CHECK_EQ(counts[0](), 1108);
}

static const struct test_case cases[] = {
	{ CASE(finds_a_system_library) },
	{ CASE(searches_as_dlopen_does) },
	{ CASE(names_what_is_wrong) },
	{ CASE(passes_every_kind_of_argument) },
	{ CASE(reaches_variables) },
	{ CASE(checks_returned_pointers) },
	{ CASE(heap_blocks_never_overlap) },
	{ CASE(lends_buffers) },
	{ CASE(callbacks_nest) },
	{ CASE(callbacks_may_jump_out) },
	{ CASE(threads_call_at_once) },
	{ CASE(contexts_are_reused) },
	{ CASE(starts_threads_if_allowed) },
	{ CASE(takes_descriptors) },
	{ CASE(takes_a_number_again) },
	{ CASE(follows_the_search_path_through_links) },
	{ CASE(takes_localstorage) },
	{ CASE(outnumbers_the_keys), .seconds = 100 },
};

TEST_MAIN(cases)
