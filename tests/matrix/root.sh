#!/bin/bash
# Makes a Debian root from $DEBIAN_MIRROR, or else from the mirror that apt uses here.
#   root.sh DIRECTORY SUITE ARCHITECTURE install|unpack PACKAGE...
# `unpack` runs nothing of the root's, so it suits kernels and other architectures.
set -euo pipefail

directory=$1 suite=$2 architecture=$3
variant=$([[ $4 == install ]] && echo apt || echo extract)
shift 4

# shellcheck disable=SC2016
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
if [[ -z $mirror ]]; then
	echo "apt knows no Debian mirror here. Run apt-get update, or set DEBIAN_MIRROR to one's URL." >&2
	exit 1
fi

# Under another name until it is whole, so that make does not take half a root for one.
rm -rf --one-file-system "$directory.part"
mkdir -p "$(dirname "$directory")"
mmdebstrap --variant="$variant" --arch="$architecture" --include="$*" \
	"$suite" "$directory.part" "$mirror"
[[ -e $directory.part/lib ]] || ln -s usr/lib "$directory.part"
mv "$directory.part" "$directory"
