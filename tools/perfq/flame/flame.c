/* `perfq flame`: decides what goes in the picture, loads it, and has html.c or svg.c draw it. */
#include "tools/perfq/flame/flame.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "libformat/cli/output.h"
#include "tools/perfq/flame/picture.h"
#include "tools/perfq/query/fold.h"
#include "tools/perfq/query/runs.h"

#define MOST_TICKS 2500 /* A range can be selected about as finely as a screen shows it. */

/* The latest time that the page shows, from the start of its run. */
#define LAST_TIME_QUERY(samples)                                                             \
	"SELECT max(time_ns - (SELECT coalesce(start_ns, 0) FROM recordings WHERE id = of))" \
	" FROM (SELECT * FROM (SELECT {sample_run} AS of, s.time_ns FROM samples s"          \
	" WHERE {any_samples}" samples ") UNION ALL"                                         \
	" SELECT {off_cpu_run}, o.start_ns + o.duration_ns FROM off_cpu o WHERE {off_cpu})"

static const char other_events_query[] =
	"SELECT label FROM event_labels JOIN events e ON e.id = event_id"
	" JOIN recordings r ON r.id = e.recording_id"
	" WHERE {recordings} AND e.samples > 0 AND label IS NOT NULL"
	" GROUP BY 1 ORDER BY min(e.id)";

struct flame {
	const struct perfq_options *options;
	bool svg;
	struct scope sides[2]; /* One database, or before and after. */
	size_t side_count;
	struct flame_picture picture;
};

static int choose_format(struct flame *flame, struct prec_error *err)
{
	const struct perfq_options *options = flame->options;
	const char *dot = options->output ? strrchr(options->output, '.') : NULL;
	const char *format = dot && !strchr(dot, '/') ? dot + 1 : "html";

	if (options->to)
		format = options->to;
	flame->svg = !strcasecmp(format, "svg");
	if (flame->svg || !strcasecmp(format, "html") || !strcasecmp(format, "htm"))
		return 0;
	return refuse(err, "cannot draw '%s': write FILE.html or FILE.svg, or use --to html|svg",
		      format);
}

static int open_sides(struct flame *flame, struct prec_error *err)
{
	const struct perfq_options *options = flame->options;

	flame->side_count = options->diff ? 2 : 1;
	if (options->diff)
		return scope_open_pair(&flame->sides[0], &flame->sides[1], options, err);
	if (options->operands.count)
		return refuse(err, "unexpected '%s': use -i for the database, or --diff for two",
			      options->operands.at[0]);
	if (scope_open(&flame->sides[0], options, err) < 0)
		return -1;
	return scope_choose_event(&flame->sides[0], options->filters.event, err);
}

/* The tick is the least of 1, 2, 5, 10, 20... that spans both sides in MOST_TICKS. */
static int choose_tick(struct flame *flame, struct profile_shape *shape, struct prec_error *err)
{
	const struct time_bound *from = &flame->sides[0].filters.from;
	int64_t spans_ns[2] = { 0 };

	shape->origin_ns = from->is_clock ? 0 : from->ns;
	for (size_t i = 0; i < flame->side_count; i++) {
		sqlite3_stmt *row;
		const char *query = runs_are_one(&flame->sides[i])
					    ? LAST_TIME_QUERY(" ORDER BY s.time_ns DESC LIMIT 1")
					    : LAST_TIME_QUERY("");
		int found = scope_first_row(&flame->sides[i], query, NULL, &row, err);

		if (found > 0 && sqlite3_column_int64(row, 0) > shape->origin_ns)
			spans_ns[i] = sqlite3_column_int64(row, 0) - shape->origin_ns;
		sqlite3_finalize(row);
		if (found < 0)
			return -1;
	}

	int64_t span_ns = MAX(spans_ns[0], spans_ns[1]);

	shape->tick_ns = 1;
	for (int step = 0; span_ns / shape->tick_ns >= MOST_TICKS; step++)
		shape->tick_ns = step % 3 == 1 ? shape->tick_ns / 2 * 5 : shape->tick_ns * 2;
	for (size_t i = 0; i < flame->side_count; i++)
		flame->picture.ticks[i] = spans_ns[i] / shape->tick_ns + 1;
	return 0;
}

/* Add a series for each side. */
static int load_sides(struct flame *flame, enum weighing weighing, bool required,
		      struct prec_error *err)
{
	struct profile *profile = &flame->picture.profile;

