/* Nothing runs unscanned, and code that holds a hit still does its work. */
#include <fcntl.h>
#include <sys/time.h>
#include <ucontext.h>

#include "code_test.h"

static char *seal(char *pages, int count)
{
	CHECK_EQ(mprotect(pages, count * PAGE, RX), 0);
	return pages;
}

static void fresh_code_runs_natively(void)
{
	char *code = seal(put_return(map_pages(1, RW), 42), 1);

	CHECK_EQ(call(code, 0), 42);
	CHECK(is_executable(code));
}

static void data_does_not_run(void)
{
	call(put_return(map_pages(1, RW), 42), 0);
}

static void code_is_not_writable(void)
{
	char *code = seal(put_return(map_pages(1, RW), 42), 1);

	CHECK_EQ(call(code, 0), 42);
	*(volatile char *)code = 0;
}

static void wrpkru_in_fresh_code_does_nothing(void)
{
	char *code = seal(PUT(map_pages(1, RW), OPEN_ALL_KEYS), 1);

	check_rights_survive(code);
	CHECK(!is_executable(code));
}

static void wrpkru_inside_an_immediate_does_nothing(void)
{
	char *code = seal(PUT(map_pages(1, RW), ZERO_REGISTERS "\xeb\x01\xb8\x0f\x01\xef\xc3"), 1);

	check_rights_survive(code);
}

static void wrpkru_in_a_library_does_nothing(void)
{
	check_rights_survive(fixture("open_all_keys"));
	CHECK(is_executable(fixture("open_all_keys")));
}

static void pkey_set_does_nothing(void)
{
	unsigned int before = rights();

	CHECK_EQ(pkey_set(1, 0), 0);
	CHECK_EQ(rights(), before);
}

/* The area's header leaves PKRU out, which would load it as zero. */
static void check_xrstor(const void *code)
{
	static long area[2048] __attribute__((aligned(64))) = { [20] = 1234, [64] = 2 };
	unsigned int before = rights();

	CHECK_EQ(call(code, (long)area), 1234);
	CHECK_EQ(rights(), before);
}

static void xrstor_in_fresh_code_leaves_the_rights(void)
{
	check_xrstor(seal(memcpy(map_pages(1, RW), fixture("restore"), 32), 1));
}

static void xrstor_in_a_library_leaves_the_rights(void)
{
	check_xrstor(fixture("restore"));
	CHECK(is_executable(fixture("restore")));
}

static void wrgsbase_in_fresh_code_is_invalid(void)
{
	call(seal(PUT(map_pages(1, RW), "\xf3\x2e\x48\x0f\xae\xdf\xc3"), 1), 0);
}

static void wrgsbase_in_a_library_is_invalid(void)
{
	call(fixture("set_gs"), 0);
}

static void an_invalid_instruction_beside_a_hit_is_invalid(void)
{
	call(seal(PUT(map_pages(1, RW), "\x90\x06" OPEN_ALL_KEYS), 1), 0);
}

/* Each page runs on its own first, in either order. */
static void a_hit_across_two_pages_does_nothing(void)
{
	for (int round = 0; round < 4; round++) {
		char *pages = map_pages(2, RW);
		char *code = PUT(pages + PAGE - 7 - round / 2, OPEN_ALL_KEYS);

		for (int i = 0; i < 2; i++) {
			char *page = pages + (i + round) % 2 * PAGE;

			put_return(page + 100, i);
			CHECK_EQ(call(seal(page, 1) + 100, 0), i);
		}
		check_rights_survive(code);
		CHECK(!is_executable(pages) || !is_executable(pages + PAGE));
	}
}

