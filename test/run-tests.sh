#!/bin/bash
# Usage: run-tests.sh FOLDER 'PATTERNS' go test ...
# Tests most packages with the race detector, and then those in which it has nothing to find:
# test/ runs the installed jobcrash, and the judge and its texts start no goroutine.
# Keeps the output in FOLDER/output, and ends a failed run with the start of each
# failure, which is otherwise lost among the cluster's logs.
set -uo pipefail
log=$1/output
read -ra patterns <<<"$2"
shift 2

packages=$(CGO_ENABLED=1 go list "${patterns[@]}") || exit
raceless='/test/|/internal/(analysis|output/render|output/share)'
mapfile -t raced < <(grep -vE "$raceless" <<<"$packages")
mapfile -t plain < <(grep -E "$raceless" <<<"$packages")

run() {
	local status=0
	[ ${#raced[@]} = 0 ] || CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 "$@" -race "${raced[@]}" || status=1
	[ ${#plain[@]} = 0 ] || "$@" "${plain[@]}" || status=1
	return $status
}

run "$@" 2>&1 | tee "$log" && exit

echo "Failures in brief; $log has the rest:"
awk '/--- FAIL|^panic:|DATA RACE/ { left = 1200 }
	/--- slurmctld|^FAIL/ { left = 0 }
	left > 0 && NF { $1 = $1; print substr($0, 1, left); left -= length }' "$log"
exit 1
