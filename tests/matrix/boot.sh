#!/bin/bash
# Runs a command under another kernel, in QEMU's software emulation, and exits with its status.
#   boot.sh x86_64|aarch64|aarch64-full KERNEL_ROOT ROOT COMMAND...
# KERNEL_ROOT holds a Debian kernel and a static busybox. The guest has only loopback. It can read
# ROOT's /usr and /etc, the working directory and the directories in $SHARED, and write to none.
# With $SYSTEMD set, ROOT's systemd is the first process, and the command is one of its services.
set -euo pipefail

machine=$1 architecture=${1%-*} kernel_root=$2 root=$3
shift 3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
image=$scratch/image
kernel=$(echo "$kernel_root"/boot/vmlinuz-*)

declare -A machines=(
	[x86_64]="-machine q35 -cpu Nehalem"
	# With signed return addresses, by an algorithm that is quick to emulate.
	[aarch64]="-machine virt -cpu max,pauth-impdef=on,sve=off"
	# Also with scalable vectors and memory tags, which are slow to emulate.
	[aarch64-full]="-machine virt,mte=on -cpu max,pauth-impdef=on,sve-max-vq=2"
)
declare -A consoles=([x86_64]=ttyS0 [aarch64]=ttyAMA0)
# A checkout may be under /tmp, and the modules that the guest needs are loaded already.
systemd_options="systemd.firstboot=off systemd.mask=tmp.mount systemd.mask=systemd-modules-load.service"
read -ra options <<<"${machines[$machine]}"

share() {
	local tag=share${#options[@]}

	options+=(-virtfs "local,path=$1,mount_tag=$tag,security_model=none,readonly=on,multidevs=remap")
	echo "$tag $2" >>"$image/shares"
}

add_modules() {
	local release=${kernel##*/vmlinuz-}

	[[ -f $kernel_root/lib/modules/$release/modules.dep.bin ]] || depmod -b "$kernel_root" "$release"
	modprobe -d "$kernel_root" -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p overlay |
		awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
		while read -r order module; do
			xz -dcf "$module" >"$image/modules/$order-$(basename "$module" .xz)"
		done
}

mkdir -p "$image/modules"
cp "$(find "$kernel_root"/{,usr/}bin/busybox -print -quit 2>/dev/null)" "$image"
cp "$(dirname "$0")/init.sh" "$image/init"
add_modules
share "$root/usr" /usr
share "$root/etc" /etc
for directory in "$PWD" ${SHARED:-}; do
	share "$directory" "$directory"
done
[[ -z ${SYSTEMD:-} ]] || cp "$(dirname "$0")/guest.service" "$image"
echo "cd ${PWD@Q} && ${*@Q}" >"$image/command"
(cd "$image" && find . | cpio --quiet -o -H newc) >"$scratch/initrd"

timeout --foreground "${BOOT_SECONDS:-3600}" "qemu-system-$architecture" "${options[@]}" -accel tcg \
	-smp 2 -m 3G -nodefaults -nic none -display none -no-reboot -serial stdio \
	-kernel "$kernel" -initrd "$scratch/initrd" \
	-append "console=${consoles[$architecture]} quiet panic=-1 mitigations=off $systemd_options" </dev/null |
	sed -u 's/\r$//' | tee "$scratch/console"
grep -qx 'guest: exit status 0' "$scratch/console"