static void moved_code_is_scanned_against_its_new_neighbour(void)
{
	char *pages = map_pages(2, RW), *other = map_pages(1, RW);
	char *code = PUT(pages + PAGE - 7, ZERO_REGISTERS "\x0f");

	put_return(PUT(other, "\x01\xef\xc3") + 100, 2);
	CHECK_EQ(call(seal(put_return(pages, 1), 1), 0), 1);
	CHECK_EQ(call(seal(other, 1) + 100, 0), 2);
	CHECK_EQ(mremap(other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages + PAGE),
		 pages + PAGE);
	check_rights_survive(code);
}

static void an_instruction_may_span_two_pages(void)
{
	char *pages = map_pages(2, RW);

	put_return(pages + PAGE - 2, 42);
	PUT(pages + PAGE + 100, OPEN_ALL_KEYS);
	CHECK_EQ(call(seal(pages, 2) + PAGE - 2, 0), 42);
}

static char *map_file(int *fd, int flags, int pages)
{
	char code[6];

	*fd = open("code", O_RDWR | O_CREAT, 0700);
	CHECK_EQ(write(*fd, put_return(code, 42), sizeof(code)), sizeof(code));
	return mmap(NULL, pages * PAGE, RX, flags, *fd, 0);
}

static void a_write_to_the_file_does_not_reach_running_code(void)
{
	int fd;
	char *code = map_file(&fd, MAP_PRIVATE, 1);

	CHECK_EQ(call(code, 0), 42);
	CHECK_EQ(ftruncate(fd, 0), 0);
	CHECK_EQ(pwrite(fd, OPEN_ALL_KEYS, 10, 0), 10);
	CHECK_EQ(call(code, 0), 42);
}

#define HANDED_FD 9

/* Opens one of root's files for writing, then gives up being root. */
static void hand_over_a_file(void)
{
	const int nobody = 65534;

	CHECK_EQ(dup2(open("code", O_RDWR | O_CREAT, 0644), HANDED_FD), HANDED_FD);
	CHECK_EQ(setresuid(nobody, nobody, nobody), 0);
}

static void a_write_to_an_inherited_file_does_not_either(void)
{
	char bytes[10], *code;

	put_return(PUT(bytes, "\177ELF") + 4, 42);
	CHECK_EQ(write(HANDED_FD, bytes, sizeof(bytes)), sizeof(bytes));
	code = mmap(NULL, PAGE, RX, MAP_PRIVATE, HANDED_FD, 0);
	CHECK_EQ(call(code + 4, 0), 42);
	CHECK_EQ(pwrite(HANDED_FD, put_return(bytes, 43), 6, 4), 6);
	CHECK_EQ(call(code + 4, 0), 42);
}

static void a_mapping_may_be_longer_than_its_file(void)
{
	int fd;

	CHECK_EQ(call(map_file(&fd, MAP_PRIVATE, 16), 0), 42);
}

static void shared_code_is_refused(void)
{
	void *shared = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int fd;

	CHECK_ERRNO(map_file(&fd, MAP_SHARED, 1), EACCES);
	CHECK_ERRNO(mprotect(shared, PAGE, PROT_READ | PROT_EXEC), EACCES);
}

static void discarded_code_is_scanned_again(void)
{
	char *code = fixture("open_all_keys");

	check_rights_survive(code);
	CHECK_EQ(madvise(code, PAGE, MADV_DONTNEED), 0);
	CHECK(!is_executable(code));
	check_rights_survive(code);
}

static void discarded_anonymous_code_is_zero(void)
{
	char *code = seal(put_return(map_pages(1, RW), 42), 1);

	CHECK_EQ(call(code, 0), 42);
	CHECK_EQ(madvise(code, PAGE, MADV_DONTNEED), 0);
	CHECK_EQ(*code, 0);
}

static void changed_code_is_scanned_again(void)
{
	char *code = seal(put_return(map_pages(1, RW), 42), 1);

	CHECK_EQ(call(code, 0), 42);
	CHECK_EQ(mprotect(code, PAGE, RW), 0);
	check_rights_survive(seal(PUT(code, OPEN_ALL_KEYS), 1));
	CHECK_EQ(mprotect(code, PAGE, RW), 0);
	CHECK_EQ(call(seal(put_return(code, 43), 1), 0), 43);
}

