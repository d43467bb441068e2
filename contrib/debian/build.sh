#!/bin/bash
# Makes a package of the files that `make deb` has installed under BUILD/debian/rcprobe.
#   dpkg-architecture -c build.sh BUILD
set -euo pipefail
umask 022

here=$(realpath "$(dirname "$0")")
version=$(cut -sd'"' -f2 "$here/../../loader/base/version.h")
address=${DEBEMAIL:-$(git -C "$here" log -1 --format=%ce 2>/dev/null || echo root@localhost)}
maintainer="${DEBFULLNAME:-The rcprobe authors} <$address>"

# Debian's tools look for debian/ in the current directory.
cd "$1"
tree=debian/rcprobe
doc=$tree/usr/share/doc/rcprobe

sed "s|@MAINTAINER@|${maintainer//&/\\&}|" "$here/control" >debian/control
cat >debian/changelog <<END
rcprobe ($version) unstable; urgency=medium

  * Version $version.

 -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END

"$DEB_HOST_GNU_TYPE-strip" --remove-section=.comment --remove-section=.note $tree/usr/bin/rcprobe
gzip -9n $tree/usr/share/man/man1/*.1
gzip -9n <debian/changelog >$doc/changelog.gz
# What is compiled in comes with its own notices.
{
	cat $doc/LICENSE "$here/copyright"
	sed -n '2,/^\*\//p' /usr/include/uthash.h | sed '$d'
	printf '\nIts web page includes d3-hierarchy and Chart.js, under these notices:\n\n'
	cat /usr/share/doc/{node-d3-hierarchy,libjs-chart.js}/copyright
} >$doc/copyright
rm $doc/LICENSE
sed -i 's|](LICENSE)|](copyright)|' $doc/README.md

mkdir $tree/DEBIAN
dpkg-shlibdeps $tree/usr/bin/rcprobe
dpkg-gencontrol -P$tree -Vcompiled-in="$(
	dpkg-query -W -f '${source:Package} (= ${source:Version}), ' libbpfcc-dev uthash-dev \
		node-d3-hierarchy libjs-chart.js
)"
(cd $tree && find . -path ./DEBIAN -prune -o -type f -printf '%P\0' | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
chmod -R u=rwX,go=rX $tree
dpkg-deb --root-owner-group --build $tree .
