/* Prints the results of a command: picks the format, and adds the words around the tables. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/perfq/commands/report.h"
#include "tools/perfq/query/weighing.h"
#include "tools/perfq/text/text.h"
#include "tools/perfq/tree/broken.h"

static struct table_display display_for(FILE *file, enum color_choice color)
{
	const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");
	bool terminal = isatty(fileno(file));
	bool plain = (no_color && *no_color) || (term && strcmp(term, "dumb") == 0);
	struct winsize size = { 0 };

	if (terminal)
		ioctl(fileno(file), TIOCGWINSZ, &size);
	bool decorated = terminal || color == COLOR_ALWAYS;

	return (struct table_display){
		.file = file,
		.width = terminal && !size.ws_col ? 80 : size.ws_col,
		.bars = decorated,
		.color = color == COLOR_ALWAYS || (color == COLOR_AUTO && terminal && !plain),
		.unicode = decorated && text_terminal_is_utf8(),
	};
}

static void put_text(FILE *file, const char *text)
{
	text_write(file, text, strlen(text));
}

/* "cpu-clock: 300 samples, 300 ms", where the result has the totals behind its percentages. */
static void print_title(const struct report_page *page, const struct report_section *section,
			sqlite3_stmt *statement, FILE *file)
{
	const struct scope *scope = page->scope;
	int samples = result_column(statement, "event_samples");
	int period = result_column(statement, "event_period");
	char number[NUMBER_BYTES];

	if (!section || samples < 0 || period < 0 || !weighing_label(scope))
		return;
	if (section->title && page->options->operands.count) {
		fprintf(file, "%s ", section->title);
		put_text(file, page->options->operands.at[0]);
		fputs("; ", file);
	}
	put_text(file, weighing_label(scope));
	double count = sqlite3_column_double(statement, samples);
	enum weighing weighing = scope->filters.weighing;

	fputs(": ", file);
	if (weighing != WEIGHS_WALL)
		fprintf(file, "%s %s%s%s", number_format(number, STYLE_COUNT, count, false),
			weighing ? "wait" : "sample", count == 1 ? "" : "s",
			weighing_is_time(scope) ? ", " : " of ");
	number_format(number, STYLE_PERIOD, sqlite3_column_double(statement, period),
		      weighing_is_time(scope));
	fprintf(file, "%s%s\n", number, weighing_is_time(scope) ? "" : " events");
}

/* Under --by total, the bar and the amounts beside it are of the total. */
static const struct report_column *show_totals(struct report_column *copy,
					       const struct report_column *columns)
{
	static const char *const totals[] = { "total_samples", "total_period", "total_blocked_ns",
					      "total_preempted_ns" };

	for (struct report_column *to = copy; (*to = *columns++).name; to++) {
		to->flags =
			to->flags & COLUMN_TOTAL ? to->flags | COLUMN_BAR : to->flags & ~COLUMN_BAR;
		for (size_t i = 0; i < PREC_COUNT_OF(totals); i++)
			if (prec_starts_with(to->name, "self_") &&
			    !strcmp(strchr(to->name, '_'), strchr(totals[i], '_')))
				to->name = totals[i];
		if (strstr(to->name, "_self_period"))
			to->flags |= COLUMN_ASIDE;
	}
	return copy;
}

static int print_section(struct report_page *page, size_t i, const struct table_display *display,
			 bool first, struct prec_error *err)
{
	const struct report_section *section = page->sections[i];
	struct query_result *result = &page->results[i];
	const struct report_column *columns = section ? section->columns : NULL;
	struct report_column copy[MAX_SHOWN_COLUMNS + 1];
	struct text_table table;
	int found = scope_step(page->scope, result->statement, err);

	if (found <= 0)
		return found;
	if (!first)
		fputc('\n', display->file);
	print_title(page, section, result->statement, display->file);
	if (columns && page->options->by == BY_TOTAL)
		columns = show_totals(copy, columns);
	int failed = table_load(&table, columns, page->scope, result->statement, err);

	result->rows = table.row_count;
	if (!failed && section && section->card && table.row_count == 1)
		table_print_card(&table, display);
	else if (!failed)
		failed = table_print(&table, display, err);
	table_free(&table);
	return failed;
}

static void print_line(FILE *file, const char *text)
{
	if (!text)
		return;
	put_text(file, text);
	fputc('\n', file);
}

static int print_tables(struct report_page *page, FILE *file, struct prec_error *err)
{
	struct table_display display = display_for(file, page->options->color);
	size_t rows = 0;

	print_line(file, page->heading);
	for (size_t i = 0; i < page->count; i++) {
		if (print_section(page, i, &display, rows == 0, err))
			return -1;
		rows += page->results[i].rows;
	}
	if (rows > 0)
		print_line(file, page->footnote);
	return 0;
}

static int print_sql(const struct report_page *page, FILE *file)
{
	fputs(page->preamble ? page->preamble : "", file);
	for (size_t i = 0; i < page->count; i++)
		fprintf(file, "%s%s\n", i ? "\n" : "", sqlite3_sql(page->results[i].statement));
	return 0;
}

static int print_rows(struct report_page *page, FILE *file, struct prec_error *err)
{
	if (page->options->show_sql)
		return print_sql(page, file);
	switch (page->options->format) {
	case FORMAT_CSV:
		return csv_write(file, page->scope, page->results, page->count, err);
	case FORMAT_JSON:
		return json_write(file, page->scope, page->results, page->count, err);
	default:
		return print_tables(page, file, err);
	}
}

int page_print(struct report_page *page, struct prec_error *err)
{
	struct output output;

	if (output_open(&output, page->options->output, OUTPUT_STDIO, err))
		return -1;
	bool failed = print_rows(page, output.file, err) || output_commit(&output, err);

	output_close(&output);
	for (size_t i = 0; !failed && i < PREC_COUNT_OF(page->notices) && page->notices[i]; i++)
		say("%s", page->notices[i]);
	return failed ? -1 : 0;
}

int page_note_stacks(struct report_page *page, const struct scope *scope, struct prec_error *err)
{
	if (say_is_quiet || page->options->show_sql)
		return 0;
	return broken_stacks_describe(scope, &page->notices[!!page->notices[0]], err);
}

void page_free(struct report_page *page)
{
	for (size_t i = 0; i < page->count; i++)
		sqlite3_finalize(page->results[i].statement);
	page->count = 0;
	sqlite3_free(page->preamble);
	page->preamble = NULL;
	for (size_t i = 0; i < PREC_COUNT_OF(page->notices); i++) {
		sqlite3_free(page->notices[i]);
		page->notices[i] = NULL;
	}
}
