/* What one scan has learnt of a file spares later ones, and never admits a hit. */
#include <fcntl.h>
#include <setjmp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "code_test.h"

#define PAGES 40
#define LONE_HIT (4 * PAGE + 100)
#define SPLIT_HIT (2 * PAGE - 8)
#define HELPER_FD 9
#define CHUNK (8 * PAGE)

static void write_code(int flags, long hit)
{
	char *pages = memset(map_pages(PAGES, RW), 0xc3, PAGES * PAGE);
	int fd = open("code", O_WRONLY | flags, 0644);

	PUT(pages, "\177ELF");
	PUT(pages + SPLIT_HIT, OPEN_ALL_KEYS);
	PUT(pages + hit, OPEN_ALL_KEYS);
	CHECK_EQ(write(fd, pages, PAGES * PAGE), PAGES * PAGE);
	close(fd);
}

/* Code runs in place only from a file of root's, in a process that is not. */
static void make_roots_file(void)
{
	const int nobody = 65534;

	write_code(O_CREAT, LONE_HIT);
	CHECK_EQ(chmod(".", 0755), 0);
	CHECK_EQ(setresuid(nobody, nobody, nobody), 0);
}

/* Root moves the hit when it gets a byte, and then hangs up. */
static void make_file_and_helper(void)
{
	int ends[2];
	char byte;

	CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	if (!fork()) {
		close(ends[0]);
		if (read(ends[1], &byte, 1) == 1 && !usleep(20000))
			write_code(0, LONE_HIT + 20 * PAGE);
		_exit(0);
	}
	close(ends[1]);
	CHECK_EQ(dup2(ends[0], HELPER_FD), HELPER_FD);
	make_roots_file();
}

static char *map_code(int first, int count)
{
	char *code =
		mmap(NULL, count * PAGE, RX, MAP_PRIVATE, open("code", O_RDONLY), first * PAGE);

	CHECK(code != MAP_FAILED);
	return code;
}

static char *run_each_page(char *code, int count)
{
	for (int page = 0; page < count; page++)
		call(code + page * PAGE + 200, 0);
	return code;
}

static void a_second_mapping_is_admitted_at_once(void)
{
	char *code = map_code(0, PAGES);

	call(code + 10 * PAGE, 0);
	CHECK(!is_executable(code + (PAGES - 1) * PAGE));
	run_each_page(code, PAGES);
	code = map_code(3, PAGES - 3) - 3 * PAGE;
	call(code + 10 * PAGE, 0);
	CHECK(is_executable(code + (PAGES - 1) * PAGE));
	check_rights_survive(code + LONE_HIT);
}

static void parts_that_were_scanned_apart_keep_their_edge(void)
{
	run_each_page(map_code(0, 2), 2);
	run_each_page(map_code(2, 2), 2);
	check_rights_survive(run_each_page(map_code(0, 4), 4) + SPLIT_HIT);
}

static void moved_pages_vouch_for_no_others(void)
{
	char *code = map_code(0, PAGES);

	CHECK(mremap(code + 10 * PAGE, 4 * PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		     code + 3 * PAGE) != MAP_FAILED);
	run_each_page(code + 3 * PAGE, 4);
	check_rights_survive(map_code(0, PAGES) + LONE_HIT);
}

static char *overwrite_a_mapping(void)
{
	char *code = map_code(3, 4);

	CHECK_EQ(mprotect(code, 4 * PAGE, RW), 0);
	memset(code, 0xc3, 4 * PAGE);
	CHECK_EQ(mprotect(code, 4 * PAGE, RX), 0);
	return code;
}

static void written_pages_do_not_vouch_for_their_file(void)
{
	run_each_page(overwrite_a_mapping(), 4);
	check_rights_survive(map_code(0, PAGES) + LONE_HIT);
}

static void a_file_that_root_has_changed_is_scanned_anew(void)
{
	char byte = 0;

	CHECK_EQ(munmap(run_each_page(map_code(0, PAGES), PAGES), PAGES * PAGE), 0);
	CHECK(write(HELPER_FD, &byte, 1) == 1 && read(HELPER_FD, &byte, 1) == 0);
	check_rights_survive(map_code(0, PAGES) + LONE_HIT + 20 * PAGE);
}

