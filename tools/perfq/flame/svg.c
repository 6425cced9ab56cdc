/*
 * The still picture: plain SVG with no script, in the page's light colours (page/style.js). Each
 * box has a <title>, which viewers show as a tooltip.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/flame/picture.h"
#include "tools/perfq/text/text.h"

enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADING_HEIGHT = 56,
	ROW_HEIGHT = 17,
	LEAST_LABEL = 3, /* In characters, like the next two. */
	MOST_HEADING = 100,
	NOTE_WIDTH = 210,
	HUE_MORE = 4,
	HUE_LESS = 214,
};

#define LEAST_WIDTH 0.25    /* Narrower boxes are left out. */
#define CHARACTER_WIDTH 6.7 /* Of the labels' monospace font. */

static const struct {
	int hue, off_cpu_hue, saturation;
} kinds[KIND_COUNT] = {
	[KIND_PROGRAM] = { 20, 212, 88 },      [KIND_LIBRARY] = { 42, 190, 82 },
	[KIND_KERNEL] = { 168, 236, 42 },      [KIND_JIT] = { 92, 150, 48 },
	[KIND_UNNAMED] = { 30, 210, 8 },       [KIND_WAIT] = { 212, 280, 70 },
	[KIND_INTERPRETED] = { 335, 315, 62 },
};

struct box {
	uint64_t start;	 /* The weight to its left. */
	uint64_t filled; /* The weight of the children that have been placed. */
};

