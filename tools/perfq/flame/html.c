/*
 * The interactive page: the files in page/, and the profile as base64 of a gzip stream. No text
 * from a recording appears in the markup, so none can become markup.
 *
 * The stream, which page/data.js reads, holds numbers (varints) and texts (a size, then UTF-8). A
 * list starts with its length; a table with its length, and then has one column after another.
 *
 *   title, subtitle, filters, inverted, origin_ns, tick_ns, list of each side's ticks
 *   list of functions: the texts and the numbers of add_function()
 *   list of places: function, line, and the file unless it is the function's
 *   list of threads: name, tid as text
 *   table of nodes, in preorder: depth, function, how many sites it has
 *   table of sites, node by node: which site of the node's parent calls it, which place it is
 *   list of events: name, is_time, its enum weighing, and a list of one side or of two
 *
 * A side is warnings, a note, and a table of rows: time, thread, site, samples, weight. A time is
 * the difference from the row before, and so is a site where time and thread are that row's.
 */
#include <stdlib.h>
#include <string.h>

#include "tools/perfq/export/encoding.h"
#include "tools/perfq/flame/picture.h"

#include "tools/perfq/flame/page/body.html.inc"
#include "tools/perfq/flame/page/captions.js.inc"
#include "tools/perfq/flame/page/controls.js.inc"
#include "tools/perfq/flame/page/data.js.inc"
#include "tools/perfq/flame/page/fold.js.inc"
#include "tools/perfq/flame/page/functions.js.inc"
#include "tools/perfq/flame/page/graph.js.inc"
#include "tools/perfq/flame/page/matches.js.inc"
#include "tools/perfq/flame/page/page.js.inc"
#include "tools/perfq/flame/page/panel.js.inc"
#include "tools/perfq/flame/page/search.js.inc"
#include "tools/perfq/flame/page/selection.js.inc"
#include "tools/perfq/flame/page/strip.js.inc"
#include "tools/perfq/flame/page/style.css.inc"
#include "tools/perfq/flame/page/style.js.inc"
#include "tools/perfq/flame/page/threads.js.inc"
#include "tools/perfq/flame/page/tree.js.inc"
#include "tools/perfq/flame/page/view.js.inc"

/* The policy has the browser refuse every request that the page could make. */
static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"script-src 'unsafe-inline'; style-src 'unsafe-inline'; worker-src blob:\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta name=\"generator\" content=\"perfq " PREC_VERSION "\">\n"
	"<title>Flame graph</title>\n";

static void add_string(struct prec_buf *data, const char *string)
{
	put_sized(data, string, strlen(string));
}

static void add_function(struct prec_buf *data, const struct profile *profile,
			 const struct flame_function *function)
{
	add_string(data, profile_text(profile, function->key.name));
	add_string(data, profile_text(profile, function->plain_name));
	add_string(data, profile_text(profile, function->linkage_name));
	add_string(data, profile_text(profile, function->label));
	add_string(data, profile_text(profile, function->module));
	add_string(data, profile_text(profile, function->file));
	add_string(data, frame_kind_name(function->kind));
	prec_buf_varint(data, function->key.id);
	prec_buf_varint(data, function->line);
	prec_buf_varint(data, function->claim);
}

static void add_functions(struct prec_buf *data, const struct flame_picture *picture)
{
	const struct profile *profile = &picture->profile;

	prec_buf_varint(data, picture->functions.count);
	for (uint32_t i = 0; i < picture->functions.count; i++)
		add_function(data, profile, &picture->functions.at[i]);
	prec_buf_varint(data, profile->frames.count);
	for (uint32_t i = 0; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.at[i];
		uint32_t function = picture->places[i].function;
		bool is_own = frame->file == picture->functions.at[function].file;

		prec_buf_varint(data, function);
		prec_buf_varint(data, frame->line);
		add_string(data, is_own ? "" : profile_text(profile, frame->file));
	}
}

