/* Lays a table out and prints it: column widths, fitting a terminal, bars, trees and colour. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/perfq/render/table.h"
#include "tools/perfq/text/text.h"

#define GAP 2
#define BAR_WIDTH 10
#define NARROW_BAR_WIDTH 5
#define MIN_NAME_WIDTH 12
#define ROOMY_NAME_WIDTH 32 /* Bars give way before names get shorter than this. */
#define TREE_NAME_WIDTH 20  /* Indenting stops where it would leave a name less. */
#define MAX_PADDED_WIDTH 72
#define MIN_MESSAGE_WIDTH 30
#define STACK_INDENT 15
#define HOT_PERCENT 20
#define WARM_PERCENT 5

#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"
#define CYAN "36"

struct measure {
	size_t width; /* 0 for a column that is left out. */
	size_t whole; /* Its width before any narrowing. */
	double largest;
};

struct layout {
	const struct table_display *display;
	struct text_table *table;
	struct measure *measures;
	size_t bar_width;
	size_t tree_step, tree_indent; /* For a level, and for the deepest row. */
	bool *last_child;	       /* For each row of a tree. */
	bool *open;    /* For each depth, while printing: more children are to come. */
	size_t spaces; /* Owed before the next text, so that no line ends in any. */
};

static bool can_shorten(enum cell_style style)
{
	return style == STYLE_NAME || style == STYLE_DETAIL || style == STYLE_SOURCE ||
	       style == STYLE_MESSAGE;
}

static size_t indent_of(const struct layout *layout, size_t column, const struct text_row *row)
{
	return layout->table->columns[column].flags & COLUMN_TREE ? row->depth * layout->tree_step
								  : 0;
}

static void measure_column(struct layout *layout, size_t i)
{
	const struct text_table *table = layout->table;
	const struct report_column *column = &table->columns[i];
	struct measure *measure = &layout->measures[i];
	bool varied = false;

	for (size_t at = 0; at < table->row_count; at++) {
		const struct text_cell *cell = &table->rows[at]->cells[i];
		size_t width = indent_of(layout, i, table->rows[at]) + text_width(cell->text);

		/* Where names stay whole, a huge one sticks out, and does not pad every row. */
		if (!layout->display->width && can_shorten(column->style) &&
		    column->style != STYLE_MESSAGE)
			width = MIN(width, MAX_PADDED_WIDTH);
		measure->width = MAX(measure->width, width);
		measure->largest = MAX(measure->largest, fabs(cell->number));
		varied |= strcmp(cell->text, table->rows[0]->cells[i].text) != 0;
	}
	if (column->flags & COLUMN_STACK || (column->flags & COLUMN_IF_ANY && !measure->width) ||
	    (column->flags & COLUMN_IF_VARIED && !varied))
		measure->width = 0;
	else
		measure->width = MAX(MAX(measure->width, 1), text_width(column->heading));
	measure->whole = measure->width;
}

static size_t bar_room(const struct layout *layout, size_t column)
{
	bool has_bar = layout->bar_width && layout->table->columns[column].flags & COLUMN_BAR;

	return has_bar ? layout->bar_width + 1 : 0;
}

/* Where column @end starts; for the column count, the table's width and one gap. */
static size_t offset_of(const struct layout *layout, size_t end)
{
	size_t offset = 0;

	for (size_t i = 0; i < end; i++)
		if (layout->measures[i].width)
			offset += layout->measures[i].width + bar_room(layout, i) + GAP;
	return offset;
}

/* From whole columns, take from the widest that can give, down to @least, until the table fits. */
static bool narrow_to(struct layout *layout, size_t least)
{
	const struct text_table *table = layout->table;

	for (size_t i = 0; i < table->column_count; i++)
		if (layout->measures[i].width)
			layout->measures[i].width = layout->measures[i].whole;
	while (offset_of(layout, table->column_count) > layout->display->width + GAP) {
		struct measure *widest = NULL;
		size_t most = 0;

		for (size_t i = 0; i < table->column_count; i++) {
			const struct report_column *column = &table->columns[i];
			size_t width = layout->measures[i].width;
			size_t floor = least;

			if (column->style == STYLE_MESSAGE && least > MIN_NAME_WIDTH)
				floor = MIN_MESSAGE_WIDTH;
			if (column->flags & COLUMN_TREE && least > MIN_NAME_WIDTH)
				floor = MAX(floor, layout->tree_indent + TREE_NAME_WIDTH);
			if (column->flags & COLUMN_DIM)
				floor = MIN_NAME_WIDTH;
			if (!can_shorten(column->style) || width <= floor + most ||
			    width <= text_width(column->heading))
				continue;
			/* What is dim matters less, so it counts as twice as wide. */
			size_t spare = (width - floor) * (column->flags & COLUMN_DIM ? 2 : 1);

			widest = &layout->measures[i];
			most = spare;
		}
		if (!widest)
			return false;
		widest->width--;
	}
	return true;
}

