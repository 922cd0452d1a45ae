/* A loaded program cannot tell that the kernel did not load it. See fixtures/report.c. */
#include "script.h"

#define REPORT "$FIXTURES/report-pie"
/* Writes an executable file with printf. */
#define WRITE(name, text) "printf '" text "' " REPORT " >" name "; chmod +x " name "\n"

static const struct test_case cases[] = {
	{ SCRIPT(pie, "same " REPORT " one '' 'two words'") },
	{ SCRIPT(fixed_address, "same $FIXTURES/report-fixed a") },
	{ SCRIPT(static_program, "same $FIXTURES/report-static") },
	{ SCRIPT(static_pie, "same $FIXTURES/report-static-pie") },
	{ SCRIPT(large_alignment, "same $FIXTURES/report-aligned") },
	{ SCRIPT(executable_stack, "same $FIXTURES/report-stack") },
	{ SCRIPT(origin_is_the_real_folder, "ln -s $FIXTURES/report-origin link; same ./link") },
	{ SCRIPT(relative_interpreter,
		 "cp /lib64/ld-linux-x86-64.so.2 loader; same $FIXTURES/report-orphan") },
	{ SCRIPT(the_dynamic_linker_as_a_program, "same /lib64/ld-linux-x86-64.so.2 /bin/echo a") },
	{ SCRIPT(long_and_odd_names, "cp " REPORT " 'a long näme\nof two lines'; same ./a*") },
	{ SCRIPT(empty_environment, "same env -i " REPORT) },
	{ SCRIPT(many_arguments, "same /bin/echo $(seq 5000)") },
	{ SCRIPT(descriptors_are_inherited, "same " REPORT " 7</dev/null 0<&-") },
	{ SCRIPT(signals_are_inherited,
		 "same env --block-signal=USR1,SEGV,SYS --ignore-signal=HUP,BUS,SYS " REPORT "\n"
		 "env --block-signal=USR1,SEGV --ignore-signal=HUP,BUS $RUN " REPORT " >seen\n"
		 "test $(grep -cxE 'blocked (10|11)|ignored (1|7)' seen) = 4") },
	{ SCRIPT(
		pending_signals_stay_pending,
		"same env --block-signal=USR1,ILL /usr/bin/python3 -c 'import os, signal, sys\n"
		"signal.raise_signal(10); signal.raise_signal(4); os.execv(sys.argv[1], [\"x\"])' " REPORT
		"\ngrep -q 'pending 4' native") },
	{ SCRIPT(a_program_can_run_itself, "REPORT=again same $FIXTURES/report-static a") },
	{ SCRIPT(a_link_to_exe_runs_the_program,
		 "ln -s /proc/self/exe exe; same bash -c 'readlink exe; ./exe -c \"echo \\$0\"'") },
	{ SCRIPT(exe_follows_a_rename,
		 "cp /usr/bin/python3 a; $RUN ./a -c 'import os; os.rename(\"a\", \"b\")\n"
		 "assert os.readlink(\"/proc/self/exe\") == os.path.realpath(\"b\")'") },
	{ SCRIPT(addresses_vary_unless_asked_not_to,
		 "export REPORT=addresses\n"
		 "test \"$($RUN " REPORT ")\" != \"$($RUN " REPORT ")\"\n"
		 "test \"$(setarch -R $RUN " REPORT ")\" = \"$(setarch -R $RUN " REPORT ")\"") },
	{ SCRIPT(any_stack_limit,
		 "for size in 5000 $(ulimit -Hs); do (ulimit -s $size; same " REPORT "); done") },
	{ SCRIPT(a_small_file_size_limit,
		 "echo 'ulimit -Sf; ulimit -Hf; ulimit -f 3; ulimit -Hf' >limits\n"
		 "for which in -Sf -f; do same bash -c \"ulimit $which 2; env bash limits\"; done\n"
		 "STATUS=153 same bash -c 'ulimit -f 2; exec head -c 5000 /dev/zero >file'") },

	{ SCRIPT(script, WRITE("s", "#!%s\\n") "same ./s a b") },
	{ SCRIPT(script_with_an_argument, WRITE("s", "#! \\t%s  x  y \\t\\nrest") "same ./s a") },
	{ SCRIPT(script_without_a_newline, WRITE("s", "#!%s") "same ./s") },
	{ SCRIPT(script_with_a_long_line, WRITE("s", "#!%s %0300d") "same ./s") },
	{ SCRIPT(script_without_a_first_line, "echo 'echo $0 $1' >s; chmod +x s; same ./s a") },
	{ SCRIPT(script_with_many_arguments,
		 "printf '#!/bin/sh\\necho $#' >s; chmod +x s; same ./s $(seq 5000)") },
	{ SCRIPT(scripts_nest_five_deep,
		 WRITE("1", "#!%s one") "for i in 2 3 4 5 6; do\n"
					"	echo \"#!./$((i - 1)) level $i\" >$i; chmod +x $i\n"
					"done\n"
					"same ./5 a; STATUS=126 same env ./6") },

	{ SCRIPT(every_kind_is_confined,
		 "for kind in pie fixed static static-pie; do\n"
		 "	if $FIXTURES/report-$kind --confined; then exit 1; fi\n"
		 "	$RUN $FIXTURES/report-$kind --confined\n"
		 "	$PRELOAD -i FILTER=none $FIXTURES/report-$kind --confined\n"
		 "done"),
	  .flags = GUARD },
	{ SCRIPT(a_second_preload_changes_nothing,
		 "$RUN $PRELOAD FILTER=none MECHANISM=none " REPORT " --confined"),
	  .flags = GUARD },
	{ SCRIPT(the_monitors_file_cannot_be_handed_over,
		 "cp $BUILD/libjenny.so .; chmod 755 . libjenny.so\n"
		 "nobody='setpriv --reuid=65534 --regid=65534 --clear-groups env LD_PRELOAD=./libjenny.so'\n"
		 "$nobody grep -q '^680000001000-.*libjenny' /proc/self/maps\n"
		 "$nobody true 3<>libjenny.so"),
	  .flags = GUARD | ROOT_ONLY, .status = 125, .message = "the monitor's own file" },
	{ SCRIPT(set_id_gains_nothing,
		 "cp /usr/bin/id .; chown 1 id; chmod u+s id; test $($RUN ./id -u) = 0"),
	  .flags = ROOT_ONLY },
};

TEST_MAIN(cases)
