/* Domains, their memory and their keys. */
#include "api.h"

static long host_word = 7;
static const long constants[] = { 11, 22, 33 };
static __thread long local_word = 5;

static void nothing_starts_before_init(void)
{
	CHECK(!read_fault(&host_word));
	CHECK_EQ(read_pkru(), 0x55555554);
	CHECK_REFUSED(jenny_domain_create(0), EPERM, "jenny_init");
}

static void *wait_for_ever(void *unused)
{
	pause();
	return unused;
}

static void a_failed_init_changes_nothing(void)
{
	struct jenny_config config = { .size = sizeof(config), .filter = "bogus" };

	CHECK_REFUSED(jenny_init(&config), EINVAL, "bogus");
	config = (struct jenny_config){ .size = sizeof(config), .mechanism = "bogus" };
	CHECK_REFUSED(jenny_init(&config), EINVAL, "bogus");
	CHECK_REFUSED(jenny_init(&(struct jenny_config){ 0 }), EINVAL, "size");
	CHECK_EQ(jenny_init(NULL), 0);
	CHECK_EQ(jenny_domain_current(), JENNY_ROOT);
}

static void init_after_a_thread_is_refused(void)
{
	start_thread(wait_for_ever, NULL);
	CHECK_REFUSED(jenny_init(NULL), ENOTSUP, "threads");
}

static void a_new_domain_sees_nothing_of_its_creator(void)
{
	int domain = new_domain(0);
	long on_stack = 1, *on_heap = checked(calloc(1, sizeof(long)));

	CHECK_REFUSED(peek_from(domain, &host_word), EFAULT, "segmentation fault");
	CHECK_EQ(peek_from(domain, &on_stack), -1);
	CHECK_EQ(peek_from(domain, on_heap), -1);
	CHECK_EQ(peek_from(domain, &local_word), -1);
	CHECK_EQ(peek_from(domain, new_word(new_domain(0), 1)), -1);
	CHECK_EQ(poke_from(domain, &host_word, 9), -1);
	CHECK_EQ(host_word, 7);
	CHECK_EQ(peek_from(domain, (long *)&constants[1]), 22);
	CHECK_EQ(peek_from(domain, new_word(domain, 42)), 42);
	free(on_heap);
}

static long bump_local(void)
{
	return ++local_word;
}

static void host_flags_give_what_they_say(void)
{
	int reader = new_domain(JENNY_HOST_READ), writer = new_domain(JENNY_HOST_WRITE);

	CHECK_EQ(peek_from(reader, &host_word), 7);
	CHECK_EQ(poke_from(reader, &host_word, 8), -1);
	CHECK_EQ(poke_from(writer, &host_word, 9), 0);
	CHECK_EQ(host_word, 9);
	CHECK_EQ(peek_from(writer, new_word(reader, 1)), -1);
	CHECK_EQ(DCALL(reader, bump_local, "l()")(), 6);
	CHECK_EQ(local_word, 5);
	CHECK_EQ(DCALL(writer, bump_local, "l()")(), 6);
	CHECK_EQ(local_word, 6);
	CHECK_EQ(DCALL(new_domain(0), bump_local, "l()")(), 1);
}

static void a_shared_heap_outlives_the_domain(void)
{
	int domain = new_domain(JENNY_HOST_WRITE);
	char *block = checked(DCALL(domain, malloc, "p(l)")(1 << 20));

	CHECK_EQ(jenny_domain_free(domain), 0);
	memset(block, 1, 1 << 20);
	free(block);
}

static long read_clock(void)
{
	struct timespec now;

	return clock_gettime(CLOCK_MONOTONIC, &now);
}

static void every_domain_can_read_the_clock(void)
{
	CHECK_EQ(read_clock(), 0);
	CHECK_EQ(DCALL(new_domain(JENNY_HOST_READ), read_clock, "l()")(), 0);
}

