# Shared by the scripts that source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
	echo "$(basename "$0"): $*" >&2
	exit 2
}

# usage prints the comment at the top of the calling script.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
	exit 0
}

# parse_args sorts the arguments. Each of the script's own flags, named in
# $own_flags, sets the variable of its name. Sources and all other flags go
# into the array bench_args, for the benchmarks' binary.
parse_args() {
	bench_args=()
	sources=0
	while (($#)); do
		case $1 in
		-h | --help) usage ;;
		--strict | --join) bench_args+=("$1") ;;
		-?*)
			local name=${1#-} value
			name=${name#-}
			if [[ $name == *=* ]]; then
				value=${name#*=} name=${name%%=*}
			else
				(($# > 1)) || fail "$1 needs a value"
				value=$2
				shift
			fi
			if [[ " $own_flags " == *" $name "* ]]; then
				printf -v "$name" %s "$value"
			else
				bench_args+=("-$name" "$value")
			fi
			;;
		-) fail "standard input cannot be read twice; save the trace to a file" ;;
		*)
			local source=$1
			[[ ! -f $source || $source == /* ]] || source=$PWD/$source
			bench_args+=(-source "$source")
			sources=$((sources + 1))
			;;
		esac
		shift
	done
}

# run_bench BINARY PATTERN [FLAG...] prints the results, or the failure.
run_bench() {
	local binary=$1 pattern=$2 output
	shift 2
	output=$(cd "$root/bench" && "$binary" -test.run '^$' -test.bench "$pattern" "$@" ${bench_args[@]+"${bench_args[@]}"} 2>&1) ||
		fail "$(sed '/^Usage of/,$d' <<<"$output" | tail -n 5)"
	grep -qE '^Benchmark.*(/msg|/call|-ns)' <<<"$output" || fail "no benchmark matches $pattern, or it cannot reorder this source"
	echo "$output"
}
