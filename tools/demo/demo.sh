#!/bin/sh
# demo.sh BUILD: records BUILD/demo/shop, converts the recording, and asks for the hottest functions.
#
# shop.rec stands in where the kernel forbids recording. It is a run of the same program, statically
# linked, under `rec --call-graph none`. `recfile pack` added its symbol table; it holds no code.
set -eu

shipped=$(realpath "$(dirname "$0")/shop.rec")
build=$1
PATH=$(realpath "$build/bin"):$PATH
cd "$build/demo"

# What rec exits with when it is the one that failed.
rec_failed=125
query='SELECT function, self_samples, round(self_percent, 1) AS percent
    FROM profile ORDER BY self_samples DESC LIMIT 10'

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

status=0
show rec --call-graph dwarf ./shop || status=$?
if [ "$status" -eq "$rec_failed" ]; then
	printf '\n%s\n' "Recording is not possible here; the lines above say why, and how to allow it." \
		"The demo goes on with a recording of the same program that comes with the source."
	cp "$shipped" perf.rec
elif [ "$status" -ne 0 ]; then
	exit "$status"
fi

show perf2sql
printf '\n$ sqlite3 perf.db "%s"\n' "$query"
sqlite3 -header -column perf.db "$query"

cat <<EOF

The database is $build/demo/perf.db. Without SQL:

  $build/bin/perfq -i $build/demo/perf.db
  $build/bin/perfq tree -i $build/demo/perf.db
  $build/bin/perfq flame -i $build/demo/perf.db -o $build/demo/flame.html
EOF