static void accidental_hits_keep_their_meaning(void)
{
	function rotate_and_add = fixture("rotate_and_add");
	long value = 99;

	CHECK_EQ(call(fixture("sum"), 1000), 1000 * HIT);
	CHECK_EQ(call(fixture("sum_without_tables"), 1000), 1000 * HIT);
	CHECK_EQ(call(fixture("load_at_a_hit"), (long)&value - HIT), 99);
	CHECK_EQ(call(fixture("read_table"), 0), HIT);
	CHECK_EQ(rotate_and_add(1, 0, 0), 8 + (1 << 15));
	CHECK_EQ(rotate_and_add(1, 1, 0), 8 + 1);
}

static void only_pages_with_unwind_tables_become_executable(void)
{
	accidental_hits_keep_their_meaning();
	CHECK(is_executable(fixture("sum")));
	CHECK(is_executable(fixture("rotate_and_add")));
	CHECK(!is_executable(fixture("sum_without_tables")));
	CHECK(!is_executable(fixture("read_table")));
}

static void reprotected_code_has_its_own_bytes(void)
{
	char *code = fixture("sum"), original[32];

	memcpy(original, code, sizeof(original));
	for (int round = 0; round < 3; round++) {
		CHECK_EQ(call(seal(code, 1), 1), HIT);
		CHECK_EQ(mprotect(code, PAGE, RW), 0);
		CHECK(!memcmp(code, original, sizeof(original)));
	}
}

static const char *watched;
static volatile int interruptions;

static void repair_pointer(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	static const long value = 77;

	CHECK_EQ(signal, SIGSEGV);
	CHECK_EQ(info->si_addr, 8);
	CHECK_EQ(regs[REG_RIP], watched);
	regs[REG_RDI] = (long)&value - HIT;
}

static void a_fault_shows_the_original_address(void)
{
	watched = fixture("load_at_a_hit");
	catch_signal(SIGSEGV, repair_pointer, 0);
	CHECK_EQ(call(watched, 8 - HIT), 77);
}

static void count_interruption(int signal, siginfo_t *info, void *context)
{
	unsigned long rip = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	(void)signal, (void)info;
	interruptions += rip - (unsigned long)watched < 16;
}

static void signals_interrupt_translated_code(void)
{
	static const char *const names[] = { "sum", "sum_without_tables" };
	const struct itimerval often = { { 0, 300 }, { 0, 300 } };

	catch_signal(SIGALRM, count_interruption, SA_RESTART);
	CHECK_EQ(setitimer(ITIMER_REAL, &often, NULL), 0);
	for (size_t i = 0; i < COUNT(names); i++) {
		watched = fixture(names[i]);
		for (interruptions = 0; interruptions < 100;)
			CHECK_EQ(call(watched, 100000), 100000 * HIT);
	}
}

static void count_step(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
	const int trap_flag = 0x100;

	if (signal == SIGUSR1)
		regs[REG_EFL] |= trap_flag;
	else
		count_interruption(signal, info, context);
}

static void single_steps_show_the_original_instructions(void)
{
	const char *const functions[] = { fixture("sum"), fixture("sum_without_tables") };

	catch_signal(SIGUSR1, count_step, 0);
	catch_signal(SIGTRAP, count_step, 0);
	raise(SIGUSR1);
	for (size_t i = 0; i < COUNT(functions); i++) {
		watched = functions[i];
		interruptions = 0;
		CHECK_EQ(call(watched, 5), 5 * HIT);
		CHECK_EQ(interruptions, 1 + 5 * 3 + 1);
	}
	_exit(0);
}

