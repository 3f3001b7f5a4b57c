#!/bin/bash
# Makes a deb and an rpm of what was installed under ROOT with PREFIX=/usr.
# Usage: contrib/packages/build.sh ROOT OUTPUT
set -euo pipefail
umask 022

mkdir -p "$2"
here=$(cd "$(dirname "$0")" && pwd) output=$(cd "$2" && pwd)
cd "$1"

nfpm=(go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0)
if [ "$(go version -m "$(command -v nfpm)" 2>/dev/null | awk '$1 == "mod" { print $3 }')" = v2.48.0 ]; then nfpm=(nfpm); fi

built=$(usr/bin/jobcrash version)
version=$(awk 'NR == 1 { print $2 }' <<<"$built")
slurm=$(grep -oP 'for Slurm \K\d+\.\d+' <<<"$built")

# v1.2.0-rc1 must sort before v1.2.0, and v1.2.0-3-gabc123 after it. Before the
# first tag there is only a hash, which does not sort.
if [[ ! $version =~ ^v?[0-9]+\. ]]; then
	version=0.0.0-$(git -C "$here" rev-list --count HEAD 2>/dev/null || echo 0)-g$version
fi
PACKAGE_VERSION=$(sed -E 's/^v//; s/^([0-9.]+)-(alpha|beta|rc)/\1~\2/; s/-/+/; s/[^A-Za-z0-9+~]/./g' <<<"$version")
PACKAGE_RELEASE=${PACKAGE_RELEASE:-1}.slurm$slurm
PACKAGE_MAINTAINER=${PACKAGE_MAINTAINER:-jobcrash <root@localhost>}
PACKAGE_ARCH=$(go env GOARCH)
GLIBC=$(objdump -T usr/lib/jobcrash/*.so | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n 1)
export PACKAGE_VERSION PACKAGE_RELEASE PACKAGE_MAINTAINER PACKAGE_ARCH GLIBC

gzip -9nf usr/share/man/man1/*.1
cp "$here"/after-install.sh "$here"/before-removal.sh .
for format in deb rpm; do
	"${nfpm[@]}" package --config "$here/nfpm.yaml" --packager $format --target "$output"
done
