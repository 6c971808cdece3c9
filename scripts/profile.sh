#!/usr/bin/env bash
# Profiles one benchmark, prints where the time or memory goes, and keeps the pprof file.
#
#   scripts/profile.sh [SOURCE] [FLAG...]
#
#   --buffer NAME   ring (default), btree, slice, map, heap or pion
#   --call NAME     Push (default) or PushBatch
#   --kind KIND     cpu (default) or mem
#   --benchtime D   how long to run (default: 5s)
#   --out DIR       where the profile goes (default: profiles)
#
# It also takes --value-size, and the settings, overrides and columns of `reseq compare`.
# SOURCE defaults to depth-64.
set -euo pipefail
source "$(dirname "$0")/common.sh"

own_flags="buffer call kind benchtime out"
buffer=ring call=Push kind=cpu benchtime=5s out=profiles
parse_args "$@"
((sources <= 1)) || fail "one SOURCE at a time"
((sources)) || bench_args+=(-source depth-64)
[[ $kind == cpu || $kind == mem ]] || fail "--kind is $kind; use cpu or mem"

mkdir -p "$out"
out=$(cd "$out" && pwd)
profile=$out/$call-$buffer-$kind.pprof
go -C "$root" test -c -o "$out/bench.test" ./bench
run_bench "$out/bench.test" "^Benchmark$call\$//buffer=$buffer\$" -test.benchtime "$benchtime" "-test.${kind}profile" "$profile"

# The focus leaves out generating and checking the input.
go tool pprof -top -nodecount 20 -focus '\(\*Workload\)\.Repeat' -relative_percentages "$out/bench.test" "$profile"
echo "Explore it with: go tool pprof -http localhost:0 $out/bench.test $profile"