static void add_threads(struct prec_buf *data, const struct profile *profile)
{
	prec_buf_varint(data, profile->threads.count);
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.at[i];
		char tid[16];

		snprintf(tid, sizeof(tid), "%d", thread->tid);
		add_string(data, profile_text(profile, thread->name));
		add_string(data, tid);
	}
}

/* @first has the new number of each node's first site, and one more for the end. */
static void add_nodes(struct prec_buf *data, const struct call_tree *tree, const uint32_t *first)
{
	prec_buf_varint(data, tree->count);
	for (uint32_t i = 0; i < tree->count; i++)
		prec_buf_varint(data, tree->at[i].depth);
	for (uint32_t i = 0; i < tree->count; i++)
		prec_buf_varint(data, tree->at[i].label);
	for (uint32_t i = 0; i < tree->count; i++)
		prec_buf_varint(data, first[i + 1] - first[i]);
}

struct packed_site {
	uint32_t caller, place;
};

/* The sites are put in the order of their nodes, where small numbers describe them. */
static void add_trees(struct prec_buf *data, struct flame_picture *picture)
{
	const struct call_tree *sites = &picture->profile.tree;
	uint32_t *first = calloc((size_t)picture->tree.count + 1, sizeof(*first));
	uint32_t *numbers = calloc(sites->count, sizeof(*numbers));
	struct packed_site *packed = calloc(sites->count, sizeof(*packed));

	if (first && numbers && packed) {
		for (uint32_t site = 0; site < sites->count; site++)
			numbers[site] = first[picture->nodes[site] + 1]++;
		for (uint32_t node = 0; node < picture->tree.count; node++)
			first[node + 1] += first[node];
		/* Backwards, a parent's number is still that among the sites of its node. */
		for (uint32_t site = sites->count - 1; site > TREE_ROOT; site--) {
			numbers[site] += first[picture->nodes[site]];
			packed[numbers[site]] = (struct packed_site){
				numbers[sites->at[site].parent],
				picture->places[sites->at[site].label].number,
			};
		}
		profile_move_rows(&picture->profile, numbers);
		add_nodes(data, &picture->tree, first);
		prec_buf_varint(data, sites->count);
		for (uint32_t i = 0; i < sites->count; i++)
			prec_buf_varint(data, packed[i].caller);
		for (uint32_t i = 0; i < sites->count; i++)
			prec_buf_varint(data, packed[i].place);
	} else {
		data->failed = true;
	}
	free(first);
	free(numbers);
	free(packed);
}

enum {
	COLUMN_TIME,
	COLUMN_THREAD,
	COLUMN_NODE,
	COLUMN_SAMPLES,
	COLUMN_WEIGHT,
	COLUMN_COUNT
};

struct side {
	struct prec_buf columns[COLUMN_COUNT];
	uint64_t count;
	struct profile_row last;
};

static void add_rows(struct side *side, const struct profile_row *rows, uint32_t count)
{
	const struct profile_row *last = &side->last;

	for (const struct profile_row *row = rows; count && row < rows + count; last = row++) {
		bool follows = side->count++ && row->time_ns == last->time_ns &&
			       row->thread == last->thread;

		prec_buf_varint(&side->columns[COLUMN_TIME], row->time_ns - last->time_ns);
		prec_buf_varint(&side->columns[COLUMN_THREAD], row->thread);
		prec_buf_varint(&side->columns[COLUMN_NODE],
				row->node - (follows ? last->node : 0));
		prec_buf_varint(&side->columns[COLUMN_SAMPLES], row->weight.samples);
		prec_buf_varint(&side->columns[COLUMN_WEIGHT], row->weight.period);
	}
	side->last = *last;
}

