/*
 * Adds a series to a profile. One scan reads the samples; each function and thread that they name
 * is then looked up once.
 *
 * Every sample counts: one without a stack, and code outside any mapping, get a frame that says so.
 */
#include "tools/perfq/query/notices.h"
#include "tools/perfq/query/template.h"
#include "tools/perfq/query/weighing.h"
#include "tools/perfq/tree/broken.h"
#include "tools/perfq/tree/loader.h"
#include "tools/perfq/tree/profile.h"

#include <stdlib.h>

#define NO_STACK "[no stack]"
#define UNKNOWN "[unknown]"

#define FRAME_NAME "ifnull((SELECT name FROM interpreted_names WHERE id = f.id), {function_name})"

/*
 * Frames are matched by their text, so that has to tell interpreted namesakes apart. Both sides of
 * a comparison need the same text, whatever else they have, wherever an edit has moved a line,
 * and in whichever folder the file lies.
 */
static const char names_query[] =
	"CREATE TEMP TABLE IF NOT EXISTS interpreted_names (id INTEGER PRIMARY KEY, name);"
	"INSERT OR IGNORE INTO interpreted_names SELECT f.id,"
	" CASE WHEN {is_side} THEN f.name || ifnull(' (' || "
	"substr(f.file, length(rtrim(f.file, replace(f.file, '/', ''))) + 1)"
	" || ')', '') ELSE {function_label} END"
	" FROM modules m CROSS JOIN functions f ON f.module_id = m.id WHERE m.kind = 'interpreted'";
static const char function_query[] =
	"SELECT " FRAME_NAME ", m.name, CASE WHEN f.name NOT NULL THEN m.kind END,"
	" f.file, 0, f.id"
	" FROM functions f LEFT JOIN modules m ON m.id = f.module_id WHERE f.id = ?";
static const char line_query[] =
	"SELECT " FRAME_NAME ", m.name, CASE WHEN f.name NOT NULL THEN m.kind END,"
	" coalesce(p.file, f.file), p.line, f.id"
	" FROM frames p JOIN functions f ON f.id = p.function_id"
	" LEFT JOIN modules m ON m.id = f.module_id WHERE p.id = ?";
static const char thread_query[] =
	"SELECT coalesce(pid, -1), coalesce(tid, -1), comm FROM threads WHERE id = ?";

#define COLUMNS "stack_id, {weight}, thread_id, time_ns - ifnull({sample_start}, 0)"

enum {
	SAMPLE_THREAD = SAMPLE_WEIGHT + 1,
	SAMPLE_TIME,
	SAMPLE_FIRST_DEPTH, /* These two are there only with waits. */
	SAMPLE_PREEMPTED,   /* NULL for a sample. */
};

/* A look-up by id, whose answers are remembered. */
struct lookup {
	const char *table;
	sqlite3_stmt *statement;
	int (*add)(struct profile *profile, sqlite3_stmt *row, uint32_t *ret);
	uint32_t *numbers; /* Of a frame or thread in the profile, plus one; 0 if not known. */
	uint32_t count;
};

struct series_reader {
	struct profile *profile;
	struct profile_series *series;
	struct tree_loader stacks;
	struct lookup frames, threads;
	uint32_t no_stack; /* The node of the samples that have none, once there is one. */
	bool has_waits;
	int64_t tick_start_ns; /* Of the latest sample. */
};

/* The number of a column's text; of @fallback if that is NULL or empty, or there is no @row. */
static int add_text(struct profile *profile, sqlite3_stmt *row, int column, const char *fallback,
		    uint32_t *ret)
{
	bool null = !row || sqlite3_column_type(row, column) == SQLITE_NULL;
	const char *text = null ? "" : (const char *)sqlite3_column_text(row, column);

	return text ? profile_add_text(profile, *text ? text : fallback, ret) : -1;
}

static enum frame_kind kind_named(const char *name)
{
	for (enum frame_kind kind = 0; name && kind < KIND_UNNAMED; kind++)
		if (!strcasecmp(name, frame_kind_name(kind)))
			return kind;
	return KIND_UNNAMED;
}

