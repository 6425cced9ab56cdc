# Adds up gcovr's CSV by part, and fails if libformat's share of branches is below `floor`.

NR > 1 {
	split($1, folders, "/")
	part = folders[1] == "tools" ? folders[1] "/" folders[2] : folders[1]
	if (!(part in branches))
		parts[++count] = part
	lines[part] += $2
	lines_run[part] += $3
	branches[part] += $5
	taken[part] += $6
}

END {
	printf "%-16s %8s %8s %8s %8s\n", "part", "branches", "taken", "share", "of lines"
	for (i = 1; i <= count; i++) {
		part = parts[i]
		printf "%-16s %8d %8d %7.1f%% %7.1f%%\n", part, branches[part], taken[part],
			100 * taken[part] / branches[part], 100 * lines_run[part] / lines[part]
	}
	if (!branches["libformat"] || 100 * taken["libformat"] < floor * branches["libformat"]) {
		print "libformat is below " floor "% of its branches"
		exit 1
	}
}
