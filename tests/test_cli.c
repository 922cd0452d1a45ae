/* The jenny command. */
#include "script.h"

#define REPORT "$FIXTURES/report-pie"
#define FAILS(number, text) .status = (number), .message = (text)
/* Runs a copy of a program with some bytes replaced. */
#define DAMAGED(offset, bytes)                                                                     \
	"cp " REPORT " p; printf '" bytes "' | dd of=p seek=" #offset                              \
	" bs=1 conv=notrunc status=none; $RUN ./p"

static const struct test_case cases[] = {
	{ SCRIPT(help_has_examples,
		 "for word in '' run scan; do $JENNY $word --help | grep -q Example; done\n"
		 "$JENNY check --help | grep -q Usage") },
	{ SCRIPT(no_command, "$JENNY"), FAILS(125, "Usage") },
	{ SCRIPT(unknown_command, "$JENNY walk"), FAILS(125, "walk is not a command") },
	{ SCRIPT(unknown_option, "$JENNY run --fast true"), FAILS(125, "--fast is not an option") },
	{ SCRIPT(missing_value, "$JENNY run --filter"), FAILS(125, "--filter needs a value") },
	{ SCRIPT(nothing_to_run, "$RUN"), FAILS(125, "no command") },
	{ SCRIPT(unknown_filter, "$JENNY run --filter base true"),
	  FAILS(125, "base is not known") },
	{ SCRIPT(unknown_mechanism, "$JENNY run --filter none --mechanism magic true"),
	  FAILS(125, "magic is not known") },
	{ SCRIPT(the_environment_cannot_switch_it_off, "MECHANISM=none $RUN true"),
	  FAILS(125, "would confine nothing") },
	{ SCRIPT(options_end_at_the_command,
		 "test \"$($JENNY run --filter=none echo --filter -h)\" = '--filter -h'") },
	{ SCRIPT(debug_says_why, "$JENNY run --debug --filter base-mpk cat /proc/self/mem"),
	  FAILS(1, "refused: this entry of /proc"), .flags = GUARD | ROOT_ONLY },

	{ SCRIPT(status_is_the_commands, "$RUN sh -c 'exit 42'"), .status = 42 },
	{ SCRIPT(signal_is_the_commands, "exec $RUN sh -c 'kill -TERM $$'"), .signal = SIGTERM },
	{ SCRIPT(pid_is_the_commands, "exec $RUN sh -c \"test \\$\\$ = $$\"") },
	{ SCRIPT(a_closed_pipe_ends_it, "$RUN yes | head -1 >line; exit ${PIPESTATUS[0]}"),
	  .status = 128 + SIGPIPE },
	{ SCRIPT(terminal_and_job_control, "python3 -I $FIXTURES/terminal.py $RUN") },
	{ SCRIPT(path_skips_what_cannot_run,
		 "mkdir -p a b/true; touch a/true; PATH=a:b::/bin $RUN true") },

	{ SCRIPT(not_on_the_path, "$RUN no-such"), FAILS(127, "no-such: command not found") },
	{ SCRIPT(missing_file, "$RUN ./gone"), FAILS(127, "./gone: No such file") },
	{ SCRIPT(name_stays_text, "$RUN $'./\\e[2J' 2>said || ! grep -q $'\\e' said") },
	{ SCRIPT(name_too_long, "$RUN ./$(printf %05000d 0)"), .status = 126 },
	{ SCRIPT(not_executable, "touch p; PATH=. $RUN p"), FAILS(126, "chmod +x") },
	{ SCRIPT(not_readable, "cp " REPORT " p; chmod 111 p; $RUN ./p"), FAILS(126, "chmod +r"),
	  .flags = USER_ONLY },
	{ SCRIPT(directory, "$RUN /"), FAILS(126, "a directory") },
	{ SCRIPT(pipe, "mkfifo -m 777 p; $RUN ./p"), FAILS(126, "not a regular file") },
	{ SCRIPT(being_written, "cp " REPORT " p; $RUN ./p 3>>p"), FAILS(126, "Text file busy") },
	{ SCRIPT(cut_short_anywhere,
		 "for size in 4 63 100 1000 5000; do\n"
		 "	head -c $size " REPORT " >p; chmod +x p\n"
		 "	outcome $RUN ./p | tr -d '\\n' | grep -q 'cut short.*status 126'\n"
		 "done") },
	{ SCRIPT(thirty_two_bits, DAMAGED(4, "\\1")), FAILS(126, "32-bit") },
	{ SCRIPT(another_processor, DAMAGED(18, "\\267")), FAILS(126, "another processor") },
	{ SCRIPT(object_file, DAMAGED(16, "\\1")), FAILS(126, "not a program") },
	{ SCRIPT(damaged_headers, DAMAGED(54, "\\1")), FAILS(126, "damaged") },
	{ SCRIPT(binary_junk, DAMAGED(0, "\\0\\0")), FAILS(126, "neither an ELF program") },
	{ SCRIPT(missing_dynamic_linker, "$RUN $FIXTURES/report-orphan"),
	  FAILS(127, "its interpreter ./loader: No such file") },
	{ SCRIPT(script_with_crlf, "printf '#!/bin/sh\\r\\n' >s; chmod +x s; $RUN ./s"),
	  FAILS(127, "Unix line endings") },

	{ SCRIPT(nested, "same $RUN " REPORT " a") },
	{ SCRIPT(nested_says_why_too, "head -c 99 " REPORT " >p; chmod +x p; $RUN $RUN ./p"),
	  FAILS(126, "cut short") },
	{ SCRIPT(nested_cannot_weaken, "$RUN $JENNY run --filter none " REPORT " --confined"),
	  .flags = GUARD },
	{ SCRIPT(nested_can_strengthen,
		 "if $JENNY run --filter none " REPORT " --confined; then exit 1; fi\n"
		 "$JENNY run --filter none $RUN " REPORT " --confined"),
	  .flags = GUARD },

	{ SCRIPT(check_finds_the_default, "$JENNY check | grep -q 'works, and is the default'") },
	{ SCRIPT(
		check_says_what_is_lacking,
		"(ulimit -f 1; outcome $JENNY check) | tr -d '\\n' |\n"
		"grep -q 'dispatch: does not work: .*ulimit -f.*seccomp-user: works, and is the default.*status 0'") },
	{ SCRIPT(scan_finds_nothing, "$JENNY scan " REPORT " | grep -q ': clean$'") },
	{ SCRIPT(scan_says_what_would_be_done,
		 "$JENNY scan $FIXTURES/libcode.so >found\n"
		 "grep -q 'WRPKRU: replaced by NOPs' found; grep -q 'XRSTOR: moved' found\n"
		 "grep -q 'runs slowly' found") },
	{ SCRIPT(
		scan_goes_on_after_bad_files,
		"head -c 5000 " REPORT " >short; echo text >text\n"
		"outcome $JENNY scan gone short text . " REPORT " | tr -d '\\n' | grep -q \\\n"
		"'gone: No such.*short: .*cut short.*text: .*not.* ELF.*\\.: .*clean.*status 125'") },
};

TEST_MAIN(cases)
