#compdef rcprobe

# _pids would list only this terminal's.
_rcprobe_pids() {
	local -a processes
	local file
	for file in /proc/<->/comm(N); do
		processes+=("${file:h:t}:$(<$file)")
	done 2>/dev/null
	_describe process processes
}

# The tables are _rcprobe's, which is generated.
_rcprobe_complete() {
	local -a flags rest
	local named command=$verbs[1]
	integer i

	# Flags may come before the command.
	for ((i = 2; i < CURRENT; i++)); do
		if [[ $words[i] == -- ]]; then
			shift $i words
			((CURRENT -= i))
			case $operands[$command] in
			files) _files ;;
			program) _normal ;;
			esac
			return
		elif [[ $with_values == *" $words[i] "* ]]; then
			((i++))
		elif [[ -z $named ]] && ((${verbs[(Ie)$words[i]]})); then
			named=yes command=$words[i]
		fi
	done

	_rcprobe_flags $command
	if [[ -z $named ]]; then
		rest=('1:command:{_describe command summaries}')
	else
		rest=("1:command:($command)")
		[[ $operands[$command] == files ]] && rest+=('*:recording:_files')
	fi
	_arguments -s $flags $rest
}
