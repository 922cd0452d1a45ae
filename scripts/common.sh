# shellcheck shell=bash
# Shared by the scripts in this folder.

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export scripts

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# 125 tells a script's own failure from that of a command it runs.
die() {
	say "$@"
	exit 125
}
