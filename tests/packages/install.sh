#!/bin/sh
# Installs whichever packages of the named lists are missing: install.sh build test
set -eu

here=$(dirname "$0")
wanted=$(for list in "$@"; do grep -v '^#' "$here/$list.txt"; done | sort -u)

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

echo "Installing missing packages:$missing" >&2
sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo
$sudo apt-get -qq -o DPkg::Lock::Timeout=600 update
# shellcheck disable=SC2086 # one word per package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=600 \
	install --no-install-recommends $missing >/dev/null
