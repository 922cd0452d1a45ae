/* The memory map against a model that keeps one entry for each page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "monitor/map.c" /* NOLINT(bugprone-suspicious-include) */

#define PAGES 48
#define ROUNDS 20000

/* Each differs from the first in one field, so a comparison that skips a field shows. */
static const struct region_attr kinds[] = {
	{ 0 },
	{ .owner = 300 },
	{ .key = 1 },
	{ .prot = 1 },
	{ .code = 1 },
	{ .flags = REGION_COPIED },
	{ .origin = 1UL << 40 },
};

static int model[PAGES + 1]; /* the last page stands for all that follow */
static int nodes;
static unsigned int seed = 1;

void *heap_alloc(size_t size)
{
	nodes++;
	return calloc(1, size);
}

void heap_free(void *memory, size_t size)
{
	(void)size;
	nodes--;
	free(memory);
}

void fatal(const char *text, ...)
{
	fail_msg("%s", text);
	abort();
}

static unsigned long below(unsigned long limit)
{
	return rand_r(&seed) % limit;
}

static void assert_kind(struct region_attr attr, int kind)
{
	assert_int_equal(attr.owner, kinds[kind].owner);
	assert_int_equal(attr.key, kinds[kind].key);
	assert_int_equal(attr.prot, kinds[kind].prot);
	assert_int_equal(attr.code, kinds[kind].code);
	assert_int_equal(attr.flags, kinds[kind].flags);
	assert_int_equal(attr.origin, kinds[kind].origin);
}

static void set(unsigned long start, unsigned long end, int kind)
{
	map_set(start * PAGE_SIZE, end * PAGE_SIZE, kinds[kind]);
	while (start < end)
		model[start++] = kind;
}

static void assert_matches_model(void)
{
	int recorded = 0;

	for (unsigned long start = 0, end = 0; start <= PAGES; start = end) {
		while (end <= PAGES && model[end] == model[start])
			end++;
		recorded += model[start] != 0;
		for (unsigned long page = start; page < end; page++) {
			struct region found = map_find(page * PAGE_SIZE + below(PAGE_SIZE));

			assert_kind(found.attr, model[start]);
			assert_int_equal(found.start, start * PAGE_SIZE);
			assert_true(end > PAGES ? found.end >= USER_END :
						  found.end == end * PAGE_SIZE);
		}
	}
	assert_int_equal(nodes, recorded);
}

static void set_at_random(void)
{
	unsigned long start = below(PAGES), room = PAGES - start;

	set(start, start + below((below(8) ? min(room, 4) : room) + 1), below(ARRAY_SIZE(kinds)));
}

static void lookups_give_the_longest_run(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		set_at_random();
		assert_matches_model();
	}
}

static void walks_cover_each_page_once_while_the_map_changes(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		unsigned long page = below(PAGES), end = page + below(PAGES - page + 1);

		set_at_random();
		for_each_region(region, page * PAGE_SIZE, end * PAGE_SIZE) {
			assert_int_equal(region.start, page * PAGE_SIZE);
			assert_true(region.end > region.start);
			for (; page * PAGE_SIZE < region.end; page++)
				assert_kind(region.attr, model[page]);
			if (!below(4))
				set(region.start / PAGE_SIZE, page, below(ARRAY_SIZE(kinds)));
		}
		assert_int_equal(page, end);
	}
	assert_matches_model();
}

static int height(const struct node *node)
{
	int left, right;

	if (!node)
		return 0;
	left = height(node->left);
	right = height(node->right);
	return 1 + max(left, right);
}

static void regions_in_rising_order_keep_the_tree_low(void **state)
{
	const unsigned long count = 1 << 16;

	(void)state;
	for (unsigned long page = 0; page < 2 * count; page += 2)
		map_set(page * PAGE_SIZE, (page + 1) * PAGE_SIZE, kinds[1]);
	assert_in_range(height(tree), 16, 64);
	map_set(0, USER_END, kinds[0]);
	assert_int_equal(nodes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_give_the_longest_run),
		cmocka_unit_test(walks_cover_each_page_once_while_the_map_changes),
		cmocka_unit_test(regions_in_rising_order_keep_the_tree_low),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
