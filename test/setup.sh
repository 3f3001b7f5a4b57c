#!/bin/bash
# Installs what the demo or the tests need on Debian or Ubuntu, and nothing
# that is there already. Usage: test/setup.sh demo|test|bench|packages|arm64 [--dry-run]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=${JOBCRASH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jobcrash}
level=${1:-}

packages=(gcc g++ make libc6-dev iproute2 slurmd slurmctld slurm-client
	slurm-wlm-basic-plugins libslurm-dev munge mpich libmpich-dev)
vm_packages=(qemu-system-x86 busybox-static cpio kmod e2fsprogs xz-utils zstd)
test_packages=(openmpi-bin libopenmpi-dev libpmix-dev python3-mpi4py python3-dev python3-torch default-jdk-headless gfortran
	gdb gdb-multiarch elfutils debuginfod dwz debugedit file clang llvm libc6-dbg strace libarchive-tools unzip shellcheck lz4 secilc
	qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross chromium fonts-dejavu-core node-typescript rpm charliecloud
	squashfs-tools systemd dbus procps nfs-kernel-server)
go_tools=(github.com/versity/versitygw/cmd/versitygw@v1.8.0)
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
linter=2.12.2
# By folder under $tools. Each needs no other package: the tests import only Python's built-in modules.
declare -A forge=()

die() {
	echo "setup: $*" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# The same rule as vm.Needed.
demo_needs_vm() {
	[ "${JOBCRASH_LAB_VM:-}" = 1 ] || grep -qE '^[|@]|/' /proc/sys/kernel/core_pattern
}

has_package() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

has_go_tool() {
	local path=${1%@*}
	[ "$(go version -m "$tools/bin/${path##*/}" 2>/dev/null | awk '$1 == "mod" { print $3 }')" = "${1#*@}" ]
}

case $level in
demo)
	vm=false
	if demo_needs_vm; then vm=true; fi
	;;
packages)
	vm=false
	if demo_needs_vm; then vm=true; fi
	packages+=(git rpm systemd man-db)
	go_tools+=("$nfpm")
	;;
arm64)
	vm=false
	packages+=(qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross gdb-multiarch cpio kmod e2fsprogs xz-utils)
	go_tools=("$nfpm")
	;;
test | bench)
	vm=true
	if [ "$level" = bench ]; then packages+=(lammps time); fi
	packages+=("${test_packages[@]}")
	go_tools+=("$nfpm")
	if [ -n "${CI:-}" ] || command -v micromamba >/dev/null; then
		forge=([linter]="golangci-lint=$linter" [apptainer]=apptainer [python/3.9]='python=3.9' [python/3.10]='python=3.10' [python/3.12]='python=3.12'
			[python/3.13]='python=3.13.*=*_cp313' [python/3.13t]='python=3.13.*=*_cp313t' [python/3.14]='python=3.14.*=*_cp314'
			[sysroot/amd64]='sysroot_linux-64=2.28')
	else
		echo "setup: micromamba is not on PATH, so no Python but the system's will be tested"
		go_tools+=("github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$linter")
	fi
	;;
*) die "usage: $0 demo|test|bench|packages|arm64 [--dry-run]" ;;
esac
command -v dpkg-query >/dev/null || die "this needs Debian or Ubuntu"
command -v go >/dev/null || die "this needs Go on PATH"
if $vm; then packages+=("${vm_packages[@]}"); fi

missing_packages=() missing_tools=() missing_forge=() missing_kernel=false
for package in "${packages[@]}"; do
	has_package "$package" || missing_packages+=("$package")
done
for tool in "${go_tools[@]}"; do
	has_go_tool "$tool" || missing_tools+=("$tool")
done
# The image is named after its recipe, so that changing the recipe renews it.
image=$tools/vm-$(sha256sum <"$here/lab/vm/image.sh" | cut -c 1-12)
if $vm && [ ! -d "$image" ]; then missing_kernel=true; fi
missing_coredump=false
if [ "$level" = test ] && [ ! -e "$tools/systemd-coredump/coredump.conf" ]; then missing_coredump=true; fi
for name in "${!forge[@]}"; do
	grep -qsF -- "${forge[$name]}" "$tools/$name/installed" || missing_forge+=("$name")
done

if [ ${#missing_packages[@]} -gt 0 ]; then
	echo "setup: will install with apt, starting and enabling no service: ${missing_packages[*]}"
fi
if [ ${#missing_tools[@]} -gt 0 ]; then
	echo "setup: will build into $tools/bin: ${missing_tools[*]}"
fi
if $missing_kernel; then
	echo "setup: will unpack a kernel for the test VM into $image, without installing it"
fi
if $missing_coredump; then
	echo "setup: will unpack systemd-coredump for the test VM into $tools, without installing it"
fi
if [ ${#missing_forge[@]} -gt 0 ]; then
	echo "setup: will install from conda-forge into $tools: ${missing_forge[*]}"
fi
if [ "${2:-}" = --dry-run ]; then exit 0; fi

# Most of the S3 server is clients for clouds and queues, which the tests never run.
build_tools() {
	local flags=() owner
	for owner in aws Azure AzureAD hashicorp segmentio nats-io; do
		flags+=("-gcflags=github.com/$owner/...=-N -l -dwarf=false")
	done
	for tool in "${missing_tools[@]}"; do
		CGO_ENABLED=0 GOGC=400 GOBIN=$tools/bin go install -trimpath -ldflags=-w "${flags[@]}" "$tool"
	done
}

# The compiler can use the CPUs that the installers leave idle.
mkdir -p "$tools/bin"
build_tools &
trap wait EXIT
for name in "${missing_forge[@]}"; do
	options=(--no-deps)
	# Apptainer needs its FUSE helpers, and must know the path at which the lab mounts it.
	if [ "$name" = apptainer ]; then options=(--relocate-prefix /run/lab/apptainer); fi
	# contrib/packages/compiler.sh asks for EL8's glibc in just this way, with the kernel's headers.
	if [ "$name" = sysroot/amd64 ]; then options=(); fi
	"$here/lab/forge.sh" "$tools/$name" "${options[@]}" "${forge[$name]}"
	if [ "$name" = linter ]; then ln -sf ../linter/bin/golangci-lint "$tools/bin/"; fi
done
if [ ${#missing_packages[@]} -gt 0 ] || $missing_kernel || $missing_coredump; then
	as_root apt-get update -qq
fi
if [ ${#missing_packages[@]} -gt 0 ]; then
	as_root "$here/lab/install-packages.sh" "${missing_packages[@]}"
fi
if $missing_kernel; then
	"$here/lab/vm/image.sh" "$image"
fi
if $missing_coredump; then
	"$here/lab/vm/coredump.sh" "$tools/systemd-coredump"
fi
wait $!