static int add_frame(struct profile *profile, sqlite3_stmt *row, uint32_t *ret)
{
	struct profile_frame frame = { .kind = KIND_UNNAMED,
				       .line = row ? sqlite3_column_int(row, 4) : 0 };

	if (add_text(profile, row, 0, UNKNOWN, &frame.name) ||
	    add_text(profile, row, 1, "", &frame.module) ||
	    add_text(profile, row, 3, "", &frame.file))
		return -1;
	if (row) {
		frame.kind = kind_named((const char *)sqlite3_column_text(row, 2));
		frame.function_id = sqlite3_column_int(row, 5);
		frame.side = profile->side;
	}
	return profile_add_frame(profile, &frame, ret);
}

static int add_thread(struct profile *profile, sqlite3_stmt *row, uint32_t *ret)
{
	struct profile_thread thread = {
		.pid = row ? sqlite3_column_int(row, 0) : -1,
		.tid = row ? sqlite3_column_int(row, 1) : -1,
	};

	if (add_text(profile, row, 2, UNKNOWN, &thread.name))
		return -1;
	return numbered_add(&profile->threads, &thread, sizeof(thread), ret);
}

/* 1 if @statement now has a row, 0 if there is none, -1 on failure. */
static int look_up(struct series_reader *reader, sqlite3_stmt *statement, int64_t id)
{
	sqlite3_reset(statement);
	sqlite3_bind_int64(statement, 1, id);
	return scope_step(reader->stacks.scope, statement, reader->stacks.err);
}

static inline int resolve(struct series_reader *reader, struct lookup *lookup, uint64_t id,
			  uint32_t *ret)
{
	if (id >= lookup->count)
		return fail_damaged(reader->stacks.scope, lookup->table, id, reader->stacks.err);
	if (!lookup->numbers[id]) {
		int found = look_up(reader, lookup->statement, (int64_t)id);

		if (found < 0)
			return -1;
		if (lookup->add(reader->profile, found ? lookup->statement : NULL, ret))
			return prec_fail_memory(reader->stacks.err);
		lookup->numbers[id] = *ret + 1;
	}
	*ret = lookup->numbers[id] - 1;
	return 0;
}

static int label_frame(void *context, uint32_t *label)
{
	struct series_reader *reader = context;

	if (*label < LABEL_PREEMPTED)
		return resolve(reader, &reader->frames, *label, label);
	const char *name = *label == LABEL_GAP	     ? GAP_NAME
			   : *label == LABEL_BLOCKED ? "[blocked]"
						     : "[preempted]";

	return profile_add_mark(reader->profile, name, *label == LABEL_GAP ? KIND_GAP : KIND_WAIT,
				label)
		       ? prec_fail_memory(reader->stacks.err)
		       : 0;
}

static int find_node(struct series_reader *reader, uint64_t stack_id, uint32_t *ret)
{
	struct profile *profile = reader->profile;
	struct profile_frame frame = { .kind = KIND_UNNAMED };
	uint32_t label;

	if (loader_add_stack(&reader->stacks, stack_id, ret))
		return -1;
	if (*ret != TREE_ROOT)
		return 0;
	if (!reader->no_stack && (profile_add_text(profile, NO_STACK, &frame.name) ||
				  profile_add_frame(profile, &frame, &label) ||
				  tree_descend(&profile->tree, &reader->no_stack, label)))
		return prec_fail_memory(reader->stacks.err);
	*ret = reader->no_stack;
	return 0;
}

/* A time that is missing, or before the origin, is the origin. */
static int64_t time_of(const struct series_reader *reader, sqlite3_value **sample)
{
	int64_t time_ns = sqlite3_value_int64(sample[SAMPLE_TIME]);
	const struct profile_shape *shape = &reader->profile->shape;

	return shape->tick_ns == PROFILE_TIMELESS || time_ns < shape->origin_ns
		       ? 0
		       : time_ns - shape->origin_ns;
}

static int64_t tick_of(struct series_reader *reader, int64_t time_ns)
{
	int64_t tick_ns = reader->profile->shape.tick_ns;

	if (tick_ns != PROFILE_TIMELESS &&
	    (time_ns < reader->tick_start_ns || time_ns - reader->tick_start_ns >= tick_ns))
		reader->tick_start_ns = time_ns - time_ns % tick_ns;
	return reader->tick_start_ns;
}