/* Leave out the last column that has @flag. Those called "before" and "after" go in pairs. */
static bool drop_column(struct layout *layout, unsigned flag)
{
	for (size_t i = layout->table->column_count; i-- > 0;) {
		const struct report_column *column = &layout->table->columns[i];

		if (!(column->flags & flag) || !layout->measures[i].width)
			continue;
		layout->measures[i].width = 0;
		if (strcmp(column->heading, "after") != 0)
			return true;
	}
	return false;
}

/* Names matter most, so bars and other columns give way before those get short. */
static void fit(struct layout *layout)
{
	if (narrow_to(layout, ROOMY_NAME_WIDTH))
		return;
	layout->bar_width = MIN(layout->bar_width, NARROW_BAR_WIDTH);
	do {
		if (narrow_to(layout, ROOMY_NAME_WIDTH))
			return;
	} while (drop_column(layout, COLUMN_ASIDE) || drop_column(layout, COLUMN_SPARE));
	if (narrow_to(layout, 2 * MIN_NAME_WIDTH))
		return;
	layout->bar_width = 0;
	narrow_to(layout, MIN_NAME_WIDTH);
}

static int plan_tree(struct layout *layout)
{
	const struct text_table *table = layout->table;
	int deepest = 0;

	for (size_t at = 0; at < table->row_count; at++)
		deepest = MAX(deepest, table->rows[at]->depth);
	size_t room = layout->display->width ? layout->display->width / 4 : SIZE_MAX;

	layout->tree_step = 2 * (size_t)deepest > room ? 1 : 2;
	layout->tree_indent = deepest * layout->tree_step;
	layout->last_child = calloc(table->row_count + 1, sizeof(bool));
	layout->open = calloc(deepest + 2, sizeof(bool));
	if (!layout->last_child || !layout->open)
		return -1;

	/* Going backwards, `open` says whether a later sibling has been seen. */
	for (size_t at = table->row_count; at-- > 0;) {
		int depth = table->rows[at]->depth;

		layout->last_child[at] = !layout->open[depth];
		layout->open[depth] = true;
		layout->open[depth + 1] = false;
	}
	return 0;
}

static void put_bytes(struct layout *layout, const char *text, size_t length, const char *color)
{
	FILE *file = layout->display->file;
	bool colored = color && layout->display->color;

	if (length == 0)
		return;
	fprintf(file, "%*s", (int)layout->spaces, "");
	layout->spaces = 0;
	if (colored)
		fprintf(file, "\033[%sm", color);
	text_write(file, text, length);
	if (colored)
		fputs("\033[m", file);
}

static void put(struct layout *layout, const char *text, const char *color)
{
	put_bytes(layout, text, strlen(text), color);
}

static void put_aligned(struct layout *layout, const char *text, size_t width, bool right,
			const char *color)
{
	size_t padding = width - MIN(width, text_width(text));

	layout->spaces += right ? padding : 0;
	put(layout, text, color);
	layout->spaces += right ? 0 : padding;
}

static void end_line(struct layout *layout)
{
	layout->spaces = 0;
	fputc('\n', layout->display->file);
}

