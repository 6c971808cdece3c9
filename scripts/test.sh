#!/usr/bin/env bash
# Runs all tests. Needs only Go. Arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
go test "$@" ./...
go test "$@" -tags explore -run 'Explored|Interleaving|PlantedBugs' ./engine ./engine/internal/handoff