static int add_row(struct series_reader *reader, const struct profile_row *row)
{
	struct profile_row key = { tick_of(reader, row->time_ns), row->thread, .node = row->node };
	struct profile_series *series = reader->series;
	uint32_t at;

	/* An interval's weight is its extent in time, so two of them never make one row. */
	if (reader->profile->shape.tick_ns != PROFILE_TIMELESS && reader->has_waits)
		return numbered_append(&series->rows.set, row, sizeof(*row));
	if (numbered_add(&series->rows, &key, offsetof(struct profile_row, weight), &at))
		return -1;
	weight_add(&series->rows.at[at].weight, row->weight);
	return 0;
}

static bool has_ticks(const struct series_reader *reader)
{
	return reader->profile->shape.is_for_page && !reader->has_waits;
}

static int add_sample(void *context, sqlite3_value **sample)
{
	struct series_reader *reader = context;
	const struct scope *scope = reader->stacks.scope;
	struct prec_error *err = reader->stacks.err;
	uint64_t stack = sqlite3_value_int64(sample[SAMPLE_STACK]);
	struct profile_row row = { time_of(reader, sample),
				   .weight = { 1, sqlite3_value_int64(sample[SAMPLE_WEIGHT]) } };

	if (row.weight.period > INT64_MAX - reader->series->whole.period)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "the periods in %s add up to more than 2^63", scope->path);
	weight_add(&reader->series->whole, row.weight);
	if (resolve(reader, &reader->threads, sqlite3_value_int64(sample[SAMPLE_THREAD]),
		    &row.thread))
		return -1;
	if (has_ticks(reader)) {
		if (ticks_add(&reader->series->ticks, tick_of(reader, row.time_ns), row.thread,
			      (uint32_t)stack, row.weight.period))
			return prec_fail_memory(err);
		return stack_weights_add(scope->weights, scope, stack, row.weight, err);
	}
	bool is_wait =
		reader->has_waits && sqlite3_value_type(sample[SAMPLE_PREEMPTED]) != SQLITE_NULL;

	if (stack_weights_add(scope->weights, scope, stack, row.weight, err) ||
	    (is_wait ? loader_add_wait(&reader->stacks, stack,
				       sqlite3_value_int(sample[SAMPLE_FIRST_DEPTH]),
				       sqlite3_value_int(sample[SAMPLE_PREEMPTED]), &row.node)
		     : find_node(reader, stack, &row.node)))
		return -1;
	return add_row(reader, &row) ? prec_fail_memory(err) : 0;
}

/* Stacks are read fastest in the order of their ids, so this comes after the scan. */
static int find_ticks_nodes(struct series_reader *reader)
{
	const struct stack_weights *weights = reader->stacks.scope->weights;
	struct ticks *ticks = &reader->series->ticks;

	if (!reader->series->whole.samples)
		return 0;
	ticks_sort(ticks);
	ticks->nodes = calloc(weights->count, sizeof(*ticks->nodes));
	if (!ticks->nodes)
		return prec_fail_memory(reader->stacks.err);
	ticks->stack_count = weights->count;
	for (uint32_t stack = 0; stack < weights->count; stack++)
		if (weights->at[stack].samples && find_node(reader, stack, &ticks->nodes[stack]))
			return -1;
	return 0;
}

static int open_lookup(const struct scope *scope, struct lookup *lookup, const char *query,
		       struct prec_error *err)
{
	if (count_ids(scope, lookup->table, &lookup->count, err))
		return -1;
	lookup->numbers = calloc(lookup->count, sizeof(*lookup->numbers));
	if (!lookup->numbers)
		return prec_fail_memory(err);
	return scope_prepare(scope, query, NULL, &lookup->statement, err);
}

int name_interpreted(const struct scope *scope, struct prec_error *err)
{
	const struct template_variable variables[] = {
		{ "is_side", .sql = scope->is_side ? "true" : "false" }, { 0 }
	};
	char *sql = template_expand(scope, names_query, variables);
	int result = scope_execute(scope, sql, err);

	sqlite3_free(sql);
	return result;
}

static int read_samples(struct series_reader *reader)
{
	struct tree_loader *stacks = &reader->stacks;
	const char *columns = reader->has_waits ? COLUMNS ", {first_depth}, {preempted}" : COLUMNS;

	if (has_ticks(reader))
		loader_begin_reading_ahead(stacks);
	int result = samples_scan(stacks->scope, columns, add_sample, reader, stacks->err);

	stack_weights_settle(stacks->scope->weights);
	if (!has_ticks(reader))
		return result;
	loader_end_reading_ahead(stacks);
	return result ? -1 : find_ticks_nodes(reader);
}

