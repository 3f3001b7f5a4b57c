#!/bin/bash
# Installs packages from conda-forge into a prefix, unless the same were asked for before.
# Usage: test/lab/forge.sh PREFIX ARGUMENT..., with arguments for "micromamba create".
set -euo pipefail
umask 022

prefix=$1
shift
[ "$(cat "$prefix/installed" 2>/dev/null)" != "$*" ] || exit 0
if ! command -v micromamba >/dev/null; then
	echo "forge.sh: this needs micromamba on PATH. It is one static program: take bin/micromamba" \
		"from conda-forge's package of that name, or follow the mamba project's installation guide." >&2
	exit 1
fi
echo "forge.sh: installing into $prefix: $*"
rm -rf "$prefix"
micromamba create --yes --no-pyc --override-channels --channel conda-forge --prefix "$prefix" "$@" >/dev/null
echo "$*" >"$prefix/installed"