static void bad_arguments_get_a_sentence(void)
{
	int domain = new_domain(0), key = jenny_key_alloc();

	CHECK_REFUSED(jenny_domain_create(0x80), EINVAL, "flags");
	CHECK_REFUSED(jenny_domain_free(-5), EINVAL, "no domain -5");
	CHECK_REFUSED(jenny_domain_free(900), EINVAL, "no domain 900");
	CHECK_REFUSED(jenny_domain_free(JENNY_ROOT), EPERM, "creator");
	CHECK_REFUSED(jenny_domain_release_child(JENNY_ROOT), EPERM, "no child");
	CHECK_REFUSED(jenny_domain_caller(), ESRCH, "dcall");
	CHECK_REFUSED(jenny_mmap(domain, 0, PROT_READ), EINVAL, "size");
	CHECK_REFUSED(jenny_mmap(domain, ~0UL, PROT_READ), ENOMEM, "bytes");
	CHECK_REFUSED(jenny_munmap((void *)WINDOW_START, PAGE), EPERM, "not domain 0's");
	CHECK_REFUSED(jenny_mprotect((void *)1, PAGE, 0), EINVAL, "pages");
	CHECK_REFUSED(jenny_key_free(key + KEY_COUNT), EINVAL, "no key");
	CHECK_REFUSED(jenny_key_free(KEY_MONITOR), EINVAL, "no key");
	CHECK_REFUSED(jenny_key_give(key, domain, 9), EINVAL, "JENNY_KEY");
	CHECK_REFUSED(jenny_fd_give(999, domain), EBADF, "999");
	CHECK_REFUSED(jenny_dcall_create(domain, NULL, "v()"), EINVAL, "function");
	CHECK_REFUSED(jenny_dcall_create(domain, peek, (char *)WINDOW_START), EFAULT, "signature");
	CHECK_REFUSED(jenny_dcall_create(domain, peek, "i(x\033)"), EINVAL, "i(x\\x1b)");
	CHECK_REFUSED(jenny_dcall_allow(peek, domain), EINVAL, "no dcall");
	CHECK_REFUSED(jenny_sysfilter_domain(domain, 9999, SYSCALL_DENIED), EINVAL, "no syscall");
	CHECK_REFUSED(jenny_signal_forward(99, NULL), EINVAL, "no signal");
	CHECK_EQ(jenny_impersonate(SYS_getpid, (long[6]){ 0 }), -EPERM);
}

static long error_holds_a_sentence(int domain)
{
	return jenny_domain_free(domain) == -1 && errno == EPERM && jenny_error()[0] == 'o';
}

static void a_child_cannot_manage_others(void)
{
	int child = new_domain(0), sibling = new_domain(0);
	long *word = new_word(sibling, 3), *own = new_word(child, 4);

	CHECK_EQ(DCALL(child, error_holds_a_sentence, "l(i)")(sibling), 1);
	CHECK_EQ(DCALL(child, jenny_domain_current, "i()")(), child);
	CHECK(!DCALL(child, jenny_mmap, "p(ili)")(sibling, PAGE, PROT_READ));
	CHECK(!DCALL(child, jenny_dcall_create, "p(ipp)")(JENNY_ROOT, poke, "l(pl)"));
	CHECK_EQ(call_from(child, SYS_munmap, (long)word, PAGE, 0), -EPERM);
	CHECK_EQ(call_from(child, SYS_madvise, (long)word, PAGE, MADV_DONTNEED), -EPERM);
	CHECK_EQ(call_from(child, SYS_mprotect, (long)map_pages(1, READ_WRITE), PAGE, 0), -EPERM);
	CHECK_EQ(call_from(child, SYS_munmap, (long)own, PAGE, 0), 0);
	CHECK_EQ(*word, 3);
}

static void free_is_refused_with_children_and_unmaps_all(void)
{
	int parent = new_domain(0), child = DCALL(parent, jenny_domain_create, "i(i)")(0);
	long *word = new_word(child, 1);
	typeof(peek) *stale = DCALL(child, peek, "l(p)");

	CHECK_REFUSED(jenny_domain_free(parent), EBUSY, "free that first");
	CHECK_EQ(jenny_domain_free(child), 0);
	CHECK_EQ(read_fault(word), SEGV_MAPERR);
	CHECK_REFUSED(stale(word), EPERM, "gone");
	CHECK_EQ(jenny_domain_free(parent), 0);
}

static long spin(volatile long *word)
{
	*word = 1;
	while (*word == 1)
		;
	return 0;
}

static int busy_domain;

static void *spin_inside(void *word)
{
	return (void *)DCALL(busy_domain, spin, "l(p)")(word);
}

static void a_domain_with_a_thread_inside_stays(void)
{
	volatile long *word = new_word(busy_domain = new_domain(0), 0);
	pthread_t thread = start_thread(spin_inside, (void *)word);

	while (!*word)
		sched_yield();
	CHECK_REFUSED(jenny_domain_free(busy_domain), EBUSY, "inside");
	CHECK_REFUSED(jenny_domain_release_child(busy_domain), EBUSY, "inside");
	*word = 2;
	CHECK(!join_thread(thread));
	CHECK_EQ(jenny_domain_free(busy_domain), 0);
}

