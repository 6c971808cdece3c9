#!/usr/bin/env bash
# Pushes a billion messages, or MESSAGES, through a concurrent engine from eight
# goroutines. It checks the order and value of each, and that memory stays flat.
#
#   scripts/soak.sh [MESSAGES]
set -euo pipefail
source "$(dirname "$0")/common.sh"

[[ ${1-} != -h && ${1-} != --help ]] || usage
[[ ${1-10} =~ ^[1-9][0-9]+$ ]] || fail "MESSAGES is $1; use a whole number from 10"
exec go -C "$root" test ./engine -run '^TestSoak$' -count 1 -timeout 0 -v -soak "${1-1000000000}"
