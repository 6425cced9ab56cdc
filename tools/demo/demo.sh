#!/bin/sh
# demo.sh BUILD: records the system's sqlite3 in BUILD/demo, and shows where its time goes.
#
# shop.rec stands in where the kernel forbids recording. It is a run of shop.sql in a static SQLite
# under `rec --call-graph none`, since stacks could not be unwound without that very program.
# `recfile pack` added its symbol table; it holds no code.
set -eu

here=$(realpath "$(dirname "$0")")
build=$1
PATH=$(realpath "$build/bin"):$PATH
mkdir -p "$build/demo"
cd "$build/demo"

# What rec exits with when it is the one that failed.
rec_failed=125
query='SELECT function, self_samples, round(self_percent, 1) AS percent
    FROM profile WHERE function IS NOT NULL ORDER BY self_samples DESC LIMIT 10'

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

status=0
printf '\n$ rec sqlite3 <tools/demo/shop.sql\n'
rec sqlite3 <"$here/shop.sql" || status=$?
if [ "$status" -eq 0 ]; then
	show perf2sql
	show perfq tree --min-percent 5
elif [ "$status" -eq "$rec_failed" ]; then
	printf '\n%s\n' "Recording is not possible here; the lines above say why, and how to allow it." \
		"The demo goes on with a recording that comes with the source: the same work, without stacks."
	cp "$here/shop.rec" perf.rec
	show perf2sql
else
	exit "$status"
fi

printf '\n$ sqlite3 perf.db "%s"\n' "$query"
sqlite3 -header -column perf.db "$query"

cat <<EOF

The database is $build/demo/perf.db. Try also:

  $build/bin/perfq -i $build/demo/perf.db
  $build/bin/perfq callees sqlite3VdbeExec -i $build/demo/perf.db
  $build/bin/perfq flame -i $build/demo/perf.db -o $build/demo/flame.html
EOF
