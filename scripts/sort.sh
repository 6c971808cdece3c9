#!/usr/bin/env bash
# Times `reseq sort` against GNU sort in interleaved runs, checks the output against a stable sort,
# and prints the median seconds and the peak memory. It needs GNU time, and room for four copies of the input.
#
#   scripts/sort.sh [FLAG...]
#
#   --lines N    lines of input, about 60 bytes each (default: 10000000)
#   --rounds N   runs of each command (default: 5)
#   --seed N     seed of the generator (default: 1)
set -euo pipefail
source "$(dirname "$0")/common.sh"

own_flags="lines rounds seed"
lines=10000000 rounds=5 seed=1
parse_args "$@"
((${#bench_args[@]} == 0)) || fail "unexpected argument ${bench_args[0]}"
[[ -x /usr/bin/time ]] || fail "GNU time is not at /usr/bin/time"

export LC_ALL=C
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go -C "$root" build -o "$work/reseq" ./cmd/reseq
cd "$work"

# generate FORMAT JITTER FILES deals lines at random to the files 0.log, 1.log, …
# They come about one a millisecond, a tenth at the time of the one before, each up to JITTER ms behind.
generate() {
	rm -f ./*.log
	awk -v format="$1" -v jitter="$2" -v files="$3" -v lines="$lines" -v seed="$seed" '
		function random(n) { seed = seed * 48271 % 2147483647; return seed % n }
		BEGIN {
			seed = seed % 2147483646 + 1
			for (i = 0; i < lines; i++) {
				if (random(10)) now += 1 + (random(9) == 0)
				ms = (jitter > 1000 ? jitter : 1000) + now - random(jitter + 1)
				s = int(ms / 1000)
				if (format == "number") time = sprintf("%d%03d", 1700000000 + s, ms % 1000)
				else time = sprintf("2025-03-%02dT%02d:%02d:%02d.%03dZ", 1 + s / 86400, s / 3600 % 24, s / 60 % 60, s % 60, ms % 1000)
				printf "%s host-%d GET /orders/%d status=200 took=%dms\n", time, random(40), i, random(900) > (random(files) ".log")
			}
		}'
	sync # or the first runs would share the machine with the writing of their input
}

# race TITLE 'FLAGS OF RESEQ' 'FLAGS OF SORT' ['FLAGS FOR THE CHECK'] prints a row of the table.
# sort is fastest if it compares whole lines, but then puts equal times in another order. So the check may have its own flags.
# shellcheck disable=SC2086 # the flags are split on purpose
race() {
	rm -f ./*.times
	sort ${4:-$3} ./*.log >expected
	for ((round = 0; round < rounds; round++)); do
		/usr/bin/time -a -o reseq.times -f '%e %U %S %M' ./reseq sort $2 ./*.log >out 2>reseq.err || fail "$(cat reseq.err)"
		cmp -s out expected || fail "$1: the output is wrong"
		rm out
		/usr/bin/time -a -o sort.times -f '%e %U %S %M' sort $3 ./*.log >out
		rm out
	done
	echo "| $1 | \`sort $3\` | $(figures reseq.times) | $(figures sort.times) |"
}

figures() {
	sort -n "$1" | awk '{ wall[NR] = $1; cpu[NR] = $2 + $3; if ($4 > peak) peak = $4 }
		END { m = int((NR + 1) / 2); printf "%.2f s (CPU %.2f s), %.0f MB", wall[m], cpu[m], peak * 1024 / 1e6 }'
}

echo "| Input | Against | reseq sort | sort |"
echo "|---|---|---|---|"
generate date 0 4
race "RFC 3339, 4 sorted files" "" "-m" "-s -k1,1 -m"
generate number 0 4
race "Numbers, 4 sorted files" "" "-m" "-s -n -m"
generate date 1000 1
race "RFC 3339, up to 1 s late" "" "-s -k1,1"
generate number 1000 1
race "Numbers, up to 1 s late" "" "-s -k1,1"
race "The same" "" "-s -n"
race "The same, with \`--lateness 1s\`" "--lateness 1s" "-s -k1,1"
generate number 100000000 1
race "Numbers, shuffled" "" "-s -k1,1"