static atomic_int stage, reader_tid;
static int channel[2];

static void *read_until_released(void *word)
{
	CHECK_EQ(peek(word), 5);
	stage = 1;
	while (stage == 1)
		;
	return (void *)(long)read_fault(word);
}

static void *block_reading_into(void *word)
{
	reader_tid = gettid();
	return (void *)raw_call(SYS_read, channel[0], (long)word, sizeof(long));
}

static void release_binds_every_thread_and_pinned_page(void)
{
	int domain = new_domain(0), pinned[2];
	long *word = new_word(domain, 5), seen = 0;
	typeof(poke) *store = DCALL(domain, poke, "l(pl)");
	typeof(peek) *load = DCALL(domain, peek, "l(p)");
	pthread_t running, blocked;

	CHECK(!pipe(channel) && !pipe(pinned));
	CHECK_EQ(vmsplice(pinned[1], &(struct iovec){ word, sizeof(long) }, 1, 0), sizeof(long));
	running = start_thread(read_until_released, word);
	blocked = start_thread(block_reading_into, word);
	wait_until_asleep(&reader_tid);
	while (!stage)
		sched_yield();
	CHECK_EQ(jenny_domain_release_child(domain), 0);
	stage = 2;
	CHECK_EQ(join_thread(running), SEGV_PKUERR);
	CHECK_EQ(write(channel[1], "intruder", 8), 8);
	CHECK_EQ(join_thread(blocked), -EFAULT);
	CHECK_EQ(load(word), 5);
	CHECK_EQ(store(word, 6), 0);
	CHECK_EQ(read(pinned[0], &seen, sizeof(seen)), sizeof(seen));
	CHECK_EQ(seen, 5);
	CHECK_ERRNO(munmap(word, PAGE), EPERM);
	CHECK_REFUSED(jenny_dcall_create(domain, spin, "l(p)"), EPERM, "descendant");
	CHECK_EQ(jenny_domain_free(domain), 0);
}

static void a_released_child_goes_to_its_grandparent(void)
{
	int parent = new_domain(0), child = DCALL(parent, jenny_domain_create, "i(i)")(0);
	long *word = new_word(child, 8);

	CHECK_EQ(peek_from(parent, word), 8);
	CHECK_EQ(DCALL(parent, jenny_domain_release_child, "i(i)")(child), 0);
	CHECK_EQ(peek_from(parent, word), -1);
	CHECK_EQ(*word, 8);
	CHECK_EQ(jenny_domain_free(parent), 0);
	CHECK_EQ(peek_from(child, word), 8);
}

static void keys_share_memory(void)
{
	int reader = new_domain(0), writer = new_domain(0), key = jenny_key_alloc();
	long *word = checked(jenny_key_mmap(key, PAGE, READ_WRITE));

	CHECK_EQ(peek_from(reader, word), -1);
	CHECK_EQ(jenny_key_give(key, reader, JENNY_KEY_READ_ONLY), 0);
	CHECK_EQ(jenny_key_give(key, writer, JENNY_KEY_COPY), 0);
	CHECK_EQ(poke_from(writer, word, 4), 0);
	CHECK_EQ(poke_from(reader, word, 5), -1);
	CHECK_EQ(peek_from(reader, word), 4);
	CHECK_EQ(DCALL(writer, jenny_key_give, "i(iii)")(key, reader, JENNY_KEY_COPY), -1);
	CHECK_EQ(call_from(writer, SYS_munmap, (long)word, PAGE, 0), -EPERM);
	CHECK_EQ(jenny_key_give(key, reader, JENNY_KEY_NONE), 0);
	CHECK_EQ(peek_from(reader, word), -1);
	CHECK_REFUSED(jenny_key_free(key), EBUSY, "unmap");
	CHECK_EQ(jenny_key_give(key, reader, JENNY_KEY_OWNER), 0);
	CHECK_EQ(peek_from(reader, word), 4);
	CHECK_EQ(call_from(reader, SYS_munmap, (long)word, PAGE, 0), 0);
	CHECK_EQ(jenny_key_free(key), 0);
	CHECK_EQ(peek_from(writer, checked(jenny_key_mmap(jenny_key_alloc(), PAGE, READ_WRITE))),
		 -1);
}

