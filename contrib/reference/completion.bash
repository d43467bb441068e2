# Completion for rcprobe, on top of bash-completion.

_rcprobe_value() {
	case $1 in
	@files) _filedir ;;
	@directories) _filedir -d ;;
	@pids) _pids ;;
	@processes) _pnames ;;
	@users) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	*) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur") ;;
	esac
}

# shellcheck disable=SC2154 # The tables are _rcprobe's, which is generated.
_rcprobe_complete() {
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split
	_init_completion -s || return

	# Flags may come before the command.
	local i named='' command=${verbs[0]}
	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			case ${operands[$command]} in
			files) _filedir ;;
			program)
				# The shell's own words are split at = and : too.
				while [[ ${COMP_WORDS[i]} != -- ]]; do ((i++)); done
				_command_offset $((i + 1))
				;;
			esac
			return
		elif [[ $with_values == *" ${words[i]} "* ]]; then
			((i++))
		elif [[ -z $named && " ${verbs[*]} " == *" ${words[i]} "* ]]; then
			named=yes command=${words[i]}
		fi
	done

	if [[ $with_values == *" $prev "* ]]; then
		_rcprobe_value "${values[$command,$prev]-}"
	elif [[ $cur != -* && -z $named ]]; then
		_rcprobe_value "${verbs[*]}"
	elif [[ $cur != -* && ${operands[$command]} == files ]]; then
		_filedir
	else
		_rcprobe_value "${flags[$command]}"
	fi
}
