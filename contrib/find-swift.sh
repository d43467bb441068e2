#!/bin/bash
# Prints the directory that holds swiftc. With --install, first installs the distribution's Swift if
# there is no other.
set -euo pipefail
shopt -s nullglob

find_swiftc() {
	command -v swiftc && return
	# sudo replaces PATH, so look where the caller's toolchain is likely to be.
	local home=$HOME candidate
	[[ -n ${SUDO_USER:-} ]] && home=$(getent passwd "$SUDO_USER" | cut -d: -f6)
	for candidate in {/opt,/usr/local,/usr/share,"$home"}/swift*/usr/bin/swiftc \
		"$home"/.local/share/swiftly/toolchains/*/usr/bin/swiftc; do
		[[ -x $candidate ]] && echo "$candidate" && return
	done
	return 1
}

if [[ ${1:-} == --install && $EUID == 0 ]] && ! find_swiftc >/dev/null &&
	command -v apt-get >/dev/null; then
	apt-get update -q >&2
	if apt-cache show swiftlang >/dev/null 2>&1; then
		DEBIAN_FRONTEND=noninteractive apt-get install -y -q swiftlang >&2
	fi
fi

if ! swiftc=$(find_swiftc); then
	cat >&2 <<-'END'
		This needs a Swift toolchain, and none was found.
		  Debian 13 and Ubuntu 24.04 or newer: sudo apt-get install swiftlang
		  Elsewhere: follow https://www.swift.org/install/linux/
		  If you have one that sudo's PATH hides: sudo env "PATH=$PATH" make ...
	END
	exit 1
fi
[[ ${1:-} != --install ]] || "$(dirname "$0")/packages.sh" install swift >&2
# Debian links only some of the toolchain's programs into /usr/bin.
resolved=$(dirname "$(readlink -f "$swiftc")")
[[ ! -x $resolved/swiftc ]] || swiftc=$resolved/swiftc
dirname "$swiftc"
