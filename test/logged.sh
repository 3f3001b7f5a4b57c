#!/bin/bash
# Usage: logged.sh FILE go test ...
# Keeps the output in FILE, and ends a failed run with the first lines of each
# failure, which are otherwise lost among the cluster's logs.
set -uo pipefail
log=$1
shift

"$@" 2>&1 | tee "$log" && exit

echo "Failures in brief; $log has the rest:"
awk '/--- FAIL|^panic:/ { left = 8 }
	/testing\.go:|^FAIL/ { left = 0 }
	left-- > 0 { $1 = $1; print substr($0, 1, 160) }' "$log"
exit 1
