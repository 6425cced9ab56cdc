/*
 * The still picture: plain SVG with no script, drawn as the page is (page/graph.js), in its light
 * colours (page/style.js). Each box has a <title>, which viewers show as a tooltip.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/flame/layout.h"
#include "tools/perfq/text/text.h"

enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADING_HEIGHT = 56,
	ROW_HEIGHT = 17,
	LEAST_LABEL = 3, /* In characters, like the next two. */
	MOST_HEADING = 100,
	NOTE_WIDTH = 170,
	LEAST_FIGURE_WIDTH = 120,
	FIGURE_BYTES = 32,
	HUE_MORE = 4,
	HUE_LESS = 214,
};

#define CHARACTER_WIDTH 6.7 /* Of the labels' monospace font. */

static const struct {
	int hue, off_cpu_hue, saturation;
} kinds[KIND_COUNT] = {
	[KIND_PROGRAM] = { 20, 212, 88 },      [KIND_LIBRARY] = { 42, 190, 82 },
	[KIND_KERNEL] = { 168, 236, 42 },      [KIND_JIT] = { 92, 150, 48 },
	[KIND_UNNAMED] = { 30, 210, 8 },       [KIND_WAIT] = { 212, 280, 70 },
	[KIND_INTERPRETED] = { 335, 315, 62 },
};

struct drawing {
	FILE *file;
	const struct flame_picture *picture;
	const struct profile_series *series; /* The one that gives the widths. */
	struct flame_layout layout;
	const struct sample_weight *before, *after; /* The layout's. */
	uint32_t top;				    /* Where the boxes begin. */
	bool failed;				    /* Memory ran out. */
};

/* Write as much of @text as takes @width characters. What is not printable is spelt \xNN. */
static void write_text(struct drawing *d, const char *text, size_t width)
{
	char *shown = text_escape(text, strlen(text));

	if (!shown) {
		d->failed = true;
		return;
	}

	bool cut = text_width(shown) > width;
	size_t length = cut ? text_prefix(shown, width - 1) : strlen(shown);

	for (size_t i = 0; i < length; i++) {
		if (strchr("<>&", shown[i]))
			fprintf(d->file, "&#%d;", shown[i]);
		else
			putc(shown[i], d->file);
	}
	if (cut)
		fputs("\u2026", d->file);
	free(shown);
}

/* The end of a qualified name says the most, so that is shortened as in a table. */
static void write_label(struct drawing *d, const char *name, size_t width)
{
	char *shown = text_escape(name, strlen(name));

	if (!shown) {
		d->failed = true;
		return;
	}
	if (strstr(shown, "::"))
		text_shorten(shown, width);
	write_text(d, shown, width);
	free(shown);
}

static void write_weight(const struct drawing *d, uint64_t weight)
{
	if (!d->series->is_time)
		fprintf(d->file, "%" PRIu64, weight);
	else if (weight >= 1000000000)
		fprintf(d->file, "%.2f s", (double)weight / 1e9);
	else
		fprintf(d->file, "%.*f ms", weight >= 1000000 ? 1 : 4, (double)weight / 1e6);
}

/* Sampling noise is three standard deviations of the difference between two Poisson counts. */
static bool is_noise(const struct drawing *d, uint32_t node)
{
	double before = (double)d->before[node].period;
	double after = (double)d->after[node].period;
	double variance = before * before / fmax(1, (double)d->before[node].samples) +
			  after * after / fmax(1, (double)d->after[node].samples);

	return fabs(after - before) <= 3 * sqrt(variance);
}

static void write_figures(const struct drawing *d, uint32_t node)
{
	double after = (double)d->after[node].period;

	if (!d->picture->diff) {
		fprintf(d->file, "%.2f%%, ",
			100 * after / fmax(1, (double)d->series->whole.period));
		write_weight(d, d->after[node].period);
		fprintf(d->file, ", %" PRIu64 " %s%s", d->after[node].samples,
			d->series->weighing == WEIGHS_WALL ? "interval"
			: d->series->weighing		   ? "wait"
							   : "sample",
			d->after[node].samples == 1 ? "" : "s");
		return;
	}
	write_weight(d, d->before[node].period);
	fputs(" \u2192 ", d->file);
	write_weight(d, d->after[node].period);
	if (d->before[node].period)
		fprintf(d->file, ", %+.1f%%", 100 * after / (double)d->before[node].period - 100);
	else
		fputs(", new", d->file);
	if (is_noise(d, node))
		fputs(", within sampling noise", d->file);
}

/* As 0xRRGGBB, since not every viewer knows hsl(). @strength runs from 0, the palest, to 1. */
static unsigned int tint(int hue, int saturation, double strength)
{
	static const int phases[] = { 0, 8, 4 }; /* Of red, green and blue, in twelfths. */
	double lightness = 0.90 - 0.28 * strength;
	double reach = saturation / 100.0 * (1 - lightness);
	unsigned int rgb = 0;

	for (int i = 0; i < 3; i++) {
		double phase = fmod(phases[i] + hue / 30.0, 12);
		double level = lightness - reach * fmax(-1, fmin(fmin(phase - 3, 9 - phase), 1));

		rgb = rgb << 8 | lround(255 * level);
	}
	return rgb;
}

