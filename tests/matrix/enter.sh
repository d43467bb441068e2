#!/bin/bash
# Runs a command in a root as a container would, in mount and PID namespaces of its own.
#   enter.sh ROOT COMMAND...
# The directories in $SHARED, and the working directory, keep their paths there.
set -euo pipefail

if [[ $$ != 1 ]]; then
	exec unshare --mount --pid --fork --kill-child "$0" "$@"
fi

root=$1 here=$PWD
shift
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
for directory in /dev /sys; do
	mount --rbind "$directory" "$root$directory"
done
for directory in "$here" ${SHARED:-}; do
	mkdir -p "$root$directory"
	mount --bind "$directory" "$root$directory"
done
cd "$root"
mount --move . /
exec chroot . env --chdir="$here" "$@"
