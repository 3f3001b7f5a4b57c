#!/bin/bash
# Installs the MPI builds of conda.go from conda-forge, a prefix each, unless
# they are there already.
set -euo pipefail
umask 022

tools=${JOBCRASH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jobcrash}

install_build() {
	local name=$1 prefix=$tools/mpi/$1
	shift
	[ "$(cat "$prefix/installed" 2>/dev/null)" != "$*" ] || return 0
	if ! command -v micromamba >/dev/null; then
		echo "conda.sh: this needs micromamba on PATH. It is one static program: take bin/micromamba" \
			"from conda-forge's package of that name, or follow the mamba project's installation guide." >&2
		exit 1
	fi
	echo "conda.sh: installing $* into $prefix"
	rm -rf "$prefix"
	# The lab's users may be unable to enter the cache, so the lab mounts each
	# prefix elsewhere, and that is the path that the files must know.
	micromamba create --yes --no-pyc --override-channels --channel conda-forge \
		--prefix "$prefix" --relocate-prefix "/run/lab/mpi/$name" "$@" >/dev/null
	echo "$*" >"$prefix/installed"
}

install_build mvapich mvapich=4.1
install_build mpich5 mpich=5 mpi4py
install_build openmpi5 openmpi=5 mpi4py
install_build intel impi_rt=2021 mpi4py
