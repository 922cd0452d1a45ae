#!/usr/bin/env bash
# Usage: demo.sh BUILD-DIRECTORY
# Runs a real program under the monitor, then a hostile one without it and with it.
set -euo pipefail

library=$1/libjenny.so
hostile=$1/examples/demo-hostile
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Without keys, a supervisor stands in for the monitor.
tricks=()
if "$1/jenny" check | grep '^seccomp-user: works, and is the default' >/dev/null; then
	tricks=(no-keys)
	echo "This host lacks protection keys or Linux 6.12, so Jenny uses seccomp-user."
fi

show() {
	echo "\$ $*"
	env "$@"
}

cat >"$work/primes.sql" <<'SQL'
CREATE TABLE numbers AS SELECT value AS n FROM generate_series(2, 2000);
SELECT count(*) || ' primes below 2000, the largest ' || max(n) FROM numbers AS a
WHERE NOT EXISTS (SELECT 1 FROM generate_series(2, 44) WHERE value < a.n AND a.n % value = 0);
SQL

echo "1. An unmodified program runs under the monitor, which decides each of its syscalls."
show "LD_PRELOAD=$library" sqlite3 "$work/demo.db" <"$work/primes.sql"

echo
echo "2. A hostile program tries the known ways around protection keys. Unconfined, they work."
show "$hostile" works "${tricks[@]}"

echo
echo "3. The same program under the monitor."
show "LD_PRELOAD=$library" "$hostile" stopped "${tricks[@]}"
