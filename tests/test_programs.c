/* Real programs give the same output and status with and without the monitor. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define PYTHON "/usr/bin/python3 -I $FIXTURES/workout.py "

static const struct program {
	const char *name;
	const char *input; /* arguments of fixtures/make-input */
	const char *command; /* may also write the file result.out */
	int status;
} programs[] = {
	{ "ls", "tree 100", "ls -lR tree", 0 },
	{ "ls_of_a_missing_file", NULL, "ls -l missing", 2 },
	{ "dd", "text 300", "dd if=text of=result.out bs=1k conv=swab status=noxfer", 0 },
	{ "git_status", "repository 100", "git status", 0 },
	{ "zip", "tree 100", "zip -r -X result.out tree", 0 },
	{ "openssl", "signing 100", "openssl dgst -sha256 -sign key.pem -out result.out text", 0 },
	{ "sqlite3", "text 30",
	  "sqlite3 result.out 'PRAGMA journal_mode=WAL' 'CREATE TABLE t(line)' '.import text t' "
	  "'CREATE INDEX i ON t(line)' 'SELECT count(*), max(line) FROM t' 'PRAGMA integrity_check'",
	  0 },
	{ "xz", "text 256", "xz -T4 -1 --block-size=32KiB --stdout text", 0 },
	{ "ffmpeg", "video 8",
	  "ffmpeg -nostdin -v error -s 160x120 -i video.yuv -c:v libx264 -preset veryfast "
	  "-threads 3 -f h264 result.out",
	  0 },
	{ "python_threads", NULL, PYTHON "threads", 0 },
	{ "python_signals", NULL, PYTHON "signals", 0 },
	{ "python_fork", NULL, PYTHON "fork", 0 },
	{ "python_ssl", "certificate 0", PYTHON "ssl", 0 },
	{ "python_ctypes", NULL, PYTHON "ctypes", 0 },
};

/* The ways to put a program under the monitor, as a prefix of its command line. */
static const struct launcher {
	const char *name;
	const char *prefix;
} launchers[] = {
	{ "preloaded", "env LD_PRELOAD=$BUILD/libjenny.so" },
	{ "run", "$BUILD/jenny run --filter base-mpk" },
};

static __attribute__((format(printf, 1, 2))) int shell(const char *format, ...)
{
	char *command;
	va_list args;
	int status;

	va_start(args, format);
	CHECK(vasprintf(&command, format, args) > 0);
	va_end(args);
	status = system(command);
	free(command);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void set_environment(void)
{
	char *here = getcwd(NULL, 0);

	CHECK(here && !setenv("HOME", here, 1));
	CHECK(!setenv("BUILD", build_path("."), 1));
	CHECK(!setenv("FIXTURES", build_path("tests/fixtures"), 1));
	CHECK(!setenv("PATH", "/usr/bin:/bin", 1) && !setenv("LC_ALL", "C.UTF-8", 1));
	unsetenv("XDG_CONFIG_HOME");
	free(here);
}

/* Leaves all that the program produced in the folder @outcome. */
static void run(const struct program *program, const char *prefix, const char *outcome)
{
	int status, folder;

	CHECK(!mkdir(outcome, 0700));
	status = shell("cd input && exec %s %s >../%s/stdout 2>../%s/stderr", prefix,
		       program->command, outcome, outcome);
	if (status != program->status)
		shell("echo %s: >&2; cat %s/stderr >&2", outcome, outcome);
	CHECK_EQ(status, program->status);

	folder = open(outcome, O_PATH);
	CHECK(!renameat(AT_FDCWD, "input/result.out", folder, "result.out") || errno == ENOENT);
	close(folder);
}

static void runs_unchanged(void)
{
	const char *row = getenv("PROGRAM");
	const struct program *program;

	CHECK(row);
	program = &programs[strtoul(row, NULL, 10)];
	set_environment();
	CHECK(!mkdir("input", 0700));
	if (program->input)
		CHECK(!shell("cd input && exec $FIXTURES/make-input %s", program->input));
	run(program, "", "native");
	run(program, getenv("LAUNCHER"), "confined");
	CHECK(!shell("sed -i '/libc-indirect is not secure/d' confined/stderr"));
	CHECK(!shell("grep -qr '' native && exec diff -r native confined >&2"));
}

/* Equal results would prove nothing if the launcher left the program unconfined. */
static void launcher_confines(void)
{
	static const char probe[] = "dd if=/proc/self/mem count=0";

	set_environment();
	CHECK_EQ(shell("%s", probe), 0);
	CHECK_EQ(shell("%s %s", getenv("LAUNCHER"), probe), 1);
}

static void stay_unconfined(void)
{
	unsetenv("LD_PRELOAD");
}

/* A case learns its row from the environment. */
static struct test_case make_case(const struct launcher *launcher, const char *name, size_t row,
				  void (*function)(void))
{
	struct test_case test = { .run = function, .setup = stay_unconfined, .seconds = 30 };

	CHECK(asprintf((char **)&test.name, "%s_%s", name, launcher->name) > 0);
	CHECK(asprintf((char **)&test.env[0], "LAUNCHER=%s", launcher->prefix) > 0);
	CHECK(asprintf((char **)&test.env[1], "PROGRAM=%zu", row) > 0);
	return test;
}

int main(int argc, char **argv)
{
	static struct test_case cases[COUNT(launchers) * (COUNT(programs) + 1)];
	struct test_case *next = cases;

	for (size_t i = 0; i < COUNT(launchers); i++) {
		*next = make_case(&launchers[i], "is_confined", 0, launcher_confines);
		next++->flags = GUARD;
		for (size_t row = 0; row < COUNT(programs); row++)
			*next++ = make_case(&launchers[i], programs[row].name, row, runs_unchanged);
	}
	return run_cases(cases, COUNT(cases), argc, argv);
}
