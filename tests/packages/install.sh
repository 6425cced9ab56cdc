#!/bin/sh
# Installs whichever packages of the named lists are missing: install.sh build test
# A user who cannot become root is told which they are, and the caller goes on without them.
set -eu

here=$(dirname "$0")
arch=$(dpkg --print-architecture 2>/dev/null || true)
# A list can have a second part, of what Debian has for one architecture only.
wanted=$(for list in "$@"; do
	cat "$here/$list.txt"
	[ ! -f "$here/$list-$arch.txt" ] || cat "$here/$list-$arch.txt"
done | grep -v '^#' | sort -u)

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian or Ubuntu. If a step fails, install your system's equivalents of:" >&2
	echo "$wanted" | xargs >&2
	exit 0
fi

missing=
for package in $wanted; do
	dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
		missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif ! command -v sudo >/dev/null; then
		return 1
	elif [ -t 0 ]; then
		sudo "$@"
	else
		sudo -n "$@"
	fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=600 "$@"
}

if ! as_root true; then
	echo "Going on without some packages. If a step fails for lack of one, have root run:" >&2
	echo "  apt-get install$missing" >&2
	exit 0
fi

echo "Installing missing packages:$missing" >&2
apt_get update
# shellcheck disable=SC2086 # one word per package
apt_get install --no-install-recommends $missing >/dev/null
