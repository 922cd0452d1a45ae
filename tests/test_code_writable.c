/* Memory that is both writable and executable, as JITs and nested functions use it. */
#include "code_test.h"

static volatile bool done;

static void code_can_be_rewritten(void)
{
	char *code = map_pages(1, RWX);

	for (int i = 0; i < 100; i++)
		CHECK_EQ(call(put_return(code, i), 0), i);
}

static void no_page_is_writable_and_executable_at_once(void)
{
	char *code = put_return(map_pages(1, RWX), 1);

	CHECK_EQ(count_all_mappings("rwx"), 0);
	CHECK_EQ(call(code, 0), 1);
	CHECK(is_executable(code));
	put_return(code, 2);
	CHECK(!is_executable(code));
	CHECK_EQ(count_all_mappings("rwx"), 0);
}

/* mov %edi, 1(%rip); mov $0, %eax; ret */
#define RETURNS_WHAT_IT_STORES "\x89\x3d\x01\0\0\0\xb8\0\0\0\0\xc3"

static void code_can_write_its_own_page(void)
{
	char *pages = map_pages(2, RWX);

	/* The store and its target each cross the edge in turn. */
	for (int offset = PAGE - 14; offset <= PAGE; offset++) {
		char *code = PUT(pages + offset, RETURNS_WHAT_IT_STORES);

		CHECK_EQ(call(code, 42), 42);
		CHECK_EQ(call(code, HIT), HIT);
		CHECK_EQ(call(code, 43), 43);
	}
}

static void a_page_runs_natively_again_once_its_hit_is_gone(void)
{
	char *code = map_pages(1, RWX);

	CHECK_EQ(call(put_return(code, HIT), 0), HIT);
	CHECK(!is_executable(code));
	CHECK_EQ(call(put_return(code, 1), 0), 1);
	CHECK(is_executable(code));
}

static void a_syscall_can_write_code(void)
{
	char *code = put_return(map_pages(1, RWX), 1), other[6];
	int ends[2];

	CHECK_EQ(call(code, 0), 1);
	CHECK_EQ(pipe(ends), 0);
	CHECK_EQ(write(ends[1], put_return(other, 2), sizeof(other)), sizeof(other));
	CHECK_EQ(read(ends[0], code, sizeof(other)), sizeof(other));
	CHECK_EQ(call(code, 0), 2);
	CHECK_EQ(pipe((int *)(code + 100)), 0);
}

static void the_stack_can_be_executable(void)
{
	char buffer[3 * PAGE], *page = buffer + (-(unsigned long)buffer & (PAGE - 1));

	CHECK_EQ(mprotect(page - 2 * PAGE, 4 * PAGE, RWX), 0);
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(call(put_return(buffer, i), 0), i);
		CHECK_EQ(call(put_return(page + PAGE, i), 0), i);
	}
}

static void *count_in_page(void *page)
{
	volatile long *counter = page;

	for (long i = 0; !done; i++)
		CHECK_EQ((*counter)++, i);
	return NULL;
}

/* Flips one aligned word between NOPs and WRPKRU. */
static void *toggle_hit(void *word)
{
	while (!done) {
		*(volatile int *)word = (int)(0x90000000 | HIT);
		*(volatile int *)word = (int)0x90909090;
	}
	return NULL;
}

static void run_against(void *(*writer)(void *), char *code, char *target)
{
	unsigned int before = rights();
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, writer, target), 0);
	for (int i = 0; i < 500; i++) {
		call(code, 0);
		CHECK_EQ(rights(), before);
		usleep(1);
	}
	done = true;
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void no_store_is_lost_while_the_page_runs(void)
{
	char *code = put_return(map_pages(1, RWX), 1);

	run_against(count_in_page, code, code + 1024);
}

static void a_racing_writer_gets_no_hit_in(void)
{
	char *code = PUT(map_pages(1, RWX), "\x31\xc0\x31\xc9\x31\xd2\x90\x90\x90\x90\x90\x90\xc3");

	run_against(toggle_hit, code, code + 8);
}

static void *spin(void *code)
{
	return (void *)call(code, (long)&done);
}

static void a_thread_in_a_translated_loop_sees_a_change(void)
{
	/* 1: movb $1, (%rdi); jmp 1b; mov $HIT, %eax; ret */
	char *code = PUT(map_pages(1, RWX), "\xc6\x07\x01\xeb\xfb\xb8\x0f\x01\xef\0\xc3");
	pthread_t thread;
	void *result;

	CHECK_EQ(pthread_create(&thread, NULL, spin, code), 0);
	while (!done)
		usleep(100);
	*(volatile char *)(code + 4) = 0;
	CHECK_EQ(pthread_join(thread, &result), 0);
	CHECK_EQ(result, HIT);
}

static const struct test_case cases[] = {
	{ CASE(code_can_be_rewritten), .flags = ALSO_NATIVE },
	{ CASE(no_page_is_writable_and_executable_at_once), .flags = GUARD },
	{ CASE(code_can_write_its_own_page), .flags = ALSO_NATIVE },
	{ CASE(a_page_runs_natively_again_once_its_hit_is_gone), .flags = GUARD },
	{ CASE(a_syscall_can_write_code), .flags = ALSO_NATIVE },
	{ CASE(the_stack_can_be_executable), .flags = ALSO_NATIVE },
	{ CASE(no_store_is_lost_while_the_page_runs), .flags = ALSO_NATIVE },
	{ CASE(a_racing_writer_gets_no_hit_in), .flags = GUARD },
	{ CASE(a_thread_in_a_translated_loop_sees_a_change), .flags = ALSO_NATIVE },
};
TEST_MAIN(cases)
