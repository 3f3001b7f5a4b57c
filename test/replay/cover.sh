#!/bin/bash
# Usage: cover.sh PROFILE
# Runs the replay tests alone, and fails if they reach under 85% of the judge's statements.
# The log formats count apart: most are of programs that the lab does not have.
set -euo pipefail
mkdir -p "$(dirname "$1")"
go test -count=1 -run '^TestReplay' -coverpkg ./internal/analysis/... -coverprofile "$1" ./internal/analysis/... ./internal/output/render |
	sed -E '/^\t|^coverage/d; s/\tcoverage: .*//'
awk 'NR > 1 { size[$1] = $2; if ($3) hit[$1] = $2 }
	END {
		for (block in size) { part = block ~ /\/joblog\// ? "formats" : "judge"; all[part] += size[block]; met[part] += hit[block] }
		printf "The replay tests reach %.1f%% of the judge, and %.1f%% of the log formats.\n",
			100 * met["judge"] / all["judge"], 100 * met["formats"] / all["formats"]
		exit met["judge"] < 0.85 * all["judge"]
	}' "$1"
