/* Each example gives, byte for byte, what it gives with its library loaded the usual way. */
#include "script.h"

/* `both INPUT EXAMPLE...` leaves the output in out and err. */
#define BOTH                                                                                       \
	"both() {\n"                                                                               \
	"	local in=$1 example=$BUILD/examples/$2; shift 2\n"                                       \
	"	LD_LIBRARY_PATH=$BUILD/examples LD_PRELOAD=$FIXTURES/libunconfined.so \\\n"              \
	"		$example \"$@\" <$in >want 2>want-err || echo $? >>want-err\n"                          \
	"	$example \"$@\" <$in >out 2>err || echo $? >>err\n"                                      \
	"	sed -i '/is not secure/d' err; diff want-err err >&2; cmp want out\n"                    \
	"}\n"

static const struct test_case cases[] = {
	{ SCRIPT(zlib,
		 BOTH "{ seq 30000; cat /bin/sh; } >in; both in zlib; gunzip <out | cmp - in\n"
		      "both /dev/null zlib; gunzip <out | cmp - /dev/null") },
	{ SCRIPT(png, BOTH
		 "cp $FIXTURES/gradient.png good; head -c 100 good >short\n"
		 "{ head -c 20 good; printf x; tail -c +22 good; } >damaged\n"
		 "both /dev/null png good damaged short good\n"
		 "test $(grep -ac '^WIDTH 40$' out) = 2\n"
		 "grep -q 'damaged: IHDR: CRC error' err; grep -q 'short: the file ends' err") },
	{ SCRIPT(xml, BOTH "echo '<a><b>x &amp;  y</b><c><d/></c></a>' >in; both in xml\n"
			   "test \"$(cat out)\" = $'a\\n b: x & y\\n c\\n  d'\n"
			   "echo '<a><b></a>' >in; both in xml; grep -q MISMATCHED err") },
	{ SCRIPT(
		sqlite, BOTH
		"mkdir data; sql='drop table if exists t; create table t(a, b);"
		" insert into t values (1, 2.5), (null, hex(255)); select * from t; vacuum'\n"
		"both /dev/null sqlite data data/db \"$sql\"\n"
		"test \"$(cat out)\" = $'1|2.5\\n|323535'; sqlite3 data/db 'select b from t' | grep -qx 2.5") },
	{ SCRIPT(
		sqlite_keeps_a_write_ahead_log,
		"mkdir data; $BUILD/examples/sqlite data data/db 'pragma journal_mode = wal;"
		" create table t(a); insert into t values (7); select * from t' >out\n"
		"test \"$(cat out)\" = $'wal\\n7'; sqlite3 data/db 'select a from t' | grep -qx 7") },
	{ SCRIPT(sqlite_stays_in_its_folder,
		 "mkdir data; sqlite3 secret 'create table t(a)'; ln -s ../secret data/link\n"
		 "for name in secret data/../secret data/link new; do\n"
		 "	$BUILD/examples/sqlite data data/db \"attach '$name' as x\" 2>err && exit 1\n"
		 "	grep -q 'unable to open' err\n"
		 "done; test ! -e new"),
	  .flags = GUARD },
	{ SCRIPT(vault, BOTH "printf secret >key; seq 2000 >in; both in vault key\n"
			     "openssl dgst -sha256 -hmac secret in | grep -q \"= $(cat out)$\""),
	  .flags = USER_ONLY },
};

TEST_MAIN(cases)