static void descriptors_have_owners(void)
{
	int domain = new_domain(0), fd = open("/dev/null", O_WRONLY);
	long own;

	CHECK_EQ(call_from(domain, SYS_write, fd, (long)"x", 1), -EBADF);
	CHECK_EQ(call_from(domain, SYS_close, fd, 0, 0), -EBADF);
	CHECK_EQ(call_from(new_domain(JENNY_HOST_WRITE), SYS_write, fd, (long)"x", 1), 1);
	CHECK_EQ(jenny_fd_give(fd, domain), 0);
	CHECK_EQ(call_from(domain, SYS_write, fd, (long)"x", 1), 1);
	own = call_from(domain, SYS_open, (long)"/dev/null", O_WRONLY, 0);
	CHECK_EQ(write((int)own, "x", 1), 1);
	CHECK_EQ(jenny_domain_release_child(domain), 0);
	CHECK_ERRNO(write((int)own, "x", 1), EBADF);
}

enum {
	MANY = 1000
};
static long *words[MANY];
static typeof(peek) *peeks[MANY];

static void *visit_many(void *first)
{
	for (long round = 0; round < 2L * MANY; round++) {
		long i = ((long)first + round * 7) % MANY;

		CHECK_EQ(peeks[i](words[i]), i);
		if (round % 8 == 0)
			CHECK_EQ(peeks[i](words[(i + MANY - 7) % MANY]), -1);
	}
	return NULL;
}

static void a_thousand_domains_share_the_keys(void)
{
	pthread_t other;

	for (int i = 0; i < MANY; i++) {
		int domain = new_domain(0);

		words[i] = new_word(domain, i);
		peeks[i] = DCALL(domain, peek, "l(p)");
	}
	other = start_thread(visit_many, (void *)3);
	visit_many(NULL);
	join_thread(other);
	for (int i = 0; i < MANY; i++)
		CHECK_EQ(*words[i], i);
	while (jenny_domain_create(0) > 0)
		;
	CHECK(errno == ENOSPC && strstr(jenny_error(), "1024"));
}

/* Pages beyond a hole must not stay under a key that goes to another domain. */
static void keys_change_beyond_a_hole(void)
{
	const int count = 30, step = PAGE / sizeof(long);
	pid_t child;

	for (int i = 0; i < count; i++) {
		int domain = new_domain(0);
		long *pages = checked(jenny_mmap(domain, 3 * PAGE, READ_WRITE));

		CHECK_EQ(madvise(pages + step, PAGE, MADV_DONTFORK), 0);
		words[i] = pages + 2 * step;
		*words[i] = i;
		peeks[i] = DCALL(domain, peek, "l(p)");
	}
	child = fork();
	if (child) {
		CHECK_EQ(wait_for(child), 0);
		return;
	}
	for (int i = 0; i < count; i++) {
		for (int other = 0; other < count; other++)
			CHECK_EQ(peeks[i](words[other]), i == other ? i : -1);
	}
	_exit(0);
}

static void churn(int rounds)
{
	while (rounds--) {
		int domain = new_domain(0);

		CHECK_EQ(peek_from(domain, new_word(domain, 1)), 1);
		CHECK_EQ(jenny_sysfilter_domain(domain, SYS_getpid, SYSCALL_DENIED), 0);
		CHECK_EQ(jenny_domain_free(domain), 0);
	}
}

static void domains_come_and_go_without_growth(void)
{
	long before;

	churn(200);
	before = status_field("VmSize:");
	churn(500);
	CHECK(status_field("VmSize:") - before < 128);
}

static const struct test_case cases[] = {
	{ CASE(nothing_starts_before_init) },
	{ CASE(a_failed_init_changes_nothing) },
	{ CASE(init_after_a_thread_is_refused) },
	{ CASE(a_new_domain_sees_nothing_of_its_creator) },
	{ CASE(host_flags_give_what_they_say) },
	{ CASE(a_shared_heap_outlives_the_domain) },
	{ CASE(every_domain_can_read_the_clock) },
	{ CASE(bad_arguments_get_a_sentence) },
	{ CASE(a_child_cannot_manage_others), .flags = GUARD },
	{ CASE(free_is_refused_with_children_and_unmaps_all) },
	{ CASE(a_domain_with_a_thread_inside_stays) },
	{ CASE(release_binds_every_thread_and_pinned_page), .flags = GUARD },
	{ CASE(a_released_child_goes_to_its_grandparent) },
	{ CASE(keys_share_memory), .flags = GUARD },
	{ CASE(descriptors_have_owners), .flags = GUARD },
	{ CASE(a_thousand_domains_share_the_keys), .flags = USER_ONLY, .seconds = 90 },
	{ CASE(keys_change_beyond_a_hole), .flags = GUARD },
	{ CASE(domains_come_and_go_without_growth), .flags = USER_ONLY, .seconds = 60 },
};

TEST_MAIN(cases)