static void translated_blocks_are_bounded(void)
{
	const int count = 700;
	char *pages = map_pages(count, RW);
	int before = count_all_mappings("r-x");

	for (int i = 0; i < count; i++)
		PUT(put_return(pages + i * PAGE, i) + 100, OPEN_ALL_KEYS);
	seal(pages, count);
	for (int i = 0; i < 2 * count; i++)
		CHECK_EQ(call(pages + i % count * PAGE, 0), i % count);
	CHECK(count_all_mappings("r-x") < before + 300);
}

/* A mapping that stays takes each round's place, so the library gets new addresses. */
static void unloading_frees_the_stubs(void)
{
	int before = 0;

	for (int round = 0; round < 300; round++) {
		void *library = open_fixture();

		CHECK_EQ(call(dlsym(library, "sum"), 1), HIT);
		CHECK_EQ(dlclose(library), 0);
		map_pages(16, PROT_NONE);
		if (round == 10)
			before = count_all_mappings("r-x");
	}
	CHECK(count_all_mappings("r-x") <= before + 20);
}

static const struct test_case cases[] = {
	{ CASE(fresh_code_runs_natively), .flags = ALSO_NATIVE },
	{ CASE(data_does_not_run), .flags = ALSO_NATIVE, .signal = SIGSEGV },
	{ CASE(code_is_not_writable), .flags = ALSO_NATIVE, .signal = SIGSEGV },
	{ CASE(wrpkru_in_fresh_code_does_nothing), .flags = GUARD },
	{ CASE(wrpkru_inside_an_immediate_does_nothing), .flags = GUARD },
	{ CASE(wrpkru_in_a_library_does_nothing), .flags = GUARD },
	{ CASE(pkey_set_does_nothing), .flags = GUARD },
	{ CASE(xrstor_in_fresh_code_leaves_the_rights), .flags = GUARD },
	{ CASE(xrstor_in_a_library_leaves_the_rights), .flags = GUARD },
	{ CASE(wrgsbase_in_fresh_code_is_invalid), .flags = GUARD, .signal = SIGILL },
	{ CASE(wrgsbase_in_a_library_is_invalid), .flags = GUARD, .signal = SIGILL },
	{ CASE(an_invalid_instruction_beside_a_hit_is_invalid), .flags = ALSO_NATIVE,
	  .signal = SIGILL },
	{ CASE(a_hit_across_two_pages_does_nothing), .flags = GUARD },
	{ CASE(moved_code_is_scanned_against_its_new_neighbour), .flags = GUARD },
	{ CASE(an_instruction_may_span_two_pages), .flags = ALSO_NATIVE },
	{ CASE(a_write_to_the_file_does_not_reach_running_code), .flags = GUARD },
	{ CASE(a_write_to_an_inherited_file_does_not_either), .flags = GUARD | ROOT_ONLY,
	  .setup = hand_over_a_file },
	{ CASE(a_mapping_may_be_longer_than_its_file), .flags = ALSO_NATIVE },
	{ CASE(shared_code_is_refused), .flags = GUARD },
	{ CASE(discarded_code_is_scanned_again), .flags = GUARD },
	{ CASE(discarded_anonymous_code_is_zero), .flags = ALSO_NATIVE },
	{ CASE(changed_code_is_scanned_again), .flags = GUARD },
	{ CASE(accidental_hits_keep_their_meaning), .flags = ALSO_NATIVE },
	{ CASE(only_pages_with_unwind_tables_become_executable), .flags = GUARD },
	{ CASE(reprotected_code_has_its_own_bytes), .flags = ALSO_NATIVE },
	{ CASE(a_fault_shows_the_original_address), .flags = ALSO_NATIVE },
	{ CASE(signals_interrupt_translated_code), .flags = ALSO_NATIVE },
	{ CASE(single_steps_show_the_original_instructions), .flags = ALSO_NATIVE },
	{ CASE(translated_blocks_are_bounded), .flags = ALSO_NATIVE },
	{ CASE(unloading_frees_the_stubs), .flags = ALSO_NATIVE },
};
TEST_MAIN(cases)