	for (size_t i = 0; i < flame->side_count; i++) {
		struct scope side = flame->sides[i];
		int64_t runs = 1;

		side.filters.weighing = weighing;
		if (picture_load_series(&flame->picture, &side, err) < 0 ||
		    (required && profile_need_samples(profile, &side, err) < 0) ||
		    (side.is_side && runs_count(&side, &runs, err)))
			return -1;
		if (runs > 1)
			profile_take_mean(profile, runs);
	}
	return 0;
}

static int load_other_event(struct flame *flame, const char *name, struct prec_error *err)
{
	const struct profile *profile = &flame->picture.profile;

	if (!name)
		return prec_fail_memory(err);
	if (!strcmp(name, profile_text(profile, profile->series[0].name)))
		return 0;
	if (scope_choose_event(&flame->sides[0], name, err) < 0)
		return -1;
	return load_sides(flame, WEIGHS_PERIODS, false, err);
}

static int load_other_events(struct flame *flame, struct prec_error *err)
{
	sqlite3_stmt *events;
	int status = scope_first_row(&flame->sides[0], other_events_query, NULL, &events, err);

	while (status > 0)
		status = load_other_event(flame, (const char *)sqlite3_column_text(events, 0), err)
				 ? -1
				 : scope_step(&flame->sides[0], events, err);
	sqlite3_finalize(events);
	return status;
}

/* Unless the command line chose one, the page offers every event, and time off the CPU. */
static int load_series(struct flame *flame, struct prec_error *err)
{
	const struct perfq_options *options = flame->options;
	const struct profile *profile = &flame->picture.profile;
	const struct scope *first = &flame->sides[0];
	bool one = flame->svg || options->filters.event || options->filters.weighing ||
		   options->filters.latency;

	if (load_sides(flame, options->filters.weighing, one || options->diff, err) < 0)
		return -1;
	if (one)
		return 0;
	if (!options->diff && load_other_events(flame, err) < 0)
		return -1;
	if (!options->filters.cpus.count && load_sides(flame, WEIGHS_WAITS, false, err) < 0)
		return -1;
	for (size_t i = 0; i < profile->series_count; i++) {
		if (profile->series[i].whole.samples)
			return 0;
	}
	if (first->event)
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "%s has no samples that match the filters", first->name);
	return prec_fail(err, PREC_ERROR_ARGUMENT,
			 "%s has no samples; to see what it has, run: %s summary", first->name,
			 first->perfq.text);
}

static int load(struct flame *flame, struct prec_error *err)
{
	struct profile_shape shape = { .match = MATCH_ID, .is_for_page = !flame->svg };

	if (open_sides(flame, err) < 0)
		return -1;
	for (size_t i = 0; i < flame->side_count; i++)
		if (fold_stacks(&flame->sides[i], NULL, err) < 0)
			return -1;
	if ((!flame->svg && choose_tick(flame, &shape, err) < 0) ||
	    profile_init(&flame->picture.profile, &shape, err) < 0 || load_series(flame, err) < 0 ||
	    picture_add_heading(&flame->picture, flame->sides, flame->options, err) < 0)
		return -1;
	profile_say_notes(&flame->picture.profile, flame->side_count);
	return picture_find_functions(&flame->picture, flame->sides, err);
}

static int save(struct flame *flame, struct prec_error *err)
{
	const char *path = flame->options->output;
	struct output output;

	if (!path)
		path = flame->svg ? "flame.svg" : "flame.html";
	if (output_open(&output, path, OUTPUT_STDIO, err) < 0)
		return -1;
	bool failed = (flame->svg ? svg_write : html_write)(output.file, &flame->picture, err) ||
		      output_commit(&output, err);

	output_close(&output);
	if (!failed && strcmp(path, "-") != 0)
		say("wrote %s; open it in a browser", path);
	return failed ? -1 : 0;
}

int flame_run(const struct perfq_options *options, struct prec_error *err)
{
	struct flame flame = {
		.options = options,
		.picture = { .diff = options->diff, .inverted = options->inverted },
	};
	int status = 0;

	if (options->output)
		output_keep_notes_out(options->output);
	if (choose_format(&flame, err) < 0 || load(&flame, err) < 0 || save(&flame, err) < 0)
		status = -1;
	profile_free(&flame.picture.profile);
	numbered_free(&flame.picture.functions.set);
	numbered_free(&flame.picture.tree.set);
	free(flame.picture.places);
	free(flame.picture.nodes);
	scope_close(&flame.sides[0]);
	scope_close(&flame.sides[1]);
	return status;
}