static unsigned int color_of_kind(const struct drawing *d, enum frame_kind kind, int shade)
{
	int hue = d->series->weighing == WEIGHS_WAITS ? kinds[kind].off_cpu_hue : kinds[kind].hue;

	return tint(hue + 2 * shade - 4, kinds[kind].saturation, 0.4 + 0.1 * shade);
}

static const struct flame_function *function_of(const struct drawing *d, uint32_t node)
{
	return &d->picture->functions.at[d->layout.tree->at[node].label];
}

static const char *text_of(const struct drawing *d, uint32_t text)
{
	return profile_text(&d->picture->profile, text);
}

static unsigned int color_of(const struct drawing *d, uint32_t node)
{
	if (d->picture->diff ? is_noise(d, node) : node == TREE_ROOT)
		return tint(0, 0, 0);
	if (d->picture->diff) {
		double before = (double)d->before[node].period;
		double after = (double)d->after[node].period;
		double change = (after - before) / fmax(before, after);

		return tint(change > 0 ? HUE_MORE : HUE_LESS, 85,
			    fmin(1, 0.1 + 1.8 * fabs(change)));
	}

	int hash = 0;

	for (const char *at = text_of(d, function_of(d, node)->key.name); *at; at++)
		hash = (hash * 31 + (unsigned char)*at) % 65521;
	return color_of_kind(d, function_of(d, node)->kind, hash % 5);
}

/* The one figure that a wide box has room for. */
static void format_brief(const struct drawing *d, uint32_t node, char figure[FIGURE_BYTES])
{
	double after = (double)d->after[node].period;

	if (!d->picture->diff)
		snprintf(figure, FIGURE_BYTES, "%.1f%%",
			 100 * after / fmax(1, (double)d->after[TREE_ROOT].period));
	else if (is_noise(d, node))
		*figure = '\0';
	else if (d->before[node].period)
		snprintf(figure, FIGURE_BYTES, "%+.1f%%",
			 100 * after / (double)d->before[node].period - 100);
	else
		snprintf(figure, FIGURE_BYTES, "new");
}

static uint64_t top_of(const struct drawing *d, const struct flame_cell *cell)
{
	uint32_t depth = d->layout.tree->at[cell->node].depth;

	return d->top +
	       (uint64_t)(d->picture->inverted ? depth : d->layout.rows - 1 - depth) * ROW_HEIGHT;
}

static void write_labels(struct drawing *d, const struct flame_cell *cell, const char *name)
{
	double x = MARGIN + cell->x, room = (cell->width - 6) / CHARACTER_WIDTH;
	uint64_t y = top_of(d, cell) + 12;
	char figure[FIGURE_BYTES];

	if (room < LEAST_LABEL)
		return;
	fprintf(d->file, "<text x=\"%.2f\" y=\"%" PRIu64 "\">", x + 3, y);
	write_label(d, name, (size_t)room);
	fputs("</text>", d->file);
	format_brief(d, cell->node, figure);
	if (*figure && cell->width >= LEAST_FIGURE_WIDTH &&
	    strlen(name) + strlen(figure) + 2 < (size_t)room)
		fprintf(d->file,
			"<text x=\"%.2f\" y=\"%" PRIu64
			"\" text-anchor=\"end\" fill-opacity=\"0.6\">%s</text>",
			x + cell->width - 6, y, figure);
}

static void begin_rectangle(struct drawing *d, const struct flame_cell *cell, double width)
{
	fprintf(d->file, "<rect x=\"%.2f\" y=\"%" PRIu64 "\" width=\"%.2f\" height=\"%d\" ",
		MARGIN + cell->x, top_of(d, cell), width, ROW_HEIGHT - 1);
}

static void write_box(struct drawing *d, const struct flame_cell *cell)
{
	const struct flame_function *function = function_of(d, cell->node);
	const char *name = text_of(d, function->key.name), *label = text_of(d, function->label);

	fputs("<g><title>", d->file);
	write_text(d, name, SIZE_MAX);
	fputs(" (", d->file);
	write_figures(d, cell->node);
	if (*label && function->label != function->key.name) {
		fputs("; ", d->file);
		write_text(d, label, SIZE_MAX);
	}
	fprintf(d->file, "%s)</title>",
		function->kind == KIND_GAP ? "; callers may be missing here" : "");
	begin_rectangle(d, cell, cell->width - fmin(1, cell->width / 4));
	if (function->kind == KIND_GAP)
		fputs("fill=\"#ffffff\" stroke=\"#646a73\" stroke-dasharray=\"3\"/>", d->file);
	else
		fprintf(d->file, "fill=\"#%06x\"/>", color_of(d, cell->node));
	write_labels(d, cell, name);
	fputs("</g>\n", d->file);
}

static void write_crowd(struct drawing *d, const struct flame_cell *cell)
{
	begin_rectangle(d, cell, cell->width);
	fputs("fill=\"#d9d9d4\"/>\n", d->file);
}

