/* jenny run with a jail: the default, the process that stays, and what it reports. */
#include "policy_script.h"

static const struct test_case cases[] = {
	{ JAIL(ordinary_programs_have_what_they_need,
	       "is \"$(jail id -un)\" \"$(id -un)\"; is $(jail --env TZ=Asia/Tokyo date -d @0 +%H) 09\n"
	       "jail bash -ec 'cat <(echo a) /dev/null /proc/self/status >/dev/null; echo a | cat /dev/stdin\n"
	       "	head -c1 /dev/urandom >/dev/shm/a; ls /etc/ssl/certs >/tmp/a' >/dev/null") },
	{ JAIL(and_nothing_else,
	       "echo a >a; echo a >~/a; fails jail cat a; said 'allow it with --ro .'\n"
	       "fails jail cat ~/a; said \"--ro $HOME/a\"; fails jail touch b; said '--rw .'\n"
	       "fails jail cat /etc/shadow; fails jail ls /root; fails jail cat /proc/1/cmdline") },
	{ JAIL(temporary_space_is_private_and_goes,
	       "mkdir kept; touch kept/a\n"
	       "jail sh -ec \"mkdir -p /tmp/$(printf 'd/%.0s' {1..99}) /var/tmp/shut/in; ln -s $PWD/kept /tmp/link\n"
	       "	chmod 0 /var/tmp/shut/in /var/tmp/shut /tmp/d/d\"\n"
	       "jail test ! -e /tmp/d; is \"$(ls $TMPDIR)\" ''; test -e kept/a") },
	{ JAIL(what_a_killed_run_leaves_goes_with_the_next,
	       "mkdir $TMPDIR/jenny-theirs; coproc $JENNY run sh -c 'echo >/tmp/a; echo; read a'\n"
	       "job=$COPROC_PID; read -u $COPROC; jail true; ls $TMPDIR/*/*-tmp/a >/dev/null\n"
	       "kill -KILL $job; wait $job 2>/dev/null || true\n"
	       "for try in {1..100}; do jail true; test \"$(ls $TMPDIR)\" != jenny-theirs || exit 0; sleep 0.1; done; false") },
	{ JAIL(the_links_to_the_working_directory_are_followed,
	       "mkdir a; touch a/b; ln -s a link; cd link; jail --ro . cat $PWD/b; cd ..\n"
	       "fails jail --ro a cat link/b; $JENNY learn -o ../p.ini cat link/b\n"
	       "jail --policy ../p.ini cat link/b") },
	{ JAIL(a_long_listing_is_silent,
	       "is \"$(jail ls -ld / /etc /etc/localtime 2>&1 >/dev/null)\" ''") },
	{ JAIL_WITH(
		ROOT_ONLY | VM_ONLY, root_reads_no_secret_of_the_system,
		"top=/usr/local/share/secrets; mkdir -p $top/shut; chmod 755 $top; cd $top\n"
		"echo a | tee open key shut/key >/dev/null; chmod 644 open shut/key; chmod 640 key; chmod 750 shut\n"
		"fails jail sh -c 'cat open >/dev/null || exit 0; test -r key || cat key || cat shut/key || ls shut'\n"
		"said '--ro .'; jail --ro key --ro shut cat key shut/key >/dev/null; rm -r $top") },
	{ JAIL(a_deeper_rule_wins,
	       "mkdir a; jail --ro . --rw a touch a/b; fails jail --rw . --ro a touch a/c; said \"--rw $PWD/a\"\n"
	       "is $(jail --ro 'a=>/data' ls /data) b") },
	{ JAIL(a_missing_path_is_a_mistake,
	       "fails jail --rw out true; said 'out: No such file'; is \"$(ls $TMPDIR)\" ''\n"
	       "jail --rw-try out mkdir out") },
	{ JAIL(a_missing_value_is_a_mistake, "fails jail --deny -- true; said 'needs a value'") },
	{ JAIL(the_environment_is_cut,
	       "export TOKEN=secret A_1=1 A_2=2 LC_TOKEN=secret B=3\n"
	       "is \"$(jail --env 'A_*' --env B=0 --env B=4,5 sh -c 'echo $TOKEN$LC_TOKEN$A_1$A_2$B$LC_ALL')\" 124,5C.UTF-8\n"
	       "jail env >seen; fails grep -a secret seen") },
	{ JAIL(descriptors_are_passed_only_when_named,
	       "fails jail sh -c 'echo a >&5' 5>a; jail --fd 5 sh -c 'echo b >&5' 5>a; is $(cat a) b\n"
	       "fails jail --fd 77 true; said 'is not open'; jail true <&- >&- 2>&-") },

	{ JAIL(status_is_the_commands, "jail sh -c 'exit 42'"), .status = 42 },
	{ JAIL(signal_is_the_commands, "exec $JENNY run sh -c 'kill -TERM $$'"),
	  .signal = SIGTERM },
	{ JAIL(not_found, "jail no-such"), .status = 127 },
	{ JAIL(signals_are_passed_on,
	       "coproc $JENNY run sh -c 'trap \"exit 9\" TERM; echo; sleep 9 & wait'\n"
	       "read -u $COPROC; kill $COPROC_PID; wait $COPROC_PID"),
	  .status = 9 },
	{ JAIL(a_signal_to_the_group_arrives_once,
	       "set -m; coproc $JENNY run python3 -ISuc 'import signal as s\n"
	       "both = {s.SIGRTMIN, s.SIGRTMAX}; s.pthread_sigmask(s.SIG_BLOCK, both); print()\n"
	       "while print(s.sigwait(both) == s.SIGRTMAX) or input(): pass'\n"
	       "job=$COPROC_PID; exec 5<&$COPROC 6>&${COPROC[1]}; read -u 5\n"
	       "send() { kill -$1 -- $2; read -u 5; is $REPLY $3; echo ${4-} >&6; }\n"
	       "send RTMIN $job False more; send RTMIN -$job False more; send RTMAX $job True more\n"
	       "send RTMIN $job False; wait $job") },
	{ JAIL(the_parent_is_out_of_reach,
	       "fails jail sh -c 'kill -USR1 $PPID'; said 'not permitted'") },
	{ JAIL(also_through_its_group,
	       "fails setsid -w $JENNY run sh -c 'kill -KILL 0'; is \"$(ls $TMPDIR)\" ''") },
	{ JAIL(a_shell_in_the_jail, "python3 -I $FIXTURES/terminal.py $JENNY run --env PS1") },
	{ JAIL(the_jail_as_a_job, "python3 -I $FIXTURES/job.py $JENNY run") },
	{ JAIL(a_command_that_continues_itself,
	       "jail sh -c '(while sleep 0.1; do kill -CONT $$; done) & kill -STOP $$'") },
	{ JAIL(nothing_outlives_the_command,
	       "sleep 9 & other=$!; jail sh -c 'setsid sleep 99 &' | cat\n"
	       "(sleep 9 >/dev/null & echo $! >old; exec $JENNY run true); kill $other $(cat old)") },
	{ JAIL(time_ends_everything,
	       "jail --time 100ms sh -c 'setsid sleep 99 & kill -STOP $$' | cat"),
	  .status = 124, .message = "time limit" },
	{ JAIL(memory_is_limited,
	       "jail --memory 200M dd if=/dev/zero of=/dev/null bs=1M count=1 status=none\n"
	       "fails jail --memory 200M dd if=/dev/zero of=/dev/null bs=300M count=1; said memory\n"
	       "fails jail --memory 200M sh -c 'ulimit -v unlimited'") },
	{ JAIL(processes_are_limited,
	       "jail --processes 2 sh -c '/bin/true; /bin/true; /bin/true'\n"
	       "fails jail --processes 2 sh -c 'sleep 9 & sleep 9 & wait'; said fork") },

	{ JAIL(a_run_that_works_is_silent,
	       "touch a; is \"$(jail sh -c 'cat a 2>/dev/null; true' 2>&1)\" ''") },
	{ JAIL(each_cure_is_told_once,
	       "touch a b; fails jail sh -c 'cat a a b gone; echo >c'; is $(grep -c '^jenny' $SAID) 1") },
	{ JAIL(the_cure_can_be_pasted,
	       "for name in \"it's \\$a\" $'\\e[2J\\n\\\\'; do\n"
	       "	touch ~/\"$name\"; fails jail sh -c 'cat \"$0\" 2>/dev/null' ~/\"$name\"\n"
	       "	is $(grep -c $'\\e' $SAID) 0; eval \"jail $(sed 's/.*allow it with//' $SAID) cat ~/\\\"\\$name\\\"\"\n"
	       "done") },
	{ JAIL(the_log_is_json,
	       "name=$'\"\\n\\xff\\\\'; touch \"$name\" no; jail --ro \"$name\" --log ../log cat \"$name\" no 2>/dev/null || true\n"
	       "python3 -ISc 'import json, os, sys\n"
	       "seen = {os.path.basename(e.get(\"path\", \"\")): e[\"allowed\"] for e in map(json.loads, open(\"../log\"))}\n"
	       "assert seen[sys.argv[1]] and not seen[\"no\"]' \"$name\"") },
	{ JAIL(the_log_is_out_of_reach,
	       "mkdir a; for try in 'echo forged >>a/log' 'rm a/log' 'mv a b' 'ln a/log b' 'touch b; mv b a/log'; do\n"
	       "	fails jail --rw . --log a/log sh -c \"$try\"\n"
	       "done; fails jail --rw $TMPDIR sh -c \"rm -r $TMPDIR/*\"\n"
	       "fails jail --log /dev/full sleep 99; said 'log cannot be written'") },
	{ JAIL(a_jail_inside_a_jail_only_narrows,
	       "touch a b ~/c; outer=\"jail --ro . $JENNY run\"; $outer --ro a cat a\n"
	       "fails $outer --ro a cat b; fails $outer --ro-try ~/c cat ~/c") },
};

TEST_MAIN(cases)
