#!/bin/bash
# Usage: run.sh FILE go test ...
# Runs benchmarks, keeps their output in FILE, and ends with the rows that have a target as one table.
set -uo pipefail
log=$1
shift

"$@" 2>&1 | tee "$log"
status=$?

echo
{
	printf 'Work\tBaseline\tFigure\tNoise\tPairs\tTarget\tOutcome\n'
	sed -n 's/^row\t//p' "$log"
} | LC_ALL=C.UTF-8 column -t -s $'\t'
exit $status
