/* `perfq schema`: what spec/schema.md says of a table or a column. It needs no database. */
#include <stdlib.h>
#include <strings.h>

#include "tools/perfq/commands/report.h"
#include "tools/perfq/query/input.h"
#include "tools/perfq/text/nearest.h"
#include "tools/perfq/text/text.h"

#include "spec/schema.md.inc"

#define TABLE_HEADING "\n### `"

/* A part of the page. */
struct passage {
	const char *start, *end;
};

struct described_table {
	char name[64];
	struct passage text;
};

/* Start with *@at at the page's start. */
static bool next_table(const char **at, struct described_table *ret)
{
	const char *name = strstr(*at, TABLE_HEADING);

	if (!name)
		return false;
	name += strlen(TABLE_HEADING);
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)strcspn(name, "`"), name);
	ret->text.start = strchr(name, '\n') + 2;
	*at = ret->text.end = strstr(name, "\n##");
	return true;
}

/* Without the marks of code and of links, and on one line. */
static void put_plain(struct prec_buf *out, struct passage text)
{
	bool is_code = false;

	for (const char *at = text.start; at < text.end; at++) {
		if (*at == '`')
			is_code = !is_code;
		else if (!is_code && *at == ']' && at[1] == '(')
			at = strchr(at, ')');
		else if (is_code || (*at != '[' && *at != '\\'))
			prec_buf_u8(out, *at == '\n' ? ' ' : (uint8_t)*at);
	}
}

/* Split "| first | second |". */
static bool split_row(const char *line, struct passage cells[2])
{
	if (!prec_starts_with(line, "| "))
		return false;
	cells[0] = (struct passage){ line + 2, strstr(line, " | ") };
	cells[1] = (struct passage){ cells[0].end + 3, strchr(line, '\n') - 2 };
	return true;
}

static void put_entry(struct prec_buf *out, const char *table, const struct passage cells[2])
{
	size_t start = out->size;

	prec_buf_printf(out, "  %s%s", table, *table ? "." : "");
	put_plain(out, cells[0]);
	prec_buf_printf(out, "%*s", out->size - start < 20 ? (int)(22 - (out->size - start)) : 2,
			"");
	put_plain(out, cells[1]);
	prec_buf_u8(out, '\n');
}

static void put_table(struct prec_buf *out, const struct described_table *table)
{
	struct passage cells[2];

	for (const char *line = table->text.start, *end; line < table->text.end; line = end + 1) {
		end = strchr(line, '\n');
		if (line[0] == '|' && (line[1] == '-' || prec_starts_with(end, "\n|-")))
			continue;
		if (split_row(line, cells)) {
			put_entry(out, "", cells);
		} else if (!prec_starts_with(line, "<!--") && !prec_starts_with(line, "```")) {
			put_plain(out, (struct passage){ line, end });
			prec_buf_u8(out, '\n');
		}
	}
}

static void put_overview(struct prec_buf *out)
{
	struct described_table table;

	prec_buf_text(out, "Tables; perfq schema NAME explains a table or a column:\n");
	for (const char *at = schema_md; next_table(&at, &table);) {
		const char *end = table.text.start;

		while (end < table.text.end && (*end != '.' || (end[1] != ' ' && end[1] != '\n')) &&
		       !prec_starts_with(end + 1, "\n\n"))
			end++;
		put_entry(out, "",
			  (struct passage[]){ { table.name, strchr(table.name, 0) },
					      { table.text.start, end + 1 } });
	}
}

/* @name is TABLE, COLUMN or TABLE.COLUMN. */
static void put_matches(struct prec_buf *out, const char *name, struct nearest_names *nearest)
{
	const char *dot = strchr(name, '.'), *column = dot ? dot + 1 : name;
	struct described_table table;
	struct passage cells[2];
	char quoted[80];

	for (const char *at = schema_md; next_table(&at, &table);) {
		nearest_offer(nearest, table.name);
		if (!strcasecmp(table.name, name) ||
		    (prec_starts_with(name, "tp_") && prec_starts_with(table.name, "tp_"))) {
			put_table(out, &table);
			return;
		}
	}
	snprintf(quoted, sizeof(quoted), "`%s`", column);
	for (const char *at = schema_md; next_table(&at, &table);) {
		if (dot &&
		    (strncasecmp(table.name, name, dot - name) != 0 || table.name[dot - name]))
			continue;
		for (const char *line = table.text.start; line < table.text.end;
		     line = strchr(line, '\n') + 1) {
			const char *found =
				split_row(line, cells) ? strcasestr(line, quoted) : NULL;

			if (found && found < cells[0].end)
				put_entry(out, table.name, cells);
		}
	}
}

/* A table of a tracepoint, of storage or of the user has columns that only the database knows. */
static int put_stored(struct prec_buf *out, const struct perfq_options *options, const char *name,
		      struct prec_error *err)
{
	const struct template_variable variables[] = { { "name", .text = name }, { 0 } };
	struct scope scope;
	sqlite3_stmt *row = NULL;
	int more = scope_open(&scope, options, err);

	if (!more)
		more = scope_first_row(
			&scope, "SELECT name || '', type || '' FROM pragma_table_info({name})",
			variables, &row, err);
	if (more > 0)
		prec_buf_printf(out, "%sIts columns in this database:\n", out->size ? "\n" : "");
	for (; more > 0; more = scope_step(&scope, row, err))
		prec_buf_printf(out, "  %-18s  %s\n", sqlite3_column_text(row, 0),
				sqlite3_column_text(row, 1));
	sqlite3_finalize(row);
	scope_close(&scope);
	return more;
}

static int print(const struct prec_buf *text, const char *path, struct prec_error *err)
{
	struct output output;

	if (text->failed)
		return prec_fail_memory(err);
	if (output_open(&output, path, OUTPUT_STDIO, err))
		return -1;
	for (const char *at = (const char *)text->data, *end = at + text->size, *next; at < end;
	     at = next + 1) {
		next = memchr(at, '\n', end - at);
		text_write(output.file, at, next - at);
		fputc('\n', output.file);
	}
	int result = output_commit(&output, err);

	output_close(&output);
	return result;
}

int schema_run(const struct perfq_options *options, struct prec_error *err)
{
	const char *name = options->operands.count ? options->operands.at[0] : NULL;
	struct nearest_names nearest = { .wanted = name };
	struct prec_buf text = { 0 };
	int result = 0;

	if (name)
		put_matches(&text, name, &nearest);
	else
		put_overview(&text);
	if (name && (!text.size || prec_starts_with(name, "tp_")) &&
	    (options->input || file_is_database(input_default())))
		result = put_stored(&text, options, name, err);
	if (!result && name && !text.size && !text.failed)
		result = prec_fail(err, PREC_ERROR_ARGUMENT, "there is no table or column '%s'%s",
				   name, nearest_text(&nearest, strlen(name)));
	if (!result)
		result = print(&text, options->output, err);
	prec_buf_free(&text);
	return result;
}
