/* Policy files on the command line and under LD_PRELOAD, jenny learn, and localstorage. */
#include "policy_script.h"

#define PRELOADED "env LD_PRELOAD=$BUILD/libjenny.so "

static const struct test_case cases[] = {
	{ JAIL(a_file_says_what_flags_say,
	       "mkdir 'r\u00e9 o' sub; touch 'r\u00e9 o'/{a,b.key}; echo 'deny = *.key' >sub/more.ini\n"
	       "printf '\\xef\\xbb\\xbfInclude = more.ini\\r\\n[Paths]\\r\\nRO = r\u00e9 o\\r\\n' >sub/p.ini\n"
	       "jail --policy sub/p.ini cat r*/a; fails jail --policy sub/p.ini cat r*/b.key\n"
	       "said 'a deny rule matches it'; jail --policy <(echo 'ro = .') cat r*/b.key") },
	{ JAIL(a_mistake_never_runs,
	       "printf 'rw = .\\nconect = a:1' >p.ini; fails jail --policy p.ini touch a; said p.ini:2:\n"
	       "fails " PRELOADED "FILTER=p.ini touch a; said p.ini:2:; test ! -e a\n"
	       "fails $JENNY check p.ini; said p.ini:2:; fails $JENNY check /dev/zero; said larger\n"
	       "fails $JENNY check .; said directory") },
	{ JAIL(a_run_cannot_write_its_policy,
	       "echo 'rw = .' >p.ini; fails jail --policy p.ini sh -c 'echo rw = / >p.ini'\n"
	       "fails jail --policy p.ini sh -c 'touch a; mv a p.ini'; is \"$(cat p.ini)\" 'rw = .'") },
	{ JAIL(nor_replace_a_link_to_it,
	       "echo 'rw = .' >../p.ini; ln -s ../p.ini .; fails jail --policy p.ini rm p.ini") },
	{ JAIL_WITH(KEYS_ONLY, preloading_under_weaker_rules_stops,
		    "jail --filter none " PRELOADED "true"),
	  .status = 125, .message = "weaker rules" },
	{ JAIL(check_explains,
	       "printf 'rw = .\\nconnect = localhost:1\\n[dup]\\ndefault: skip(EPERM)' >p.ini\n"
	       "$JENNY check p.ini >$SAID; said \"change $PWD\"; said 'connect to localhost:1'\n"
	       "said 'dup: skip with EPERM'") },
	{ JAIL(the_examples_are_sound,
	       "for file in $FIXTURES/policies/*; do\n"
	       "	sed s/example.org/localhost/ $file >p.ini; $JENNY check p.ini >/dev/null\n"
	       "done") },
	{ JAIL(preloaded,
	       "touch a b; echo 'ro = a' >p.ini; export FILTER=p.ini TOKEN=1\n" PRELOADED
	       "sh -c 'cat a && test -z \"$TOKEN\" && echo >/tmp/a'\n"
	       "fails " PRELOADED "cat b; fails " PRELOADED "sh -c 'cat b'\n"
	       "while test \"$(ls $TMPDIR)\"; do sleep 0.02; done\n"
	       "echo 'time = 1s' >p.ini; fails " PRELOADED "true; said 'need jenny run'") },

	{ JAIL(learn_writes_a_short_policy_that_passes,
	       "mkdir -p ~/in out; touch ~/in/{1..9} ~/'a,\"b' ~/secret; echo 0 >state\n"
	       "job() { \"$@\" sh -ec 'cat ~/in/* ~/a*; mkdir -p out/a; mv $(mktemp -p out) out/a/b; echo 1 >state'; }\n"
	       "job $JENNY learn -o ../p.ini --env A=1; rm -r out/a; job jail --policy ../p.ini\n"
	       "is \"$(grep = ../p.ini | grep -v '^#' | tr '\\n' ' ')\" 'version = 1 env = \"A=1\" rw = ./out rw = ./state "
	       "ro = \"~/a,\\\"b\" ro = ~/in see = ~ '\n"
	       "fails jail --policy ../p.ini cat ~/secret") },
	{ JAIL(learn_never_opens_the_whole_home,
	       "$JENNY learn -o p.ini touch ~/new; rm ~/new; jail --policy p.ini touch ~/new\n"
	       "fails jail --policy p.ini touch ~/other") },
	{ JAIL(learn_needs_a_file, "$JENNY learn true"), .status = 125, .message = "add -o FILE" },

	{ JAIL(localstorage_is_kept_when_chosen,
	       "jail --filter localstorage --storage box sh -c 'echo 1 >a'; is $(stat -c %a box) 700\n"
	       "is $(" PRELOADED
	       "FILTER=localstorage JENNY_STORAGE=box cat /a) 1; is $(cat box/0/a) 1\n"
	       "is \"$(" PRELOADED "FILTER=localstorage JENNY_STORAGE=box ls /)\" a\n"
	       "fails jail --filter localstorage cat /a; is \"$(ls $TMPDIR)\" ''") },
	{ JAIL(localstorage_refuses_other_directories,
	       "mkdir -m 777 open; fails jail --filter localstorage --storage open true; said 'chmod 700'\n"
	       "mkdir -m 700 new; echo 'jenny localstorage 2' >new/format\n"
	       "fails jail --filter localstorage --storage new true; said 'newer Jenny'") },
};

TEST_MAIN(cases)
