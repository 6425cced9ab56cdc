#!/bin/sh
# Unpacks another architecture's Debian packages into a folder: sysroot.sh ARCH FOLDER PACKAGE...
# apt keeps its state in that folder, so this needs no root and changes nothing on the host.
set -eu

arch=$1
mkdir -p "$2/apt/lists/partial" "$2/apt/packages"
root=$(cd "$2" && pwd)
shift 2

foreign_apt() {
	apt-get -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" \
		-o "Dir::State::Lists=$root/apt/lists" -o Dir::State::status=/dev/null \
		-o "Dir::Cache=$root/apt" -o "APT::Sandbox::User=$(id -un)" "$@"
}

cd "$root/apt/packages"
# A source that lacks this architecture fails the update; the download shows whether it mattered.
foreign_apt update || true
foreign_apt download "$@"
for package in ./*.deb; do
	dpkg-deb -x "$package" "$root"
done
rm -rf "$root/apt"
