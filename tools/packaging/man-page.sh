#!/bin/sh
# Prints the man page for a program's reference: man-page.sh docs/PROGRAM.md VERSION
#
# The reference opens with "# PROGRAM" and a paragraph of summary, which become the NAME section.
# The page has @DOCDIR@ and @REC_NAME@ for `make install` to fill in.
set -eu

if ! command -v lowdown >/dev/null; then
	echo "Man pages are made with lowdown, which is missing: apt-get install lowdown" >&2
	exit 1
fi

reference=$1 version=$2
program=$(basename "$reference" .md)

# Text is not hyphenated or justified, which would break option names.
awk -v program="$program" -f "$(dirname "$0")/man-page.awk" "$reference" |
	lowdown -s -Tman --out-no-smarty --parse-no-metadata --parse-no-super --nroff-nolinks \
		-M "title=$(echo "$program" | tr '[:lower:]' '[:upper:]')" -M section=1 \
		-M "source=perf2sql $version" -M "volume=perf2sql manual" \
		-M "date=$(date -u -r "$reference" +%F)" |
	sed '/^\.TH/a .nr HY 0\n.nh\n.ad l'