static void make_file_for_a_late_start(void)
{
	unsetenv("LD_PRELOAD");
	make_roots_file();
}

static void nor_do_those_written_before_the_start(void)
{
	void *library = dlopen(build_path("libjenny.so"), RTLD_NOW);
	char *code = overwrite_a_mapping();

	CHECK(library);
	CHECK_EQ((int)call(dlsym(library, "jenny_init"), 0), 0);
	run_each_page(code, 4);
	check_rights_survive(map_code(0, PAGES) + LONE_HIT);
}

static char *map_code_at(char *address, int first, int count)
{
	CHECK(mmap(address, count * PAGE, RX, MAP_PRIVATE | MAP_FIXED, open("code", O_RDONLY),
		   first * PAGE) == address);
	return address;
}

static sigjmp_buf before_call;

static void give_up_call(int signal, siginfo_t *info, void *context)
{
	(void)info;
	(void)context;
	siglongjmp(before_call, signal);
}

static void call_or_crash(const char *code)
{
	if (!sigsetjmp(before_call, true))
		call(code, 0);
}

/* The kernel changes the first of two mappings, and cannot split the second. */
static void a_failed_admission_leaves_nothing_executable(void)
{
	const long stripes = 1 << 24;
	char *room = map_pages(16, PROT_NONE), *striped = map_pages(stripes, PROT_NONE);
	char *code = map_code_at(room + -(unsigned long)room % CHUNK, 0, 8);

	CHECK_EQ(madvise(code + 2 * PAGE, PAGE, MADV_RANDOM), 0);
	catch_signal(SIGSEGV, give_up_call, 0);
	call_or_crash(striped);
	CHECK_EQ(munmap(map_pages(1, RW), PAGE), 0);
	for (char *page = striped + PAGE; !mprotect(page, PAGE, PROT_READ);)
		page += 2 * PAGE;
	call_or_crash(code + 2 * PAGE + 200);
	CHECK_EQ(munmap(striped, stripes * PAGE), 0);
	check_rights_survive(code + SPLIT_HIT);
}

/* Linux 6.12 unmaps the tail before it refuses. The stack can then grow into the hole. */
static void a_failed_move_leaves_no_trusted_hole(void)
{
	char *frame = __builtin_frame_address(0);
	char *code = frame - (unsigned long)frame % PAGE - 1024 * PAGE, *tail = code + 4 * PAGE;

	run_each_page(map_code(8, 8), 8);
	CHECK_EQ(madvise(map_code_at(code, 8, 8), PAGE, MADV_RANDOM), 0);
	CHECK_ERRNO(mremap(code, 8 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			   map_pages(2, PROT_NONE)),
		    EFAULT);
	CHECK_EQ(munmap(code, 2 * PAGE), 0);
	if (msync(tail, PAGE, MS_ASYNC)) {
		PUT(code + 2 * PAGE, "\xc3");
		PUT(tail, OPEN_ALL_KEYS);
	}
	check_rights_survive(tail);
}

#define ON_ROOTS_FILE .flags = GUARD | ROOT_ONLY, .setup = make_roots_file

static const struct test_case cases[] = {
	{ CASE(a_second_mapping_is_admitted_at_once), ON_ROOTS_FILE },
	{ CASE(parts_that_were_scanned_apart_keep_their_edge), ON_ROOTS_FILE },
	{ CASE(moved_pages_vouch_for_no_others), ON_ROOTS_FILE },
	{ CASE(written_pages_do_not_vouch_for_their_file), ON_ROOTS_FILE },
	{ CASE(nor_do_those_written_before_the_start), .flags = GUARD | ROOT_ONLY,
	  .setup = make_file_for_a_late_start },
	{ CASE(a_failed_admission_leaves_nothing_executable), ON_ROOTS_FILE },
	{ CASE(a_failed_move_leaves_no_trusted_hole), ON_ROOTS_FILE },
	{ CASE(a_file_that_root_has_changed_is_scanned_anew), .flags = GUARD | ROOT_ONLY,
	  .setup = make_file_and_helper },
};

TEST_MAIN(cases)
