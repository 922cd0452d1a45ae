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

# Prints why the monitor cannot run on this host, or nothing if it can.
host_shortfall() {
	local major minor
	IFS=.- read -r major minor _ </proc/sys/kernel/osrelease
	if ! grep -qw ospke /proc/cpuinfo; then
		echo "this host has no protection keys"
	elif ((major * 1000 + ${minor%%[!0-9]*} < 6012)); then
		echo "this host runs Linux $major.$minor, older than 6.12"
	fi
}
