#!/bin/bash
# Installs a recent PyTorch from conda-forge for "go test -tags conda ./test/torch", unless it is there already.
set -euo pipefail

tools=${JOBCRASH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jobcrash}
"$(dirname "$0")/../lab/forge.sh" "$tools/torch" --relocate-prefix /run/lab/torch pytorch-cpu python=3.12 numpy
