/* Damaged headers are refused, or describe something that is safe to map. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/headers.c" /* NOLINT(bugprone-suspicious-include) */

#include <cmocka.h>

static void damage(struct elf *elf)
{
	static const u64 values[] = { 0, 1, PAGE_SIZE, USER_END, WINDOW_START, BIT(63), -1UL };
	size_t size = sizeof(elf->header) + 8 * sizeof(Elf64_Phdr);
	u64 value = values[random() % ARRAY_SIZE(values)] - random() % 2;

	if (random() % 2)
		((u8 *)elf)[random() % size] = random();
	else
		memcpy((u64 *)elf + random() % (size / sizeof(value)), &value, sizeof(value));
}

static void check_safe(const struct elf *elf, u64 size)
{
	struct elf_extent extent = elf_extent(elf);

	assert_true(extent.start < extent.end && extent.end <= USER_END);
	assert_true(extent.align >= PAGE_SIZE && !(extent.align & (extent.align - 1)));
	for_each_segment(segment, elf) {
		if (segment->p_type != PT_LOAD || !segment->p_memsz)
			continue;
		assert_in_range(segment->p_vaddr, extent.start, extent.end);
		assert_in_range(segment->p_memsz, segment->p_filesz, extent.end - segment->p_vaddr);
		if (segment->p_filesz)
			assert_true((__uint128_t)segment->p_offset + segment->p_filesz <= size);
	}
}

static void damaged_elf_headers(void **state)
{
	int fd = open("/bin/true", O_RDONLY), accepted = 0;
	const int rounds = 50000;
	struct elf intact;
	struct stat file;

	(void)state;
	assert_int_equal(read(fd, &intact, sizeof(intact)), sizeof(intact));
	assert_int_equal(fstat(fd, &file), 0);
	for (int i = 0; i < rounds; i++) {
		struct elf elf = intact;

		for (long count = random() % 4; count >= 0; count--)
			damage(&elf);
		if (elf_check_header(&elf.header, file.st_size) ||
		    elf_check_segments(&elf, file.st_size))
			continue;
		check_safe(&elf, file.st_size);
		accepted++;
	}
	assert_in_range(accepted, rounds / 10, rounds - rounds / 10);
}

static void any_script_line(void **state)
{
	(void)state;
	for (int i = 0; i < 20000; i++) {
		const char *interpreter, *argument;
		char head[HEAD_SIZE] = "#!";
		long rarity = 1 + random() % 300;

		for (int at = 2; at < HEAD_SIZE; at++)
			head[at] = random() % rarity ? 'x' : " \t\n "[random() % 5];
		if (script_split(head, &interpreter, &argument))
			continue;
		assert_true(*interpreter && !strpbrk(interpreter, " \t\n"));
		assert_true(interpreter + strlen(interpreter) < head + HEAD_SIZE);
		if (argument)
			assert_true(argument + strlen(argument) < head + HEAD_SIZE &&
				    !is_blank(*argument) && !strchr(argument, '\n'));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_elf_headers),
		cmocka_unit_test(any_script_line),
	};

	srandom(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
