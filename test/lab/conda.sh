#!/bin/bash
# Installs the MPI builds of conda.go from conda-forge, a prefix each, unless
# they are there already.
set -euo pipefail

tools=${JOBCRASH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jobcrash}

# The lab's users may be unable to enter the cache, so the lab mounts each
# prefix elsewhere, and that is the path that the files must know.
install_build() {
	"$(dirname "$0")/forge.sh" "$tools/mpi/$1" --relocate-prefix "/run/lab/mpi/$1" "${@:2}"
}

install_build mvapich mvapich=4.1
install_build mpich5 mpich=5 mpi4py
install_build openmpi5 openmpi=5 mpi4py
install_build intel impi_rt=2021 mpi4py
install_build mpich40 'mpich=4.0.*=h*'
install_build mpich42 'mpich=4.2.*=h*'
