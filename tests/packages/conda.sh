#!/bin/sh
# conda.sh FOLDER PACKAGE...: puts conda-forge's packages there, unless they already are.
set -eu

folder=$1
shift

if [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ]; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "Some tests get programs from conda-forge with micromamba, which is not on PATH." >&2
	echo "It is one static program: see \"Micromamba Installation\" in the Mamba manual, or run" >&2
	echo "\"conda install -c conda-forge micromamba\" if you have conda." >&2
	exit 1
fi

action=create
if [ -d "$folder/conda-meta" ]; then
	action=install
fi
echo "Installing $* into $folder"
micromamba "$action" --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
echo "$*" >"$folder/installed"