static void put_bar(struct layout *layout, double share, const char *color)
{
	static const char *const blocks[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	bool unicode = layout->display->unicode;
	size_t eighths = share > 0 && share <= 1 ? lround(share * 8 * layout->bar_width) : 0;
	char bar[BAR_WIDTH * sizeof("█")] = "", *end = bar;

	while (eighths > 0) {
		size_t part = MIN(eighths, 8);

		end = stpcpy(end, unicode ? blocks[part] : part >= 4 ? "#" : "");
		eighths -= part;
	}
	layout->spaces++;
	put_aligned(layout, bar, layout->bar_width, false, color ? color : CYAN);
}

/* Draw at most @room columns of the lines that join a row to its parent; return how many. */
static size_t put_branches(struct layout *layout, size_t at, size_t room)
{
	int depth = layout->table->rows[at]->depth;
	bool unicode = layout->display->unicode;

	layout->open[depth] = !layout->last_child[at];
	if (depth * layout->tree_step > room) {
		/* There is no room to show its depth, so say it. */
		char number[NUMBER_BYTES];

		snprintf(number, sizeof(number), "%d", depth);
		put_aligned(layout, number, room - MIN(room, 1), true, DIM);
		layout->spaces++;
		return MAX(room, strlen(number) + 1);
	}
	for (int level = 1; level <= depth; level++) {
		if (!unicode || (level < depth && !layout->open[level]))
			layout->spaces++;
		else
			put(layout, level < depth ? "│" : layout->open[level] ? "├" : "└", DIM);
		layout->spaces += layout->tree_step - 1;
	}
	return depth * layout->tree_step;
}

static void put_wrapped(struct layout *layout, const char *text, size_t width, size_t indent)
{
	for (;;) {
		size_t length = text_prefix(text, width);

		if (text[length]) {
			const char *space = memrchr(text, ' ', length + 1);

			length = space ? (size_t)(space - text) : strcspn(text, " ");
		}
		put_bytes(layout, text, length, NULL);
		text += length + strspn(text + length, " ");
		if (!*text)
			return;
		end_line(layout);
		layout->spaces = indent;
	}
}

static const char *color_of(const struct report_column *column, const struct text_cell *cell)
{
	if (column->style == STYLE_PERCENT_CHANGE)
		return cell->number > 0 ? RED : cell->number < 0 ? GREEN : NULL;
	if (column->style == STYLE_PERCENT && column->flags & COLUMN_BAR)
		return cell->number >= HOT_PERCENT    ? RED
		       : cell->number >= WARM_PERCENT ? YELLOW
						      : NULL;
	return column->flags & COLUMN_DIM ? DIM : NULL;
}

static void shorten(char *text, enum cell_style style, size_t width)
{
	if (!can_shorten(style) || text_width(text) <= width)
		return;
	if (style == STYLE_SOURCE)
		memcpy(text + text_prefix(text, width - 2), "..", sizeof(".."));
	else
		text_shorten(text, width);
}

static void put_cell(struct layout *layout, size_t at, size_t i)
{
	struct text_row *row = layout->table->rows[at];
	const struct report_column *column = &layout->table->columns[i];
	const struct measure *measure = &layout->measures[i];
	struct text_cell *cell = &row->cells[i];
	const char *color = row->faint ? DIM : color_of(column, cell);
	size_t width = measure->width;
	bool fits = layout->display->width != 0;

	if (column->style == STYLE_MESSAGE) {
		put_wrapped(layout, cell->text, width, offset_of(layout, i));
		return;
	}
	if (column->flags & COLUMN_TREE) {
		size_t kept = MIN(width, MIN(text_width(cell->text), TREE_NAME_WIDTH));
		size_t indent = put_branches(layout, at, fits ? width - kept : SIZE_MAX);

		width -= MIN(width - 1, indent);
	}
	if (fits)
		shorten(cell->text, column->style, width);
	put_aligned(layout, cell->text, width, column->style >= STYLE_NUMBER, color);
	if (bar_room(layout, i))
		put_bar(layout, fabs(cell->number) / measure->largest, color);
	layout->spaces += GAP;
}

/* From the innermost function outwards, as far as the width allows on each line. */
static void put_stack(struct layout *layout, const char *heading, char *folded)
{
	size_t used = STACK_INDENT;

	if (!*folded)
		return;
	put_aligned(layout, heading, STACK_INDENT - 1, true, DIM);
	layout->spaces++;
	for (;;) {
		char *separator = strrchr(folded, ';');
		const char *name = separator ? separator + 1 : folded;
		size_t width = text_width(name) + strlen(" < ");

		if (layout->display->width && used > STACK_INDENT &&
		    used + width > layout->display->width) {
			end_line(layout);
			used = layout->spaces = STACK_INDENT;
		}
		put(layout, name, NULL);
		used += width;
		if (!separator)
			break;
		*separator = '\0';
		put(layout, " <", DIM);
		layout->spaces++;
	}
	end_line(layout);
}

static void put_table(struct layout *layout)
{
	const struct text_table *table = layout->table;

	for (size_t i = 0; i < table->column_count; i++) {
		if (!layout->measures[i].width)
			continue;
		put_aligned(layout, table->columns[i].heading, layout->measures[i].width,
			    table->columns[i].style >= STYLE_NUMBER, BOLD);
		layout->spaces += bar_room(layout, i) + GAP;
	}
	end_line(layout);
	for (size_t at = 0; at < table->row_count; at++) {
		for (size_t i = 0; i < table->column_count; i++)
			if (layout->measures[i].width)
				put_cell(layout, at, i);
		end_line(layout);
		for (size_t i = 0; i < table->column_count; i++)
			if (table->columns[i].flags & COLUMN_STACK)
				put_stack(layout, table->columns[i].heading,
					  table->rows[at]->cells[i].text);
	}
}

int table_print(struct text_table *table, const struct table_display *display,
		struct prec_error *err)
{
	struct layout layout = {
		.display = display,
		.table = table,
		.measures = calloc(table->column_count, sizeof(struct measure)),
		.bar_width = display->bars ? BAR_WIDTH : 0,
	};
	int result = layout.measures && plan_tree(&layout) == 0 ? 0 : prec_fail_memory(err);

	if (result == 0) {
		for (size_t i = 0; i < table->column_count; i++)
			measure_column(&layout, i);
		if (display->width)
			fit(&layout);
		put_table(&layout);
	}
	free(layout.measures);
	free(layout.last_child);
	free(layout.open);
	return result;
}

void table_print_card(struct text_table *table, const struct table_display *display)
{
	struct layout layout = { .display = display, .table = table };
	size_t heading_width = 0;

	for (size_t i = 0; i < table->column_count; i++)
		heading_width = MAX(heading_width, text_width(table->columns[i].heading) + GAP);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct report_column *column = &table->columns[i];
		char *text = table->rows[0]->cells[i].text;

		if (!*text || column->flags & COLUMN_IF_VARIED)
			continue;
		if (display->width > heading_width + MIN_NAME_WIDTH)
			shorten(text, column->style, display->width - heading_width);
		put_aligned(&layout, column->heading, heading_width, false, BOLD);
		put(&layout, text, NULL);
		end_line(&layout);
	}
}
