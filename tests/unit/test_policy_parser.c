/* The parser and the compiler, on text alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "policy/compile.h"
#include "policy/text.h"

struct source {
	const char *text;
	size_t size;
	struct policy *policy;
};

static struct spec spec;

static const char *read_file(struct spec *from, const char *path, size_t *size)
{
	const char *text = "include = loop.ini";

	if (!strcmp(path, "/none/sub/a.ini"))
		text = "include = b.ini";
	else if (!strcmp(path, "/none/sub/b.ini"))
		text = "\ndeny = x\nwrong = 1";
	else if (!strcmp(path, "/none/empty.ini"))
		text = "";
	else if (strcmp(path, "/none/loop.ini") != 0)
		spec_fail(from, "no such file");
	*size = strlen(text);
	return text;
}

static void find_nothing(struct spec *from, const char *name)
{
	(void)from;
	(void)name;
}

static void work(struct spec *into, void *data)
{
	struct source *source = data;

	spec_parse(into, "p.ini", source->text, source->size);
	source->policy = policy_compile(into, &(struct occasion){ 0 });
}

/* NULL after a mistake. It lasts until the next call. */
static const struct policy *compile_bytes(const char *text, size_t size)
{
	struct source source = { text, size, NULL };

	spec_free(&spec);
	spec = (struct spec){ .directory = "/none",
			      .home = "/none/home",
			      .read_file = read_file,
			      .find_host = find_nothing };
	spec_try(&spec, work, &source);
	return source.policy;
}

static const struct policy *compile(const char *text)
{
	return compile_bytes(text, strlen(text));
}

static const struct policy *accepted(const char *text)
{
	const struct policy *policy = compile(text);

	if (!policy)
		fail_msg("%s\nin: %.300s", spec.error, text);
	return policy;
}

static void refused(const char *text, const char *message)
{
	if (compile(text) || !strstr(spec.error, message))
		fail_msg("'%s' lacks '%s'\nin: %.300s", spec.error, message, text);
}

static void assert_same(const char *clean, const char *other)
{
	const struct policy *policy = accepted(clean);
	size_t size = policy->size;
	void *first = memcpy(test_malloc(size), policy, size);

	policy = accepted(other);
	if (policy->size != size || memcmp(policy, first, size) != 0)
		fail_msg("differs from the clean form: %s", other);
	test_free(first);
}

static void files_as_people_save_them(void **state)
{
	static const char *const forms[] = {
		"\ufeff[paths]\r\nrw-try = /none/\u00e9t\u00e9 2\r\ndeny = a\r\ndeny = b\r\n",
		"[paths]\rrw-try = /none/\u00e9t\u00e9 2\rdeny = a\rdeny = b",
		"[ PATHS ] # note\nRW_Try: \u00e9t\u00e9 2/ ; note\nDeny=a,b,\n",
		"[paths]\n\trw-try = \"./\u00e9t\\xc3\\xa9 2\"\n\tdeny = a\n\t\tb\n",
		"[paths]\nrw-try =\n/none//\u00e9t\u00e9 2\n    deny = a,\n\n# note\nb   \n",
		"rw-try\u00a0=\u00a0~/../\u00e9t\u00e9 2\ndeny = a, \\\nb",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(forms) - 1; i++)
		assert_same("[paths]\nrw-try = /none/\u00e9t\u00e9 2\ndeny = a\ndeny = b\n",
			    forms[i]);
	assert_same("rw-try = /none/home/../\u00e9t\u00e9 2\ndeny = a, b",
		    forms[ARRAY_SIZE(forms) - 1]);
	assert_same("connect = 10.1.2.3/8:1-5, 10.0.0.0/8:3-9",
		    "connect = TCP:10.0.0.0/8:1-9, udp:[::ffff:10.0.0.0]/104:1-9");
	assert_same(
		"[dup]\ndefault: allow\nskip: fd == 1 && oldfd != 0x2",
		"[DUP]\nDefault = \"ALLOW\" #\u00a0note\nSKIP: (arg0==STDOUT_FILENO) and not FD == 02");
}