static void add_side(struct prec_buf *data, struct profile_series *series)
{
	struct side side = { 0 };

	series_sort(series, ROWS_BY_TIME);
	add_rows(&side, series->rows.at, series->rows.count);
	do {
		data->failed |= series_take_tick(series) != 0;
		add_rows(&side, series->ticks.rows.at, series->ticks.rows.count);
	} while (!data->failed && series->ticks.rows.count);
	ticks_free(&series->ticks);
	prec_buf_varint(data, side.count);
	for (struct prec_buf *column = side.columns; column < side.columns + COLUMN_COUNT;
	     column++) {
		prec_buf_put(data, column->data, column->size);
		data->failed |= column->failed;
		prec_buf_free(column);
	}
}

static bool has_samples(const struct profile_series *first, size_t sides)
{
	return first[0].whole.samples && first[sides - 1].whole.samples;
}

static void add_events(struct prec_buf *data, struct flame_picture *picture)
{
	struct profile *profile = &picture->profile;
	size_t sides = 1 + picture->diff, count = 0;

	for (size_t i = 0; i < profile->series_count; i += sides)
		count += has_samples(&profile->series[i], sides);
	prec_buf_varint(data, count);
	for (size_t i = 0; i < profile->series_count; i += sides) {
		struct profile_series *first = &profile->series[i];

		if (!has_samples(first, sides))
			continue;
		add_string(data, profile_text(profile, first->name));
		prec_buf_varint(data, first->is_time);
		prec_buf_varint(data, first->weighing);
		prec_buf_varint(data, sides);
		for (size_t side = 0; side < sides; side++) {
			add_string(data, profile_text(profile, picture->warnings[i + side]));
			add_string(data, profile_text(profile, first[side].note));
			add_side(data, &first[side]);
		}
	}
}

static void pack(struct prec_buf *data, struct flame_picture *picture)
{
	struct profile *profile = &picture->profile;

	add_string(data, profile_text(profile, picture->title));
	add_string(data, profile_text(profile, picture->subtitle));
	add_string(data, profile_text(profile, picture->filters));
	prec_buf_varint(data, picture->inverted);
	prec_buf_varint(data, profile->shape.origin_ns);
	prec_buf_varint(data, profile->shape.tick_ns);
	prec_buf_varint(data, 1 + picture->diff);
	for (size_t side = 0; side <= picture->diff; side++)
		prec_buf_varint(data, picture->ticks[side]);
	add_functions(data, picture);
	add_threads(data, profile);
	add_trees(data, picture);
	add_events(data, picture);
	gzip_in_place(data);
}

/* Browsers need no padding at the end. */
static void write_base64(FILE *file, const struct prec_buf *data)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	unsigned int bits = 0;
	int count = 0;

	for (size_t i = 0; i < data->size; i++) {
		bits = bits << 8 | data->data[i];
		for (count += 8; count >= 6; count -= 6)
			putc_unlocked(digits[bits >> (count - 6) & 63], file);
	}
	if (count)
		putc_unlocked(digits[bits << (6 - count) & 63], file);
}

int html_write(FILE *file, struct flame_picture *picture, struct prec_error *err)
{
	static const char *const scripts[] = {
		data_js,   style_js,	tree_js,      fold_js, threads_js, selection_js,
		search_js, matches_js,	functions_js, view_js, graph_js,   strip_js,
		panel_js,  captions_js, controls_js,  page_js,
	};
	struct prec_buf data = { 0 };

	pack(&data, picture);
	if (data.failed) {
		prec_buf_free(&data);
		return prec_fail_memory(err);
	}
	fprintf(file, "%s<style>\n%s</style>\n</head>\n<body>\n%s", head, style_css, body_html);
	fputs("<script id=\"profile\" type=\"application/octet-stream\">", file);
	write_base64(file, &data);
	fputs("</script>\n", file);
	for (size_t i = 0; i < PREC_COUNT_OF(scripts); i++)
		fprintf(file, "<script>\n%s</script>\n", scripts[i]);
	fputs("</body>\n</html>\n", file);
	prec_buf_free(&data);
	return 0;
}
