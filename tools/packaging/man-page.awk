# Turns a program's reference into the Markdown of its man page. Headings move up a level. A link
# names its page, which SEE ALSO says where to find. A table becomes a list of tagged paragraphs,
# which fits any width.

function is_program(name) {
	return index(" " PROGRAMS " ", " " name " ")
}

function name_links(text,    done, page) {
	while (match(text, /\]\([a-z.\/-]+\.md(#[a-z-]*)?\)/)) {
		page = substr(text, RSTART + 2, RLENGTH - 3)
		done = done substr(text, 1, RSTART + RLENGTH - 1)
		text = substr(text, RSTART + RLENGTH)
		sub(/\.md.*/, "", page)
		if (is_program(page))
			continue
		page = (sub(/^\.\.\//, "", page) ? "" : "docs/") page ".md"
		done = done " (*" page "*)"
		if (!linked[page]++)
			pages = pages ", *" page "*"
	}
	return done text
}

# The first two headings come before the list, and any other before each of its cells.
function table_row(row,    cells, count, i, text) {
	gsub(/\\\|/, "\001", row)
	count = split(row, cells, / *\| */) - 1
	if (++table_rows == 1) {
		split(row, headings, / *\| */)
		print "*" headings[2] "* / *" headings[3] "*:\n"
	}
	if (table_rows <= 2)
		return
	text = cells[2] "\n: " cells[3]
	for (i = 4; i <= count; i++)
		if (cells[i] != "")
			text = text (text ~ /[.:] ?$/ ? " " : ". ") headings[i] ": " cells[i]
	gsub(/\001/, "|", text)
	print text "\n"
}

BEGIN { PROGRAMS = "rec perf2sql perfq recfile" }
NR == 1 { printf "# NAME\n\n%s - ", program; next }
!begun && !NF { next }
{ begun = 1 }
/^```/ { in_code = !in_code; print; next }
in_code { print "    " $0; next }
/^## / { print "#" toupper(substr($0, 3)); next }
/^###/ { sub(/^#/, "") }
/^\|/ { table_row(name_links($0)); next }
{ table_rows = 0; print name_links($0) }

END {
	print "\n# SEE ALSO\n"
	count = split(PROGRAMS, names, " ")
	for (i = 1; i <= count; i++)
		if (names[i] != program)
			others = others ", **" (names[i] == "rec" ? "@REC_NAME@" : names[i]) "**(1)"
	print substr(others, 3) "\n"
	print "The whole manual is in `@DOCDIR@`, where *README.md* lists its pages."
	if (pages)
		print "Those named above are " substr(pages, 3) "."
}
