#!/bin/sh
# Packs what `make deb` has built into Debian packages: make-debs.sh OUTPUT_FOLDER VERSION
set -eu
umask 022

if ! command -v dpkg-gencontrol >/dev/null; then
	echo "Packages are made with dpkg-dev, which is missing: apt-get install dpkg-dev" >&2
	exit 1
fi

mkdir -p "$1"
output=$(realpath "$1") version=$2
source=$PWD
libdir=/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)

# dpkg's tools work on the folder "debian" of the current one.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")/debian" "$work"
cd "$work"
cat >debian/changelog <<END
perf2sql ($version) unstable; urgency=medium

  * Release $version.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R -r "$source/Makefile")
END

# package NAME MAKE_TARGET
package() {
	name=$1 root=$work/debian/$1

	make -s -C "$source" "$2" DESTDIR="$root" PREFIX=/usr LIBDIR="$libdir" \
		DOCDIR="/usr/share/doc/$name" UNITDIR=/lib/systemd/system REC_NAME=perfrec
	install -D -m 644 "$source/LICENSE" "$root/usr/share/doc/$name/copyright"
	gzip -9nc debian/changelog >"$root/usr/share/doc/$name/changelog.gz"
	find "$root" -path '*/man1/*' -exec gzip -9n {} +
	mkdir "$root/DEBIAN"

	if [ "$name" = libperfrec1 ]; then
		echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
		echo "libperfrec 1 libperfrec1 (>= $version)" >"$root/DEBIAN/shlibs"
	fi

	: >debian/substvars
	find "$root" -type f \( -path '*/usr/bin/*' -o -name '*.so.*' \) \
		-exec strip --strip-unneeded {} + -exec dpkg-shlibdeps --warnings=0 {} +
	dpkg-gencontrol -p"$name" -P"$root"
	dpkg-deb --root-owner-group --build "$root" "$output"
}

package perfrec install-recorder
package perf2sql install-tools
package libperfrec1 install-library
package libperfrec-dev install-headers
