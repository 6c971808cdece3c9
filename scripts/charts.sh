#!/usr/bin/env bash
# Makes the README's charts again, in docs/charts. Run it on a quiet machine: one of them shows timings.
#
#   scripts/charts.sh [FLAG...]
#
# It takes the flags of `reseq report`, such as --rounds 30.
set -euo pipefail
source "$(dirname "$0")/common.sh"
[[ ${1-} != -h && ${1-} != --help ]] || usage

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
go -C "$root" run ./cmd/reseq report -o "$scratch/report.html" --svg "$scratch" "$@"
mkdir -p "$root/docs/charts"
cp "$scratch/speed.svg" "$scratch/drops.svg" "$root/docs/charts"
