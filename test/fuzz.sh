#!/bin/bash
# Runs every fuzz target, one a CPU, each for FUZZTIME and within FUZZMEMORY bytes.
# Usage: test/fuzz.sh [PATTERN]. A failing input is left in its package's testdata.
set -euo pipefail
cd "$(dirname "$0")/.."

fuzz() {
	local package=$1 target=$2 log
	# The memory limit is put on the test, not on the compiler.
	if log=$(go test -exec "prlimit --data=${FUZZMEMORY:-2000000000}" -run '^$' -fuzz "^$target\$" \
		-fuzztime "${FUZZTIME:-10m}" -fuzzminimizetime 10x -parallel 1 "$package" 2>&1); then
		echo "ok   $package $target $(grep -o 'execs: [0-9]*' <<<"$log" | tail -n 1)"
	else
		printf 'FAIL %s %s\n%s\n' "$package" "$target" "$(tail -n 60 <<<"$log")"
		return 1
	fi
}
export -f fuzz

# shellcheck disable=SC2016 # the inner shell expands them
grep -rHo --include='*_test.go' '^func Fuzz\w*' . | sed 's|/[^/]*:func | |' | grep -e "${1:-}" |
	xargs -L 1 -P "$(nproc)" bash -c 'fuzz "$0" "$1"'
