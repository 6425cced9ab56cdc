#!/bin/sh
# Fails if a folder uses something that its layer forbids (docs/architecture.md).
set -eu

status=0

# forbid REASON PATTERN FOLDER [GREP OPTIONS]
forbid() {
	reason=$1 pattern=$2 folder=$3
	shift 3
	if grep -rnE --include='*.[ch]' "$@" "$pattern" "$folder"; then
		echo "$folder: $reason" >&2
		status=1
	fi
}

elf_or_sql='#include <(sqlite3|libelf|gelf|elfutils/|dwarf)'

forbid "uses another part" '#include "(recorder|converter|tools)/' libformat
forbid "knows symbols or SQL" "$elf_or_sql" libformat
forbid "prints, exits or opens events" \
	'\b(f?printf|f?puts|perror|exit|abort|assert)\(|(SYS|NR)_perf_event_open' libformat \
	--exclude-dir=cli
forbid "uses another part" '#include "(converter|tools)/' recorder
forbid "knows symbols or SQL" "$elf_or_sql" recorder
forbid "uses another part" '#include "(recorder|tools)/' converter
forbid "only tables/ knows SQL" '#include <sqlite3' converter --exclude-dir=tables
forbid "uses another part" '#include "(recorder|converter|tools/perfq)/' tools/recfile
forbid "knows symbols or SQL" "$elf_or_sql" tools/recfile
forbid "reads more than the database" \
	'#include "(libformat/(binary|container|perfdata|reader|record)|recorder|converter|tools/recfile)/' \
	tools/perfq

exit $status