struct drawing {
	FILE *file;
	const struct flame_picture *picture;
	const struct profile_series *series;  /* The one that gives the widths. */
	struct sample_weight *before, *after; /* Each node's total. Only a diff has a `before`. */
	struct box *boxes;
	double scale;
	uint32_t top, rows; /* Where the boxes begin, and how many rows they take. */
	bool failed;	    /* Memory ran out. */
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

static unsigned int color_of(const struct drawing *d, uint32_t node)
{
	const struct profile *profile = &d->picture->profile;

	if (d->picture->diff ? is_noise(d, node) : node == TREE_ROOT)
		return tint(0, 0, 0);
	if (d->picture->diff) {
		double before = (double)d->before[node].period;
		double after = (double)d->after[node].period;
		double change = (after - before) / fmax(before, after);

		return tint(change > 0 ? HUE_MORE : HUE_LESS, 85,
			    fmin(1, 0.1 + 1.8 * fabs(change)));
	}

	enum frame_kind kind = node_frame(profile, node)->kind;
	int hue = d->series->weighing == WEIGHS_WAITS ? kinds[kind].off_cpu_hue : kinds[kind].hue;
	int hash = 0;

	for (const char *at = profile_text(profile, node_frame(profile, node)->name); *at; at++)
		hash = (hash * 31 + (unsigned char)*at) % 65521;

	int shade = hash % 5;

	return tint(hue + 2 * shade - 4, kinds[kind].saturation, 0.4 + 0.1 * shade);
}

static double width_of(const struct drawing *d, uint32_t node)
{
	return (double)d->after[node].period * d->scale;
}

static void write_box(struct drawing *d, uint32_t node)
{
	const struct profile *profile = &d->picture->profile;
	const char *name = profile_text(profile, node_frame(profile, node)->name);
	uint32_t depth = profile->tree.at[node].depth;
	uint32_t row = d->picture->inverted ? depth : d->rows - 1 - depth;
	uint64_t y = d->top + (uint64_t)row * ROW_HEIGHT;
	double x = MARGIN + (double)d->boxes[node].start * d->scale;
	double width = width_of(d, node);
	double room = (width - 6) / CHARACTER_WIDTH;
	bool is_gap = node_frame(profile, node)->kind == KIND_GAP;

	fputs("<g><title>", d->file);
	write_text(d, name, SIZE_MAX);
	fputs(" (", d->file);
	write_figures(d, node);
	fprintf(d->file,
		"%s)</title><rect x=\"%.2f\" y=\"%" PRIu64 "\" width=\"%.2f\" height=\"%d\" ",
		is_gap ? "; callers may be missing here" : "", x, y, width - fmin(1, width / 4),
		ROW_HEIGHT - 1);
	if (is_gap)
		fputs("fill=\"#ffffff\" stroke=\"#646a73\" stroke-dasharray=\"3\"/>", d->file);
	else
		fprintf(d->file, "fill=\"#%06x\"/>", color_of(d, node));
	if (room >= LEAST_LABEL) {
		fprintf(d->file, "<text x=\"%.2f\" y=\"%" PRIu64 "\">", x + 3, y + 12);
		write_label(d, name, (size_t)room);
		fputs("</text>", d->file);
	}
	fputs("</g>\n", d->file);
}

static void write_heading(struct drawing *d)
{
	const struct profile *profile = &d->picture->profile;
	uint64_t height = d->top + (uint64_t)d->rows * ROW_HEIGHT + MARGIN;

	fprintf(d->file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
		"\" viewBox=\"0 0 %d %" PRIu64 "\" font-family=\"monospace\" font-size=\"11\""
		" fill=\"#1d1f23\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n"
		"<text x=\"%d\" y=\"24\" font-family=\"sans-serif\" font-size=\"16\""
		" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	write_text(d, profile_text(profile, d->picture->title), MOST_HEADING);
	fprintf(d->file,
		"</text>\n<text x=\"%d\" y=\"43\" font-family=\"sans-serif\" font-size=\"12\""
		" fill=\"#646a73\">",
		MARGIN);
	write_text(d, profile_text(profile, d->series->name), MOST_HEADING);
	fputs(": ", d->file);
	write_figures(d, TREE_ROOT);
	if (d->picture->subtitle != PROFILE_NO_TEXT)
		fputs(" \u00b7 ", d->file);
	write_text(d, profile_text(profile, d->picture->subtitle), MOST_HEADING);
	if (d->picture->diff)
		fputs(" \u00b7 red is more, blue is less, grey is within noise", d->file);
	fputs("</text>\n", d->file);
}

static void write_notes(struct drawing *d)
{
	const struct profile *profile = &d->picture->profile;
	uint32_t y = HEADING_HEIGHT + 4;

	for (size_t side = 0; side <= d->picture->diff; side++) {
		const char *note = profile_text(profile, profile->series[side].note);

		if (!*note)
			continue;
		fprintf(d->file,
			"<text x=\"%d\" y=\"%u\" font-family=\"sans-serif\" fill=\"#a04a00\"",
			MARGIN, y);
		/* Its end is the remedy, so a long one is squeezed and not cut. */
		if (text_width(note) > NOTE_WIDTH)
			fprintf(d->file, " textLength=\"%d\" lengthAdjust=\"spacingAndGlyphs\"",
				WIDTH - 2 * MARGIN);
		fputc('>', d->file);
		write_text(d, note, SIZE_MAX);
		fputs("</text>\n", d->file);
		y += ROW_HEIGHT;
	}
}

static struct sample_weight *add_up(const struct profile *profile,
				    const struct profile_series *series)
{
	struct sample_weight *weights = profile_weigh(profile, series);

	if (weights)
		tree_add_up(&profile->tree, weights);
	return weights;
}

static void lay_out(struct drawing *d)
{
	const struct profile *profile = &d->picture->profile;

	d->scale = (WIDTH - 2 * MARGIN) / fmax(1, (double)d->series->whole.period);
	d->rows = 1;
	d->top = HEADING_HEIGHT;
	for (size_t side = 0; side <= d->picture->diff; side++)
		d->top += profile->series[side].note == PROFILE_NO_TEXT ? 0 : ROW_HEIGHT;
	for (uint32_t node = TREE_ROOT + 1; node < profile->tree.count; node++) {
		struct box *parent = &d->boxes[profile->tree.at[node].parent];

		d->boxes[node].start = parent->start + parent->filled;
		parent->filled += d->after[node].period;
		if (width_of(d, node) >= LEAST_WIDTH && profile->tree.at[node].depth >= d->rows)
			d->rows = profile->tree.at[node].depth + 1;
	}
}

static void draw(struct drawing *d)
{
	lay_out(d);
	write_heading(d);
	write_notes(d);
	for (uint32_t node = TREE_ROOT; node < d->picture->profile.tree.count; node++) {
		if (width_of(d, node) >= LEAST_WIDTH)
			write_box(d, node);
	}
	fputs("</svg>\n", d->file);
}

int svg_write(FILE *file, struct flame_picture *picture, struct prec_error *err)
{
	const struct profile *profile = &picture->profile;
	struct drawing d = {
		.file = file,
		.picture = picture,
		.series = &profile->series[picture->diff],
		.before = picture->diff ? add_up(profile, &profile->series[0]) : NULL,
		.after = add_up(profile, &profile->series[picture->diff]),
		.boxes = calloc(profile->tree.count, sizeof(*d.boxes)),
	};

	d.failed = !d.boxes || !d.after || (picture->diff && !d.before);
	if (!d.failed)
		draw(&d);
	free(d.before);
	free(d.after);
	free(d.boxes);
	return d.failed ? prec_fail_memory(err) : 0;
}