static int read_series(struct profile *profile, struct profile_series *series,
		       const struct scope *scope, struct prec_error *err)
{
	bool by_line = profile->shape.match == MATCH_LINE || profile->shape.is_for_page;
	struct series_reader reader = {
		.profile = profile,
		.series = series,
		.stacks = { .scope = scope,
			    .err = err,
			    .tree = &profile->tree,
			    .with_gaps = true,
			    .relabel = label_frame,
			    .context = &reader },
		.frames = { .table = by_line ? "frames" : "functions", .add = add_frame },
		.threads = { .table = "threads", .add = add_thread },
		.has_waits = series->weighing & WEIGHS_WAITS,
	};
	bool failed =
		name_interpreted(scope, err) ||
		loader_open(&reader.stacks, by_line ? "frame_id" : "function_id") ||
		open_lookup(scope, &reader.frames, by_line ? line_query : function_query, err) ||
		open_lookup(scope, &reader.threads, thread_query, err) || read_samples(&reader);

	numbered_seal(&series->rows.set);
	loader_close(&reader.stacks);
	sqlite3_finalize(reader.frames.statement);
	sqlite3_finalize(reader.threads.statement);
	free(reader.frames.numbers);
	free(reader.threads.numbers);
	return failed ? -1 : 0;
}

static int add_note(struct profile *profile, struct profile_series *series,
		    const struct scope *scope, struct prec_error *err)
{
	char *note;

	if (broken_stacks_describe(scope, &note, err))
		return -1;
	bool failed = note && profile_add_text(profile, note, &series->note);

	sqlite3_free(note);
	return failed ? prec_fail_memory(err) : 0;
}

int profile_load(struct profile *profile, const struct scope *scope, struct prec_error *err)
{
	const char *name = weighing_label(scope);

	if (profile->series_count == PROFILE_MAX_SERIES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "%s has more than %d events; choose one with --event", scope->path,
				 PROFILE_MAX_SERIES);
	struct profile_series *series = &profile->series[profile->series_count++];

	*series = (struct profile_series){ .weighing = scope->filters.weighing,
					   .is_time = weighing_is_time(scope) };
	if (profile_add_text(profile, name ? name : "", &series->name))
		return prec_fail_memory(err);
	struct scope weighed = *scope;

	weighed.weights = stack_weights_create(scope, err);
	bool failed = !weighed.weights || read_series(profile, series, &weighed, err) ||
		      notice_waits(scope, err) ||
		      (series->whole.samples && add_note(profile, series, &weighed, err));

	prec_large_free(weighed.weights);
	return failed ? -1 : 0;
}

/* What rounding takes from one row goes to the next. */
static void divide(struct profile_series *series, struct profile_row *rows, uint32_t count)
{
	for (uint32_t i = 0; series->runs && i < count; i++) {
		series->rest += rows[i].weight.period;
		rows[i].weight.period = series->rest / series->runs;
		series->rest %= series->runs;
	}
}

void profile_take_mean(struct profile *profile, uint64_t runs)
{
	struct profile_series *series = &profile->series[profile->series_count - 1];

	series->runs = runs;
	series->whole.period /= runs;
	divide(series, series->rows.at, series->rows.count);
}

int series_take_tick(struct profile_series *series)
{
	if (ticks_take(&series->ticks))
		return -1;
	divide(series, series->ticks.rows.at, series->ticks.rows.count);
	return 0;
}

int profile_need_samples(const struct profile *profile, const struct scope *scope,
			 struct prec_error *err)
{
	const struct profile_series *series = &profile->series[profile->series_count - 1];

	return series->whole.samples ? 0 : fail_without_samples(scope, err);
}

int fail_without_samples(const struct scope *scope, struct prec_error *err)
{
	if (scope->filters.weighing == WEIGHS_WAITS)
		return prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"%s has no time off the CPU that matches; rec --off-cpu records it",
			scope->name);
	if (!scope->event)
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "%s has no samples; to see what it has, run: %s summary",
				 scope->name, scope->perfq.text);
	return prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no samples of %s that match the filters",
			 scope->name, scope->event);
}
