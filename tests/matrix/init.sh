#!/busybox sh
# shellcheck shell=dash
# A guest's first process: puts a root together from boot.sh's shares, and runs its command there.
set -e
/busybox mkdir -p /bin /new
/busybox --install -s /bin

for module in /modules/*; do
	insmod "$module"
done
mount -t tmpfs -o mode=755 tmpfs /new
cd /new
mkdir -m 1777 dev proc sys tmp
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
mount -t devtmpfs devtmpfs dev
mount -t proc proc proc
mount -t sysfs sysfs sys
mkdir dev/pts
mount -t devpts devpts dev/pts
ln -s /proc/self/fd dev/fd
ip link set lo up
while read -r tag directory; do
	mkdir -p ".$directory"
	mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 "$tag" ".$directory"
done </shares
cp /busybox /command .
# Tests that change the system look for it.
touch guest

cat >main <<-'END'
	export PATH=/usr/sbin:/usr/bin LANG=C.UTF-8
	/busybox sh /command </dev/null 2>&1
	echo "guest: exit status $?"
	/busybox sleep 1
	/busybox reboot -f
END
[ -f /guest.service ] || exec switch_root /new /busybox sh /main

mkdir run
mount -t tmpfs -o mode=755 tmpfs run
mkdir -p run/systemd/system
cp /guest.service run/systemd/system
exec switch_root /new /usr/lib/systemd/systemd --unit=guest.service
