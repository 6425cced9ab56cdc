# shellcheck shell=bash
# Bash completion for rec, perf2sql, recfile and perfq; installed under each one's name.
#
# Options, subcommands and events are asked of the program itself, so they cannot fall behind it.
# Whatever is not completed here falls back to file names.

# The long options that PROGRAM's help mentions.
_perf2sql_options() {
	"$1" --help 2>/dev/null | grep -E '^ +-' | grep -oE -e '--[a-z][a-z0-9-]*' | sort -u
}

# The subcommands of PROGRAM: the first word of each entry under that heading of its help.
_perf2sql_subcommands() {
	"$1" --help 2>/dev/null |
		awk '/^[^ ]/ { listed = /^(Commands|Reports)/ } listed && /^  [a-z]/ { print $1 }'
}

_perf2sql_events() {
	"$1" --list 2>/dev/null | cut -d ' ' -f 1
}

# Offer those of the words on standard input that continue PREFIX. Bash replaces only the last
# SUFFIX of it, the part after a colon or the like.
_perf2sql_offer() {
	local prefix=$1 suffix=$2 word

	while read -r word; do
		[[ $word == "$prefix"* ]] && COMPREPLY+=("${word#"${prefix%"$suffix"}"}")
	done
	return 0
}

_perf2sql() {
	local program=$1 name=${1##*/} suffix=$2
	local line=${COMP_LINE:0:COMP_POINT} before current previous

	# Split at spaces alone: bash also splits at the colon of sched:sched_switch.
	current=${line##* }
	read -ra before <<<"${line% *}"
	previous=${before[-1]}
	COMPREPLY=()

	case "${name/perfrec/rec} $previous" in
	"rec -e" | "rec --event")
		_perf2sql_offer "${current##*,}" "${suffix##*,}" < <(_perf2sql_events "$program")
		[[ $suffix == *,* ]] && COMPREPLY=("${COMPREPLY[@]/#/${suffix%,*},}")
		;;
	"rec --call-graph") _perf2sql_offer "$current" "$suffix" <<<$'pruned\nfp\ndwarf\nlbr\nnone' ;;
	"rec -u" | "rec --uid") _perf2sql_offer "$current" "$suffix" < <(compgen -u) ;;
	"rec --") _perf2sql_offer "$current" "$suffix" < <(compgen -c -- "$current") ;;
	"recfile --to") _perf2sql_offer "$current" "$suffix" <<<$'rec\nperf' ;;
	"perfq --to") _perf2sql_offer "$current" "$suffix" <<<$'folded\npprof\nspeedscope\nfirefox\nchrome\nperf-script' ;;
	"perfq --format") _perf2sql_offer "$current" "$suffix" <<<$'table\ncsv\njson' ;;
	"perfq --by") _perf2sql_offer "$current" "$suffix" <<<$'self\ntotal' ;;
	*)
		if [[ $current == -* && " ${before[*]} " != *" -- "* ]]; then
			_perf2sql_offer "$current" "$suffix" < <(_perf2sql_options "$program")
		elif ((${#before[@]} == 1)); then
			_perf2sql_offer "$current" "$suffix" < <(_perf2sql_subcommands "$program")
		fi
		;;
	esac
	return 0
}

complete -o default -o bashdefault -F _perf2sql "${BASH_SOURCE[0]##*/}"
