/* Plugins above unmodified programs, and the two that come with Jenny. */
#include "script.h"

#define TRACE "$JENNY run --filter $BUILD/plugins/trace.so -- "
#define INJECT "$JENNY run --filter $BUILD/plugins/inject.so -- "

static const struct test_case cases[] = {
	{ SCRIPT(trace_shows_arguments_and_results,
		 "printf 'a\\033\"\\n' >file; " TRACE "cat file absent 2>log | cat >out\n"
		 "cmp file out\n"
		 "grep -q 'openat(AT_FDCWD, \"file\", 0, 0) = 3$' log\n"
		 "grep -qF 'read(3, \"a\\x1b\\\"\\n\", ' log\n"
		 "grep -q '\"absent\", 0, 0) = -1 ENOENT$' log\n"
		 "tail -1 log | grep -qF 'exit_group(1) = ?'") },
	{ SCRIPT(
		a_bare_name_means_the_plugin_that_comes_with_jenny,
		"echo junk >trace.so; $JENNY run --filter trace.so -- true 2>log; grep -q exit_group log\n"
		"env LD_PRELOAD=$BUILD/libjenny.so FILTER=trace.so true 2>log; grep -q exit_group log\n"
		"cp $BUILD/plugins/trace.so own.so\n"
		"$JENNY run --filter own.so -- true 2>log; grep -q exit_group log\n"
		"outcome $JENNY run --filter ./trace.so -- true | grep -qx 'status 125'") },
	{ SCRIPT(trace_follows_a_static_shell_and_its_children,
		 "mkdir sub; JENNY_TRACE=log " TRACE
		 "busybox sh -c 'cd sub; /bin/mkdir one 2>&-; (/bin/rmdir one) | /bin/cat'\n"
		 "grep -q 'chdir(' log; grep -q 'mkdir(\"one\", 511) = 0' log\n"
		 "grep -q 'rmdir(\"one\") = 0' log") },
	{ SCRIPT(a_vfork_child_forks_under_trace,
		 "JENNY_TRACE=log " TRACE "busybox timeout 5 /bin/mkdir made\n"
		 "grep -q 'mkdir(\"made\"' log") },
	{ SCRIPT(
		programs_run_as_usual_under_trace,
		"seq 50000 >in; xz -0 -T3 --block-size=64k <in >native\n"
		"JENNY_TRACE=/dev/null " TRACE "xz -0 -T3 --block-size=64k <in | cmp - native\n"
		"JENNY_TRACE=/dev/null " TRACE
		"bash -c 'trap \"echo caught\" USR1; kill -USR1 $$; sleep 0.01 & wait' | grep -qx caught") },
	{ SCRIPT(
		trace_works_through_jenny_init,
		"JENNY_TRACE=log FILTER=$BUILD/plugins/trace.so $BUILD/examples/zlib <<<text | gunzip | grep -qx text\n"
		"grep -q 'libz.so.1' log") },
	{ SCRIPT(
		trace_works_inside_the_jail,
		"mkdir in; echo >out; JENNY_TRACE=in/log $JENNY run --rw in --filter $BUILD/plugins/trace.so"
		" -- sh -c \"cat $PWD/out; true\" 2>err\n"
		"grep -q '/out\", 0, 0) = -1 E' in/log") },
	{ SCRIPT(inject_counts_calls,
		 "JENNY_INJECT=write:ENOSPC:2 " INJECT
		 "bash -c 'echo a; echo b; echo c' >out 2>err\n"
		 "test \"$(cat out)\" = $'a\\nc'; grep -q 'No space left' err\n"
		 "JENNY_INJECT=mkdir:EIO:2+ " INJECT "mkdir a b c 2>err && exit 1\n"
		 "test -d a -a ! -e b -a ! -e c") },
	{ SCRIPT(inject_matches_paths_when_preloaded,
		 "echo 1 >a; echo 2 >b; export FILTER=$BUILD/plugins/inject.so\n"
		 "JENNY_INJECT=open:eacces:./b $PRELOAD cat ./a ./b >out 2>err && exit 1\n"
		 "test $(cat out) = 1; grep -q 'b: Permission denied' err") },
	{ SCRIPT(inject_names_a_bad_fault, "JENNY_INJECT=read:EIO,write:EWRONG " INJECT "true"),
	  .status = 125, .message = "fault 2 of JENNY_INJECT: an error such as" },
	{ SCRIPT(a_program_cannot_swap_the_plugin_or_its_settings,
		 "cp $BUILD/plugins/inject.so p.so; export JENNY_INJECT=mkdir:EIO\n"
		 "try='echo >p.so; JENNY_INJECT=rmdir:EIO mkdir a; env -i /bin/mkdir a; true'\n"
		 "$JENNY run --filter p.so -- sh -c \"$try\" 2>err\n"
		 "cp $BUILD/plugins/inject.so p.so; FILTER=p.so $PRELOAD sh -c \"$try\" 2>>err\n"
		 "test $(grep -c 'Input/output error' err) = 4") },
	{ SCRIPT(a_program_cannot_swap_what_the_plugin_links,
		 "cp $FIXTURES/libguest.so .; echo >empty.c\n"
		 "cc -shared -fPIC -o p.so empty.c -Wl,--no-as-needed $PWD/libguest.so $FIXTURES/libplugin.so\n"
		 "$JENNY run --filter p.so -- sh -c '/bin/echo first >&2; echo >>libguest.so; /bin/true'"),
	  .status = 125, .message = "first\njenny: cannot start: a library that the plugin",
	  .flags = KEYS_ONLY },
	{ SCRIPT(a_program_cannot_map_what_the_plugin_links_for_writing,
		 "cp $FIXTURES/libguest.so .; cp libguest.so other.so; echo >empty.c\n"
		 "cc -shared -fPIC -o p.so empty.c -Wl,--no-as-needed $PWD/libguest.so $FIXTURES/libplugin.so\n"
		 "$JENNY run --filter p.so -- /usr/bin/python3 -Sc 'import mmap, os\n"
		 "for n in \"other\", \"libguest\": mmap.mmap(os.open(n + \".so\", 2), 0); os.write(2, n.encode())'"),
	  .status = 1, .message = "otherTraceback", .flags = KEYS_ONLY | GUARD },
	{ SCRIPT(
		a_program_cannot_change_what_the_plugin_has_loaded,
		"cp $FIXTURES/libplugin.so .; echo >empty.c\n"
		"cc -shared -fPIC -o p.so empty.c -Wl,--no-as-needed $PWD/libplugin.so\n"
		"$JENNY run --filter p.so -- /usr/bin/python3 -Sc"
		" 'import os; a = os.getppid(); open(\"libplugin.so\", \"w\"); assert os.getppid() == a'") },
	{ SCRIPT(a_missing_plugin_is_named, "$JENNY run --filter absent.so -- true"), .status = 125,
	  .message = "absent.so cannot be read: No such file" },
	{ SCRIPT(a_broken_plugin_is_named, "seq 100 >bad.so; FILTER=bad.so $PRELOAD true"),
	  .status = 125, .message = "bad.so: invalid ELF header" },
	{ SCRIPT(a_library_that_is_no_plugin_is_refused,
		 "$JENNY run --filter $FIXTURES/libguest.so -- true"),
	  .status = 125, .message = "installed no filter" },
};

TEST_MAIN(cases)
