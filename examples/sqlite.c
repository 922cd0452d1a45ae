/* Usage: sqlite FOLDER DATABASE SQL    Runs SQL in an SQLite that can reach only FOLDER. */
#include <err.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jenny.h>

#define TEXT_MAX (1 << 20)

static jenny_lib *lib;

static void print_text(FILE *to, const char *text, const char *end)
{
	char *copy = text ? jenny_lib_string(lib, text, TEXT_MAX) : NULL;

	fprintf(to, "%s%s", copy ?: "", end);
	free(copy);
}

static int print_row(void *unused, int count, char **values, char **names)
{
	(void)unused;
	(void)names;
	for (int i = 0; i < count; i++) {
		char *value;

		if (jenny_lib_read(lib, &value, &values[i], sizeof(value)))
			return 1;
		print_text(stdout, value, i + 1 < count ? "|" : "\n");
	}
	return 0;
}

static jenny_lib *open_within(const char *folder)
{
	struct jenny_lib_options options = { .size = sizeof(options) };
	jenny_policy *policy;
	jenny_lib *opened;
	char *text;

	if (strchr(folder, '\n') || asprintf(&text, "[paths]\nrw = %s\n", folder) < 0)
		errx(2, "the folder's name must be one line");
	options.policy = policy = jenny_policy_parse(text);
	opened = policy ? jenny_dlopen("libsqlite3.so.0", &options) : NULL;
	jenny_policy_free(policy);
	free(text);
	return opened;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: sqlite FOLDER DATABASE SQL");
	lib = jenny_init(NULL) ? NULL : open_within(argv[1]);
	if (!lib)
		errx(1, "%s", jenny_error());
	__auto_type open = JENNY_DLSYM(lib, int, sqlite3_open, const char *, sqlite3 **);
	__auto_type run = JENNY_DLSYM(lib, int, sqlite3_exec, sqlite3 *, const char *,
				      typeof(&print_row), void *, char **);
	__auto_type explain = JENNY_DLSYM(lib, const char *, sqlite3_errmsg, sqlite3 *);
	__auto_type close = JENNY_DLSYM(lib, int, sqlite3_close, sqlite3 *);
	__auto_type on_row = JENNY_CALLBACK(lib, int, print_row, void *, int, char **, char **);
	sqlite3 **database = jenny_calloc(lib, 1, sizeof(void *));

	if (!open || !run || !explain || !close || !on_row || !database)
		errx(1, "%s", jenny_error());
	if (!open(jenny_strdup(lib, argv[2]), database) &&
	    !run(*database, jenny_strdup(lib, argv[3]), on_row, NULL, NULL))
		return close(*database) != SQLITE_OK;
	if (jenny_lib_error(lib))
		errx(1, "%s", jenny_lib_error(lib));
	print_text(stderr, explain(*database), "\n");
	return 1;
}
