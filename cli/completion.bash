# shellcheck shell=bash
# Completion for jenny(1). Options are read from --help, so they cannot fall behind.

_jenny_words() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_jenny_options() {
	"$1" "$2" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+' | sort -u
}

_jenny_value() {
	case $1 in
	--mechanism)
		_jenny_words "auto pku-user-delegate dispatch seccomp-ptrace seccomp-user libc-indirect"
		;;
	--preset) _jenny_words "project network system bare unconfined" ;;
	--filter)
		_filedir '@(so|ini)'
		_jenny_words "base-mpk base-donky localstorage none trace.so inject.so"
		;;
	--policy) _filedir ini ;;
	--storage) _filedir -d ;;
	--env) _jenny_words "$(compgen -e)" ;;
	--ro* | --rw* | --see | --deny | --log | --output | -o) _filedir ;;
	esac
}

# Where the confined command starts in COMP_WORDS, which is also split at = and :.
_jenny_command_start() {
	local i
	for ((i = 2; i <= COMP_CWORD; i++)); do
		case ${COMP_WORDS[i - 1]}/${COMP_WORDS[i]} in
		--/*) ;;
		*/-* | */[=:]* | [=:]*) continue ;;
		--debug/*) ;;
		-*) continue ;;
		esac
		echo "$i"
		return
	done
}

_jenny() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split start options
	_init_completion -s || return

	if ((cword == 1)); then
		_jenny_words "run learn scan check --help --version"
		return
	fi
	case ${words[1]} in
	scan) _filedir ;;
	check) _filedir ini ;;
	run | learn)
		start=$(_jenny_command_start)
		if [[ $start ]]; then
			_command_offset "$start"
		elif [[ $cur == -* ]]; then
			options="--help $(_jenny_options "$1" run)"
			[[ ${words[1]} == run ]] || options+=" --output"
			_jenny_words "$options"
		else
			_jenny_value "$prev"
		fi
		;;
	esac
}

complete -F _jenny jenny
