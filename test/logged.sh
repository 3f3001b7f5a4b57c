#!/bin/bash
# Usage: logged.sh FILE go test ...
# Keeps the output in FILE, and ends a failed run with the start of each failure
# and of its jobs' output, which are otherwise lost among the cluster's logs.
set -uo pipefail
log=$1
shift

"$@" 2>&1 | tee "$log" && exit

echo "Failures in brief; $log has the rest:"
awk '/--- FAIL|^panic:/ { left = 1200 }
	/--- slurmctld|^FAIL/ { left = 0 }
	left > 0 && NF { $1 = $1; print substr($0, 1, left); left -= length }' "$log"
exit 1
