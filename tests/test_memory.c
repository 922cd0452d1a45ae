/* The program may do as it likes with its own mappings, and nothing with the monitor's. */
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <time.h>

#include "probe.h"

#define SYS_MSEAL 462
#define MEGABYTE (1UL << 20)

static char *const window = (char *)WINDOW_START;

static void check_untouchable(char *target, size_t size)
{
	static const int advice[] = { MADV_DONTNEED,	    MADV_FREE,
				      MADV_REMOVE,	    MADV_DONTFORK,
				      MADV_DONTNEED_LOCKED, MADV_WIPEONFORK };
	char *own = map_pages(size / PAGE, READ_WRITE);

	CHECK_ERRNO(munmap(target, size), EPERM);
	CHECK_ERRNO(mprotect(target, size, READ_WRITE), EPERM);
	CHECK_ERRNO(mprotect(target, size, PROT_NONE), EPERM);
	CHECK_ERRNO(pkey_mprotect(target, size, READ_WRITE, 0), EPERM);
	CHECK_ERRNO(mmap(target, size, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
	CHECK_ERRNO(mremap(target, size, 2 * size, MREMAP_MAYMOVE), EPERM);
	CHECK_ERRNO(mremap(target, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, own), EPERM);
	CHECK_ERRNO(mremap(own, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, target), EPERM);
	CHECK_ERRNO(mremap(target, size, size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL), EPERM);
	for (size_t i = 0; i < COUNT(advice); i++)
		CHECK_ERRNO(madvise(target, size, advice[i]), EPERM);
	check_confined();
}

static void monitor_pages_cannot_be_changed(void)
{
	check_untouchable(window, PAGE);
	check_untouchable((char *)GATE_TABLE, PAGE);
	check_untouchable((char *)WINDOW_HEAP, PAGE);
	check_untouchable(thread_state(), PAGE);
	check_untouchable(thread_state() + THREAD_REGS, PAGE);
	CHECK_ERRNO(syscall(SYS_MSEAL, thread_state(), PAGE, 0), EPERM);
}

static void ranges_that_overlap_the_window_are_refused(void)
{
	check_untouchable(window - PAGE, 2 * PAGE);
	check_untouchable((char *)WINDOW_END - PAGE, 2 * PAGE);
	CHECK_ERRNO(munmap(window - PAGE, WINDOW_END - WINDOW_START + 2 * PAGE), EPERM);
}

static void lengths_are_rounded_up_before_the_check(void)
{
	CHECK_ERRNO(munmap(window - PAGE, PAGE + 1), EPERM);
	CHECK_ERRNO(mprotect(window - PAGE, PAGE + 1, PROT_READ), EPERM);
	CHECK_ERRNO(madvise(window - PAGE, PAGE + 1, MADV_DONTNEED), EPERM);
	CHECK_ERRNO(mmap(window - PAGE, PAGE + 1, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
}

static void lengths_that_wrap_are_refused(void)
{
	char *own = map_pages(1, READ_WRITE);
	const size_t sizes[] = { -1UL, -PAGE, -(size_t)own, 1UL << 63 };

	for (size_t i = 0; i < COUNT(sizes); i++) {
		CHECK_EQ(munmap(own, sizes[i]), -1);
		CHECK_EQ(madvise(own, sizes[i], MADV_NORMAL), -1);
		CHECK_EQ(mmap(own, sizes[i], PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), -1);
		CHECK_EQ(mremap(own, PAGE, sizes[i], MREMAP_MAYMOVE), -1);
	}
	CHECK_EQ(mprotect(own, -PAGE, PROT_READ), -1);
	CHECK_EQ(write_fault(own), 0);
}

static void hints_never_land_in_the_window(void)
{
	char *const hints[] = { window, (char *)WINDOW_HEAP - PAGE, (char *)WINDOW_END - PAGE };

	for (size_t i = 0; i < COUNT(hints); i++) {
		char *page = mmap(hints[i], PAGE, READ_WRITE, ANONYMOUS, -1, 0);

		CHECK(page != MAP_FAILED && !in_window((unsigned long)page));
		CHECK_EQ(mmap(hints[i], PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
			 -1);
	}
}

/* Only a CPU with five levels of page tables would allow either. */
static void nothing_is_mapped_above_47_bits(void)
{
	char *const end = (char *)(1UL << 47) - PAGE;
	char *page = mmap(end + 16 * PAGE, PAGE, READ_WRITE, ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED && page < end);
	page = mmap(end - PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	CHECK(page == MAP_FAILED || mremap(page, PAGE, 16 * PAGE, 0) == MAP_FAILED);
}

/* /proc/self/cmdline shows whatever lies there, whichever key it has. */
static void the_arguments_stay_in_place(void)
{
	char *page = (char *)((unsigned long)program_invocation_name & -PAGE);

	CHECK_ERRNO(madvise(page, PAGE, MADV_DONTFORK), EPERM);
	CHECK_ERRNO(munmap(page, PAGE), EPERM);
	CHECK_ERRNO(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EPERM);
	CHECK_ERRNO(mmap(page, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
	CHECK_EQ(mprotect(page, PAGE, READ_WRITE), 0);
}

static void check_outside_window(const char *start, size_t size)
{
	CHECK(start == MAP_FAILED || start + size <= window || start >= (char *)WINDOW_END);
}

/* Once all else is taken, the kernel's own choice is a hole in the window. */
static void a_full_address_space_spills_nothing_into_the_window(void)
{
	const size_t size = 1UL << 36;
	char *page = map_pages(1, PROT_NONE), *start;
	size_t total = 0;

	for (; (start = mmap(NULL, size, PROT_NONE, ANONYMOUS, -1, 0)) != MAP_FAILED; total += size)
		check_outside_window(start, size);
	/* What lies below the window is still there to be had. */
	CHECK(total > 1UL << 46);
	check_outside_window(mremap(page, PAGE, size, MREMAP_MAYMOVE), size);
}

static void monitor_memory_is_closed(void)
{
	CHECK_EQ(read_fault(thread_state() + THREAD_REGS), SEGV_PKUERR);
	CHECK_EQ(write_fault(thread_state() + THREAD_REGS), SEGV_PKUERR);
	CHECK_EQ(write_fault(thread_state() + THREAD_SELECTOR), SEGV_PKUERR);
	CHECK_EQ(write_fault(*(char **)(thread_state() + THREAD_DOMAIN)), SEGV_PKUERR);
	CHECK(write_fault((void *)GATE_TABLE));
}

static void own_mappings_can_be_changed(void)
{
	char *pages = map_pages(3, READ_WRITE);

	memset(pages, 7, 3 * PAGE);
	CHECK(!mprotect(pages + PAGE, 1, PROT_READ));
	CHECK_EQ(write_fault(pages + PAGE), SEGV_ACCERR);
	CHECK_EQ(write_fault(pages + 2 * PAGE), 0);
	CHECK_EQ(mmap(pages + PAGE, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), pages + PAGE);
	CHECK(pages[0] == 7 && pages[PAGE] == 0 && pages[2 * PAGE] == 7);
	CHECK_ERRNO(mmap(pages, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
	CHECK(!munmap(pages + 2 * PAGE, 1));
	CHECK_EQ(read_fault(pages + 2 * PAGE), SEGV_MAPERR);
	CHECK(!munmap(pages + 2 * PAGE, PAGE));
}

static void malformed_calls_get_the_kernels_errors(void)
{
	char *page = map_pages(1, READ_WRITE);

	CHECK_ERRNO(munmap(page + 1, PAGE), EINVAL);
	CHECK_ERRNO(munmap(page, 0), EINVAL);
	CHECK_ERRNO(mprotect(page + 1, PAGE, PROT_READ), EINVAL);
	CHECK_ERRNO(mprotect(page, PAGE, 0x1000), EINVAL);
	CHECK(!mprotect(page, 0, PROT_NONE));
	CHECK_ERRNO(madvise(page + 1, PAGE, MADV_NORMAL), EINVAL);
	CHECK_ERRNO(madvise(page, PAGE, 9999), EINVAL);
	CHECK_ERRNO(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0), EINVAL);
	CHECK_ERRNO(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, 999, 0), EBADF);
	CHECK_ERRNO(mremap(page, PAGE, 0, 0), EINVAL);
	CHECK_ERRNO(shmdt(page), EINVAL);
	CHECK_EQ(write_fault(page), 0);
}

static void mprotect_over_a_hole_changes_the_first_part(void)
{
	char *pages = map_pages(3, READ_WRITE);

	CHECK(!munmap(pages + PAGE, PAGE));
	CHECK_ERRNO(mprotect(pages, 3 * PAGE, PROT_READ), ENOMEM);
	CHECK_EQ(write_fault(pages), SEGV_ACCERR);
	CHECK_EQ(write_fault(pages + 2 * PAGE), 0);
}

static void own_mappings_can_move(void)
{
	char *page = map_pages(1, READ_WRITE), *target = map_pages(2, PROT_NONE), *moved;

	*page = 7;
	moved = mremap(page, PAGE, 64 * MEGABYTE, MREMAP_MAYMOVE);
	CHECK(moved != MAP_FAILED && *moved == 7 && !moved[64 * MEGABYTE - 1]);
	CHECK_EQ(mremap(moved, 64 * MEGABYTE, PAGE, 0), moved);
	CHECK_EQ(mremap(moved, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target), target);
	CHECK_EQ(*target, 7);
	moved = mremap(target, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
	CHECK(moved != MAP_FAILED && *moved == 7 && *target == 0);
}

static void advice_on_own_pages_works(void)
{
	char *pages = map_pages(2, READ_WRITE);
	pid_t child;

	pages[0] = pages[PAGE] = 7;
	CHECK(!madvise(pages, PAGE, MADV_DONTNEED));
	CHECK(pages[0] == 0 && pages[PAGE] == 7);
	CHECK(!madvise(pages, PAGE, MADV_FREE) && !madvise(pages, PAGE, MADV_WILLNEED));
	CHECK(!madvise(pages + PAGE, PAGE, MADV_WIPEONFORK));
	child = fork();
	if (!child)
		_exit(pages[PAGE]);
	CHECK_EQ(wait_for(child), 0);
	CHECK_EQ(pages[PAGE], 7);
}

static void pages_cannot_be_poisoned(void)
{
	char *page = map_pages(1, READ_WRITE);

	*page = 7;
	CHECK_ERRNO(madvise(page, PAGE, MADV_HWPOISON), EINVAL);
	CHECK_ERRNO(madvise(page, PAGE, MADV_HWPOISON + 1), EINVAL);
}

static void the_break_grows_and_shrinks(void)
{
	char *start = sbrk(0), *last = start + MEGABYTE - 1;

	CHECK_EQ(sbrk(MEGABYTE), start);
	*last = 7;
	CHECK(!brk(start));
	CHECK(read_fault(last));
	CHECK_EQ(sbrk(MEGABYTE), start);
	CHECK_EQ(*last, 0);
}

static void a_bad_break_returns_the_old_one(void)
{
	long old = syscall(SYS_brk, 0);

	CHECK_EQ(syscall(SYS_brk, WINDOW_HEAP), old);
	CHECK_EQ(syscall(SYS_brk, PAGE), old);
	CHECK_EQ(syscall(SYS_brk, -1L), old);
}

static void the_stack_grows(void)
{
	volatile char deep[4 * MEGABYTE];

	for (size_t i = sizeof(deep); i; i -= PAGE)
		deep[i - 1] = 7;
	CHECK_EQ(deep[PAGE - 1], 7);
}

static void mappings_do_not_grow_down(void)
{
	char *area = map_pages(1024, PROT_NONE), *top = area + 1023 * PAGE;

	CHECK(!munmap(area, 1023 * PAGE));
	CHECK_EQ(mmap(top, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0), top);
	CHECK_EQ(write_fault(top), 0);
	CHECK_EQ(write_fault(top - 1), SEGV_MAPERR);
}

/* Attached once and already removed, so that it goes away however the case ends. */
static int make_segment(char **attached)
{
	int id = shmget(IPC_PRIVATE, 2 * PAGE, 0700);

	CHECK(id >= 0);
	*attached = shmat(id, NULL, 0);
	CHECK(!shmctl(id, IPC_RMID, NULL) && *attached != MAP_FAILED);
	return id;
}

static void segments_attach_and_detach(void)
{
	char *first, *second = map_pages(2, PROT_NONE);
	int id = make_segment(&first);

	CHECK_EQ(shmat(id, second, SHM_REMAP | SHM_RDONLY), second);
	first[PAGE] = 7;
	CHECK_EQ(second[PAGE], 7);
	CHECK_EQ(write_fault(second), SEGV_ACCERR);
	CHECK_EQ(mmap(first + PAGE, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), first + PAGE);
	CHECK(!shmdt(first));
	CHECK_EQ(read_fault(first), SEGV_MAPERR);
	CHECK_EQ(read_fault(first + PAGE), 0);
}

static void segments_follow_the_rules_of_mmap(void)
{
	char *first;
	int id = make_segment(&first);

	CHECK_ERRNO(shmat(id, thread_state(), SHM_REMAP), EPERM);
	CHECK_ERRNO(shmat(id, window - PAGE, SHM_REMAP), EPERM);
	CHECK_ERRNO(shmat(id, window + 1, SHM_REMAP | SHM_RND), EPERM);
	CHECK_EQ(shmat(id, (void *)PAGE, 0), -1);
	CHECK_EQ(shmat(id, (void *)1, SHM_RND), -1);
	CHECK_ERRNO(shmat(id, NULL, SHM_EXEC), EACCES);
	CHECK_EQ(shmdt(thread_state()), -1);
	CHECK_ERRNO(remap_file_pages(first, PAGE, 0, 1, 0), ENOSYS);
}

/* Gives the case a library that it could write to. */
static void preload_a_copy(void)
{
	CHECK(!setenv("LIBRARY", build_path("libjenny.so"), 1));
	CHECK(!system("cp \"$LIBRARY\" .") && !setenv("LD_PRELOAD", "./libjenny.so", 1));
}

/* The module is pinned by a mapping of its device that nobody can touch. */
static void monitor_memory_is_private_and_anonymous(void)
{
	struct mapping mappings[64];

	for (size_t i = monitor_mappings(mappings, COUNT(mappings)); i--;) {
		CHECK(!mappings[i].writable || !mappings[i].executable);
		CHECK(!mappings[i].shared && (mappings[i].anonymous || mappings[i].closed));
	}
}

static void keys_cannot_be_taken_freed_or_used(void)
{
	char *page = map_pages(1, READ_WRITE);

	CHECK_ERRNO(pkey_alloc(0, 0), ENOSPC);
	for (int key = KEY_MONITOR; key <= KEY_COUNT; key++) {
		CHECK_ERRNO(pkey_free(key), EINVAL);
		CHECK_ERRNO(pkey_mprotect(page, PAGE, READ_WRITE, key), EINVAL);
	}
	CHECK_EQ(pkey_free(0), -1);
	check_confined();
}

static void the_default_key_can_be_named(void)
{
	char *page = map_pages(1, PROT_NONE);

	CHECK(!syscall(SYS_pkey_mprotect, page, PAGE, PROT_READ, -1));
	CHECK_EQ(write_fault(page), SEGV_ACCERR);
	CHECK(!pkey_mprotect(page, PAGE, READ_WRITE, 0));
	CHECK_EQ(write_fault(page), 0);
}

/* The kernel would give such a page a key of its own choice, and close that in PKRU. */
static void execute_only_pages_take_no_key(void)
{
	char *page = map_pages(1, READ_WRITE);

	CHECK(!mprotect(page, PAGE, PROT_EXEC) && !read_fault(page));
	CHECK_EQ(read_fault(map_pages(1, PROT_EXEC)), 0);
}

static void low_addresses_stay_unmapped(void)
{
	char *own = map_pages(1, READ_WRITE);

	for (unsigned long address = 0; address < LOW_END; address += PAGE) {
		char *low = (char *)address, *hinted;

		CHECK_ERRNO(mmap(low, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
		CHECK_EQ(mmap(low, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), -1);
		CHECK_ERRNO(mremap(own, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, low), EPERM);
		hinted = mmap(low, PAGE, READ_WRITE, ANONYMOUS, -1, 0);
		CHECK(hinted != MAP_FAILED && (unsigned long)hinted >= LOW_END);
	}
}

static void addresses_of_old_programs_can_be_mapped(void)
{
	char *page = mmap(NULL, PAGE, READ_WRITE, ANONYMOUS | MAP_32BIT, -1, 0);

	CHECK((unsigned long)page < 1UL << 31);
	CHECK_EQ(mmap((void *)0x400000, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), 0x400000);
}

static void sealed_pages_stay_as_they_are(void)
{
	char *pages = map_pages(2, READ_WRITE);

	CHECK(!syscall(SYS_MSEAL, pages, PAGE, 0));
	CHECK_ERRNO(munmap(pages, PAGE), EPERM);
	CHECK_ERRNO(mprotect(pages, PAGE, PROT_READ), EPERM);
	CHECK_ERRNO(mremap(pages, PAGE, 9 * PAGE, MREMAP_MAYMOVE), EPERM);
	CHECK_ERRNO(mmap(pages, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), EPERM);
	CHECK_EQ(write_fault(pages), 0);
	CHECK(!munmap(pages + PAGE, PAGE));
}

static void the_vdso_tells_the_time(void)
{
	struct timespec fast, slow;

	CHECK(!clock_gettime(CLOCK_MONOTONIC, &fast));
	CHECK(!syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &slow));
	CHECK(slow.tv_sec >= fast.tv_sec && slow.tv_sec < fast.tv_sec + 20);
}

static void the_vdso_stays_in_place(void)
{
	char *vdso = (char *)getauxval(AT_SYSINFO_EHDR);

	CHECK_ERRNO(munmap(vdso, PAGE), EPERM);
	CHECK_ERRNO(munmap(vdso - PAGE, PAGE), EPERM);
	CHECK_ERRNO(mprotect(vdso, PAGE, READ_WRITE), EPERM);
	CHECK_ERRNO(mremap(vdso, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EPERM);
	the_vdso_tells_the_time();
}

static const struct test_case cases[] = {
	{ CASE(monitor_pages_cannot_be_changed), .flags = GUARD },
	{ CASE(ranges_that_overlap_the_window_are_refused), .flags = GUARD },
	{ CASE(lengths_are_rounded_up_before_the_check), .flags = GUARD },
	{ CASE(lengths_that_wrap_are_refused), .flags = ALSO_NATIVE },
	{ CASE(hints_never_land_in_the_window), .flags = GUARD },
	{ CASE(nothing_is_mapped_above_47_bits) },
	{ CASE(the_arguments_stay_in_place), .flags = GUARD },
	{ CASE(a_full_address_space_spills_nothing_into_the_window), .flags = GUARD },
	{ CASE(monitor_memory_is_closed), .flags = GUARD },
	{ CASE(own_mappings_can_be_changed), .flags = ALSO_NATIVE },
	{ CASE(malformed_calls_get_the_kernels_errors), .flags = ALSO_NATIVE },
	{ CASE(mprotect_over_a_hole_changes_the_first_part), .flags = ALSO_NATIVE },
	{ CASE(own_mappings_can_move), .flags = ALSO_NATIVE },
	{ CASE(advice_on_own_pages_works), .flags = ALSO_NATIVE },
	{ CASE(pages_cannot_be_poisoned), .flags = GUARD | ROOT_ONLY | VM_ONLY },
	{ CASE(the_break_grows_and_shrinks), .flags = ALSO_NATIVE },
	{ CASE(a_bad_break_returns_the_old_one), .flags = ALSO_NATIVE },
	{ CASE(the_stack_grows), .flags = ALSO_NATIVE },
	{ CASE(mappings_do_not_grow_down), .flags = GUARD },
	{ CASE(segments_attach_and_detach), .flags = ALSO_NATIVE },
	{ CASE(segments_follow_the_rules_of_mmap), .flags = GUARD },
	{ CASE(monitor_memory_is_private_and_anonymous), .flags = GUARD, .setup = preload_a_copy },
	{ CASE(keys_cannot_be_taken_freed_or_used), .flags = GUARD },
	{ CASE(the_default_key_can_be_named), .flags = ALSO_NATIVE },
	{ CASE(low_addresses_stay_unmapped), .flags = GUARD },
	{ CASE(execute_only_pages_take_no_key), .flags = GUARD, .env = { "FILTER=base-donky" } },
	{ CASE(addresses_of_old_programs_can_be_mapped), .flags = ALSO_NATIVE },
	{ CASE(sealed_pages_stay_as_they_are), .flags = ALSO_NATIVE },
	{ CASE(the_vdso_tells_the_time), .flags = ALSO_NATIVE },
	{ CASE(the_vdso_stays_in_place), .flags = GUARD },
};

TEST_MAIN(cases)
