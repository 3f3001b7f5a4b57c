#!/bin/bash
# Usage: run-tests.sh FOLDER 'PATTERNS' go test ...
# Tests the packages outside test/ with the race detector, and then those in it, which
# run the installed jobcrash. Keeps the output in FOLDER/output, and ends a failed run
# with the start of each failure, which is otherwise lost among the cluster's logs.
set -uo pipefail
log=$1/output
read -ra patterns <<<"$2"
shift 2

packages=$(CGO_ENABLED=1 go list "${patterns[@]}") || exit
mapfile -t units < <(grep -v /test/ <<<"$packages")
mapfile -t live < <(grep /test/ <<<"$packages")

run() {
	local status=0
	[ ${#units[@]} = 0 ] || CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 "$@" -race "${units[@]}" || status=1
	[ ${#live[@]} = 0 ] || "$@" "${live[@]}" || status=1
	return $status
}

run "$@" 2>&1 | tee "$log" && exit

echo "Failures in brief; $log has the rest:"
awk '/--- FAIL|^panic:|DATA RACE/ { left = 1200 }
	/--- slurmctld|^FAIL/ { left = 0 }
	left > 0 && NF { $1 = $1; print substr($0, 1, left); left -= length }' "$log"
exit 1
