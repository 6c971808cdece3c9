#!/usr/bin/env bash
# Runs all tests. Needs only Go: a test that needs a server says how to start it, and is skipped.
# Arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
go test "$@" ./...
go test "$@" -tags explore -run 'Explored|Interleaving|PlantedBugs' ./engine ./engine/internal/handoff
# One package at a time, so that no test's restart of a broker starves another's.
go -C adapters test -p 1 "$@" ./...
[[ -n ${RESEQ_KAFKA-} ]] || echo 'To test the adapters on real servers: scripts/servers.sh up && eval "$(scripts/servers.sh env)"'
[[ -d ${RESEQ_TRACES:-../shared/traces} ]] || echo 'The tests on recorded traces were skipped: see "Traces in the tests" in docs/traces.md'
