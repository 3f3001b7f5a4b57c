#!/bin/bash
# Installs MinIO, the second S3 server, from conda-forge unless it is there.
set -euo pipefail

tools=${JOBCRASH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jobcrash}

if [ ! -x "$tools/minio/bin/minio" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "minio.sh: this needs micromamba on PATH; the mamba project's installation guide says how to get it." >&2
		exit 1
	fi
	echo "minio.sh: installing minio-server into $tools/minio"
	micromamba create --yes --override-channels --channel conda-forge --prefix "$tools/minio" minio-server >/dev/null
fi
mkdir -p "$tools/bin"
ln -sf ../minio/bin/minio "$tools/bin/minio"
