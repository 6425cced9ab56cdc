#!/bin/sh
# Prints the man page for a program's reference: man-page.sh docs/PROGRAM.md VERSION
#
# The reference opens with "# PROGRAM" and a paragraph of summary, which become the NAME section.
set -eu

if ! command -v lowdown >/dev/null; then
	echo "Man pages are made with lowdown, which is missing: apt-get install lowdown" >&2
	exit 1
fi

reference=$1 version=$2
program=$(basename "$reference" .md)

# Headings move up a level. A link to another page keeps its text, since there is nothing to click.
# Text is not hyphenated or justified, which would break option names and narrow table cells.
awk -v program="$program" '
	NR == 1 { printf "# NAME\n\n%s - ", program; next }
	!begun && !NF { next }
	{ begun = 1 }
	/^```/ { in_code = !in_code; print; next }
	in_code { print "    " $0; next }
	/^## / { print "#" toupper(substr($0, 3)); next }
	/^###/ { sub(/^#/, "") }
	{ print }
' "$reference" |
	lowdown -s -Tman --out-no-smarty --parse-no-metadata --parse-no-super --nroff-nolinks \
		-M "title=$(echo "$program" | tr '[:lower:]' '[:upper:]')" -M section=1 \
		-M "source=perf2sql $version" -M "volume=perf2sql manual" \
		-M "date=$(date -u -r "$reference" +%F)" |
	sed '/^\.TH/a .nr HY 0\n.nh\n.ad l'
