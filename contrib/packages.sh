#!/bin/bash
# The Debian packages that each job needs.
#   packages.sh install GROUP...   installs those that are missing
#   packages.sh check GROUP...     only names them; building goes on, as they may be there by other means
#   packages.sh list GROUP...      names them all
set -euo pipefail

declare -A groups=(
	[build]="binutils gcc g++ libc6-dev clang bpftool libbpf-dev libbpfcc-dev libelf-dev libcapstone-dev
		libjson-c-dev uthash-dev libdw-dev zlib1g-dev libncurses-dev libjs-chart.js node-d3-hierarchy"
	[unit]="libcriterion-dev"
	[test]="heaptrack python3-pytest python3-pytest-xdist python3-pytest-rerunfailures
		python3-pyelftools python3-prometheus-client
		bpftrace gdb valgrind git mount strace sudo tmux util-linux libcap2-bin
		libjemalloc-dev libmimalloc-dev libtcmalloc-minimal4 musl-tools
		python3-seccomp golang-github-containers-common
		libblocksruntime0 bash-completion man-db mandoc zsh
		libglib2.0-dev gstreamer1.0-tools gobjc unar"
	# Other people's readers of what rcprobe writes.
	[formats]="chromium chromium-driver python3-selenium golang-go libdevel-nytprof-perl graphviz
		visualvm prometheus prometheus-node-exporter systemd gcc-i686-linux-gnu libc6-dev-i386-cross lib32z1-dev"
	[fuzz]="clang libclang-rt-dev gdb python3 libglib2.0-dev gstreamer1.0-tools gobjc unar
		libjemalloc2 libmimalloc-dev musl-tools"
	[bench]="chromium bpfcc-tools linux-headers-$(dpkg --print-architecture 2>/dev/null || true) libjemalloc2
		bpftrace linux-perf python3 gdb heaptrack libglib2.0-dev gstreamer1.0-tools gobjc unar"
	[matrix]="mmdebstrap debian-archive-keyring qemu-system-x86 cpio kmod xz-utils
		g++-aarch64-linux-gnu python3-pytest libjemalloc2 libmimalloc-dev"
	[arm64]="g++-aarch64-linux-gnu qemu-user mmdebstrap debian-archive-keyring"
	[lint]="clang-format clang-tidy libclang-rt-dev shellcheck flake8 mypy libcriterion-dev libglib2.0-dev
		eslint node-typescript"
	# What a toolchain from swift.org links to.
	[swift]="libcurl4 libncurses6 libsqlite3-0 libxml2"
	[demo]="gstreamer1.0-tools"
	[deb]="dpkg-dev"
	[static]="libbz2-dev liblzma-dev libzstd-dev"
	[install]="buildah debootstrap lintian locales"
)

action=$1
shift
if [[ $action == list ]]; then
	for group in "$@"; do
		echo "${groups[$group]}"
	done
	exit
fi
command -v dpkg-query >/dev/null || exit 0

installed=$(dpkg-query -W -f ' ${db:Status-Status}:${Package} ')
missing=()
for group in "$@"; do
	for package in ${groups[$group]}; do
		[[ $installed == *" installed:$package "* ]] || missing+=("$package")
	done
done
((${#missing[@]})) || exit 0

if [[ $action == install && $EUID == 0 ]]; then
	apt-get update -q
	DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
	# Debian starts these on every interface. The tests start their own, on loopback.
	for package in "${missing[@]}"; do
		[[ $package != prometheus* || ! -d /run/systemd/system ]] || systemctl disable --now "$package"
	done
else
	echo "Packages are missing. Install them with: sudo apt-get install ${missing[*]}" >&2
	[[ $action == check ]]
fi
