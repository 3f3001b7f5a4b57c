#!/bin/bash
# Installs into DIR the versions of Python that Debian lacks, from conda-forge.
# Usage: test/lab/python.sh DIR
set -euo pipefail
umask 022

if ! command -v micromamba >/dev/null; then
	echo "python.sh: this needs micromamba on PATH. It is one static program: take bin/micromamba" \
		"from conda-forge's package of that name, or follow the mamba project's installation guide." >&2
	exit 1
fi

# The tests import only built-in modules, so they need no other package.
install_python() {
	rm -rf "$1"
	micromamba create --yes --no-pyc --no-deps --override-channels --channel conda-forge --prefix "$1" "$2" >/dev/null
}

install_python "$1/3.12" 'python=3.12'
install_python "$1/3.13" 'python=3.13.*=*_cp313'
install_python "$1/3.13t" 'python=3.13.*=*_cp313t'
sha256sum <"$0" >"$1/installed"
