#include "code/known.h"

struct known_code known_code;

u8 known_number(const struct file_identity *identity)
{
	for (int i = 0; i < known_code.count; i++)
		if (!memcmp(&known_code.files[i].identity, identity, sizeof(*identity)))
			return i + 1;
	if (known_code.count == KNOWN_FILES)
		return 0;
	known_code.files[known_code.count] = (struct known_file){ .identity = *identity };
	return ++known_code.count;
}

/* The word that holds the bit of the pair that starts at @page, or NULL. */
static u64 *find_pair(struct region_attr attr, unsigned long page, u64 *bit)
{
	unsigned long n = (page - attr.origin) / PAGE_SIZE;

	if (!(attr.flags & REGION_STABLE) || !attr.file || n >= KNOWN_PAGES)
		return NULL;
	*bit = BIT(n % 64);
	return &known_code.files[attr.file - 1].clean_pairs[n / 64];
}

static bool pair_is_clean(struct region_attr attr, unsigned long page)
{
	u64 bit, *word = find_pair(attr, page, &bit);

	return word && (*word & bit);
}

void known_learn(struct region live)
{
	u64 bit, *word;

	for (unsigned long page = live.start;
	     page + PAGE_SIZE < live.end && (word = find_pair(live.attr, page, &bit));
	     page += PAGE_SIZE)
		*word |= bit;
}

struct region known_around(struct region region, unsigned long page)
{
	unsigned long first = page, last = page;

	while (first > region.start && pair_is_clean(region.attr, first - PAGE_SIZE))
		first -= PAGE_SIZE;
	while (last + PAGE_SIZE < region.end && pair_is_clean(region.attr, last))
		last += PAGE_SIZE;
	return (struct region){ first, first == last ? last : last + PAGE_SIZE, region.attr };
}