static void write_heading(struct drawing *d)
{
	uint64_t height = d->top + (uint64_t)d->layout.rows * ROW_HEIGHT + MARGIN;

	fprintf(d->file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
		"\" viewBox=\"0 0 %d %" PRIu64 "\" font-family=\"monospace\" font-size=\"11\""
		" fill=\"#1d1f23\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n"
		"<text x=\"%d\" y=\"24\" font-family=\"sans-serif\" font-size=\"16\""
		" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	write_text(d, text_of(d, d->picture->title), MOST_HEADING);
	fprintf(d->file,
		"</text>\n<text x=\"%d\" y=\"43\" font-family=\"sans-serif\" font-size=\"12\""
		" fill=\"#646a73\">",
		MARGIN);
	write_text(d, text_of(d, d->series->name), MOST_HEADING);
	fputs(": ", d->file);
	write_figures(d, TREE_ROOT);
	if (d->picture->subtitle != PROFILE_NO_TEXT)
		fputs(" \u00b7 ", d->file);
	write_text(d, text_of(d, d->picture->subtitle), MOST_HEADING);
	fputs("</text>\n", d->file);
}

/* Returns where the next entry begins. */
static double write_key(struct drawing *d, double x, const char *label, unsigned int color)
{
	fprintf(d->file,
		"<rect x=\"%.0f\" y=\"%d\" width=\"10\" height=\"10\" fill=\"#%06x\"/>"
		"<text x=\"%.0f\" y=\"%d\" fill=\"#646a73\">%s</text>\n",
		x, HEADING_HEIGHT - 5, color, x + 14, HEADING_HEIGHT + 4, label);
	return x + 28 + CHARACTER_WIDTH * (double)strlen(label);
}

static void write_legend(struct drawing *d)
{
	bool present[KIND_COUNT] = { 0 };
	double x = MARGIN;

	if (d->picture->diff) {
		x = write_key(d, x, "more", tint(HUE_MORE, 85, 1));
		x = write_key(d, x, "less", tint(HUE_LESS, 85, 1));
		write_key(d, x, "within noise", tint(0, 0, 0));
		return;
	}
	for (uint32_t i = ROOT_FRAME + 1; i < d->picture->functions.count; i++)
		present[d->picture->functions.at[i].kind] = true;
	for (enum frame_kind kind = 0; kind < KIND_GAP; kind++)
		if (present[kind])
			x = write_key(d, x, frame_kind_name(kind), color_of_kind(d, kind, 2));
}

/* The length of the first line of @text, which ends at a space if it has to be broken. */
static size_t line_length(const char *text)
{
	size_t length = strcspn(text, "\n");

	if (length <= NOTE_WIDTH)
		return length;
	const char *space = memrchr(text, ' ', NOTE_WIDTH);

	return space ? (size_t)(space - text) : strcspn(text, " \n");
}

/* Moves `top` down by the lines of @text. Without a file, that is all it does. */
static void write_lines(struct drawing *d, const char *start, uint32_t text, const char *color)
{
	for (const char *at = text_of(d, text); *at; start = "", d->top += ROW_HEIGHT) {
		size_t length = line_length(at);
		char *line = d->file ? strndup(at, length) : NULL;

		d->failed |= d->file && !line;
		if (line) {
			fprintf(d->file, "<text x=\"%d\" y=\"%u\" fill=\"%s\">%s", MARGIN,
				d->top + 4, color, start);
			write_text(d, line, SIZE_MAX);
			fputs("</text>\n", d->file);
		}
		free(line);
		at += length + (at[length] != '\0');
	}
}

/* Leaves `top` below them. */
static void write_notes(struct drawing *d)
{
	static const char *const sides[] = { "Before: ", "After: " };
	const struct flame_picture *picture = d->picture;

	d->top = HEADING_HEIGHT + ROW_HEIGHT;
	write_lines(d, "Filtered by", picture->filters, "#1d1f23");
	for (size_t side = 0; side <= picture->diff; side++) {
		write_lines(d, picture->diff ? sides[side] : "", picture->warnings[side],
			    "#a04a00");
		write_lines(d, "", picture->profile.series[side].note, "#a04a00");
	}
}

static void draw(struct drawing *d, FILE *file)
{
	write_notes(d); /* Only to measure them. */
	d->file = file;
	write_heading(d);
	fputs("<svg font-family=\"sans-serif\">\n", file);
	write_legend(d);
	write_notes(d);
	fputs("</svg>\n", file);
	for (uint32_t i = 0; i < d->layout.cells.count; i++) {
		const struct flame_cell *cell = &d->layout.cells.at[i];

		(cell->is_crowd ? write_crowd : write_box)(d, cell);
	}
	fputs("</svg>\n", file);
}

int svg_write(FILE *file, struct flame_picture *picture, struct prec_error *err)
{
	struct drawing d = { .picture = picture,
			     .series = &picture->profile.series[picture->diff] };

	d.failed = flame_lay_out(&d.layout, picture, WIDTH - 2 * MARGIN);
	d.before = d.layout.totals[0];
	d.after = d.layout.totals[picture->diff];
	if (!d.failed)
		draw(&d, file);
	flame_layout_free(&d.layout);
	return d.failed ? prec_fail_memory(err) : 0;
}