static void mistakes_have_a_line_and_a_cause(void **state)
{
	static const char *const rows[][2] = {
		{ "\n[pahts]", "p.ini:2: [pahts] is not a section" },
		{ "[paths] ro = /", "p.ini:1: a section's name stands alone" },
		{ "[paths]\nread = /", "p.ini:2: read is not a key" },
		{ "[network]\nro = /", "p.ini:2: ro belongs in the section [paths]" },
		{ "deny = a\nb", "p.ini:2: 'b' is not 'key = value'" },
		{ "ro =", "p.ini:1: a value is missing" },
		{ "ro = /usr,\n\n  /none/x", "p.ini:3: /none/x: No such file" },
		{ "deny = a #b", "comment?" },
		{ "[read]\ndefault: allow\nskip: fd ==",
		  "p.ini:3: an argument or a number is missing at the end" },
		{ "deny = \"a", "no closing quote" },
		{ "deny = \"a\" b", "a comma must come" },
		{ "deny = 'a'", "plain double quotes" },
		{ "deny = \u201ca\u201d", "plain double quotes" },
		{ "deny = \"a\\q\"", "not an escape" },
		{ "deny = \"a\\x00b\"", "cannot hold" },
		{ "deny = *.{a,b}", "no {}" },
		{ "deny = \"a, b\"", "no list" },
		{ "deny = a,\ndney = b", "p.ini:2: dney = b: is this a key" },
		{ "deny = $HOME/.ssh", "no variables" },
		{ "deny = a[b", "has no ]" },
		{ "deny = \xe9", "not UTF-8" },
		{ "\xff\xfe[", "not UTF-8" },
		{ "deny = \033[2J", "control character" },
		{ "ro = ~root", "only your own home" },
		{ "ro = /usr => x", "a full path" },
		{ "ro = /usr => /x, /etc => /x", "already" },
		{ "version = 2", "newer Jenny" },
		{ "preset = all", "not a preset" },
		{ "connect = example.org", "not HOST:PORT" },
		{ "connect = https://example.org:1", "is a URL" },
		{ "connect = ::1:80", "brackets" },
		{ "connect = *:65536", "the port must be" },
		{ "connect = *:9-1", "the port must be" },
		{ "connect = 10.1:80", "neither an address" },
		{ "connect = 10.0.0.0/33:80", "a range is" },
		{ "connect = *.example.org:80", "written out" },
		{ "\nconnect = a.invalid:80", "p.ini:2: a.invalid has no address" },
		{ "preset = unconfined\nconnect = *:80", "would limit nothing" },
		{ "time = soon", "not a time" },
		{ "time = 0", "zero" },
		{ "memory = 512", "not a size" },
		{ "memory = 99999999999999G", "too large" },
		{ "processes = 1.5", "not a whole number" },
		{ "env = A B", "not NAME" },
		{ "include = sub/a.ini", "sub/b.ini:3: wrong is not a key" },
		{ "include = loop.ini", "include itself" },
		{ "syscall allow: read,\n  raed", "p.ini:2: 'raed' is not a system call" },
		{ "default_action: permit", "not an action" },
		{ "\n[open]\nskip: path == \"/a\"", "p.ini:2: the section has no default" },
		{ "[open]\nskip: flags == O_WRONG", "open has no O_WRONG" },
		{ "[open]\nskip: flags == 1 &&\n  mode", "p.ini:3: a comparison" },
		{ "[open]\nskip: path > 1", "only numbers" },
		{ "[open]\nskip: flags == 1 flags", "makes no sense" },
		{ "[open]\nskip: return == 1", "only in a section" },
		{ "[open]\nskip(x): flags == 1", "neither a mode" },
		{ "[open]\nredirect: flags == 1", "a redirect ends" },
		{ "[open]\nredirect: flags == 1 => \"a\"", "one test of a path" },
		{ "[read]\nskip(r): fd == 1", "read has no (r)" },
		{ "[read]\nskip: buf contains(\"\")", "empty" },
		{ "[setrlimit]\nskip: limit->st_uid == 1", "field" },
		{ "[global]\nskip: nothing == 1", "no call has" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		refused(rows[i][0], rows[i][1]);
	assert_null(compile_bytes("deny = a\0b", 10));
}

static char *repeat(const char *head, const char *part, size_t times)
{
	char *text = test_malloc(strlen(head) + strlen(part) * times + 1), *at = stpcpy(text, head);

	while (times--)
		at = stpcpy(at, part);
	return text;
}

static void limits_are_refused_and_nothing_is_cut(void **state)
{
	static const struct {
		const char *head, *part, *message;
		size_t times;
	} rows[] = {
		{ "env = A=", "x", NULL, SPEC_LINE_MAX - 8 },
		{ "env = A=", "x", "longer than 65536", SPEC_LINE_MAX - 7 },
		{ "", "\n", "larger than 4 MB", SPEC_BYTES_MAX + 1 },
		{ "", "include = empty.ini\n", "more than 256 files", SPEC_FILES_MAX + 1 },
		{ "deny = /", "x/", "longer than 4095", 3000 },
		{ "[paths", " ", "stands alone", 100 },
		{ "[open]\nskip: ", "(", "terms", 60000 },
		{ "[global]\n", "skip: fd == 1\n", "needs more than", 100000 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		char *text = repeat(rows[i].head, rows[i].part, rows[i].times);

		if (rows[i].message) {
			refused(text, rows[i].message);
		} else {
			accepted(text);
			assert_string_equal(spec.variables.at[0], text + strlen("env = "));
		}
		test_free(text);
	}
}

static void amounts(void **state)
{
	(void)state;
	accepted("time = 2h, 1.5 m, 100s\nmemory = 1.5G\nprocesses = 7");
	assert_int_equal(spec.milliseconds, 90000);
	assert_int_equal(spec.memory, 3UL << 29);
	assert_int_equal(spec.processes, 7);
}

static void any_name_survives_being_written(void **state)
{
	static const char signs[] =
		"a ,\"\\#;=>[]':\n\r\t\x1b\xc2\xa0\xc3\xa9\xe2\x80\xae\xef\xbb\xbf\xff";
	unsigned int seed = 1;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		char name[12] = "/none/", *text;
		size_t size;
		FILE *file = open_memstream(&text, &size);

		for (int i = 6 + rand_r(&seed) % 5; i >= 6; i--)
			name[i] = signs[rand_r(&seed) % (sizeof(signs) - 1)];
		fputs("ro-try = ", file);
		text_write_item(file, name);
		fputs("\ndeny = a\n", file);
		fclose(file);
		accepted(text);
		assert_string_equal(spec.paths.at[0].path, name);
		assert_int_equal(spec.paths.count, 2);
		free(text);
	}
}

static void damaged_files_compile_or_are_refused(void **state)
{
	static const char sample[] =
		"version = 1\nro-try = a => /b\ndeny = **/[a-c]*.k\\?, ~/x\nconnect = udp:[::1]/64:1-9\n"
		"host = a=1.2.3.4\ntime = 1.5s\nsyscall skip(EPERM): kill\n[open]\ndefault: skip\n"
		"path allow(rw): dir_starts_with(\"./a\"), not (flags & O_CREAT|1 == 0 || mode < 3)\n"
		"redirect: path ends_with(\"\\x41\") => \"b\"\n[setrlimit:after]\ndefault: allow\n"
		"redirect: limit->rlim_cur > getHardLimit(pid, resource): return => -EIO\n";
	unsigned int seed = 2;

	(void)state;
	accepted(sample);
	for (int round = 0; round < 5000; round++) {
		char text[sizeof(sample)];
		const struct policy *policy;

		memcpy(text, sample, sizeof(text));
		for (int i = rand_r(&seed) % 3; i >= 0; i--)
			text[rand_r(&seed) % sizeof(text)] = sample[rand_r(&seed) % sizeof(text)];
		policy = compile_bytes(text, sizeof(text) - 1);
		assert_true(policy || starts_with(spec.error, "p.ini:"));
		for (u32 i = 1; policy && i < policy->steps.count; i++) {
			const struct policy_step *step =
				(struct policy_step *)((char *)policy + policy->steps.offset) + i;

			assert_true(step->op <= STEP_TERMINATE || step->yes > i);
			assert_true(step->op <= STEP_TERMINATE || step->op >= STEP_SET ||
				    step->no > i);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_as_people_save_them),
		cmocka_unit_test(mistakes_have_a_line_and_a_cause),
		cmocka_unit_test(limits_are_refused_and_nothing_is_cut),
		cmocka_unit_test(amounts),
		cmocka_unit_test(any_name_survives_being_written),
		cmocka_unit_test(damaged_files_compile_or_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
