/*
 * Fills a profile from a database. One scan reads the samples; each stack, node, function and
 * thread that they name is then looked up once, so a narrow filter reads little else.
 *
 * Every sample counts: one without a stack, and code outside any mapping, get a frame that says so.
 */
#include "tools/perfq/tree/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_ID INT64_MIN /* Stands for NULL. */
#define NO_STACK "[no stack]"
#define UNKNOWN "[unknown]"

/* A look-up by id, whose answers are remembered. */
enum lookup {
	LOOKUP_STACK,
	LOOKUP_NODE,
	LOOKUP_FRAME,
	LOOKUP_THREAD,
	LOOKUP_START,
	LOOKUP_COUNT
};

static const char function_query[] =
	"SELECT {function_name}, m.name, f.name IS NULL, f.file, 0"
	" FROM functions f LEFT JOIN modules m ON m.id = f.module_id WHERE f.id = ?";
static const char line_query[] =
	"SELECT {function_name}, m.name, f.name IS NULL, coalesce(p.file, f.file), p.line"
	" FROM frames p JOIN functions f ON f.id = p.function_id"
	" LEFT JOIN modules m ON m.id = f.module_id WHERE p.id = ?";
static const char thread_query[] =
	"SELECT coalesce(pid, -1), coalesce(tid, -1), comm FROM threads WHERE id = ?";
static const char start_query[] =
	"SELECT (SELECT start_ns FROM recordings WHERE id = {recording_run})"
	" FROM recordings r WHERE r.id = ?";

static const char *const lookups[LOOKUP_COUNT] = {
	[LOOKUP_STACK] = "SELECT node_id FROM stacks WHERE id = ?",
	[LOOKUP_NODE] = "SELECT parent_id, function_id FROM stack_nodes WHERE id = ?",
	[LOOKUP_FRAME] = function_query,
	[LOOKUP_THREAD] = thread_query,
	[LOOKUP_START] = start_query,
};

static const char *const lookups_by_line[LOOKUP_COUNT] = {
	[LOOKUP_NODE] = "SELECT parent_id, frame_id FROM stack_nodes WHERE id = ?",
	[LOOKUP_FRAME] = line_query,
};

static const char samples_query[] =
	"SELECT s.recording_id, s.thread_id, s.stack_id, s.time_ns, coalesce(s.period, 1)"
	" FROM samples s WHERE {samples}";
static const char off_cpu_query[] =
	"SELECT o.recording_id, o.thread_id, o.stack_id, o.start_ns, o.duration_ns"
	" FROM off_cpu o WHERE {off_cpu}";

static const char *const tables[LOOKUP_COUNT] = {
	[LOOKUP_STACK] = "stacks",   [LOOKUP_NODE] = "stack_nodes", [LOOKUP_FRAME] = "functions",
	[LOOKUP_THREAD] = "threads", [LOOKUP_START] = "recordings",
};

/* Ids are dense, so they index an array, of which only the pages in use take memory. */
struct answers {
	uint32_t
		*numbers; /* Of a node, frame or thread in the profile, plus one; 0 if not known. */
	int64_t last_id;
};

/* A node that was met for the first time on the way up from a stack. */
struct step {
	uint32_t *answer;
	uint32_t frame;
};

struct loader {
	struct profile *profile;
	const struct scope *scope;
	struct prec_error *err;
	sqlite3_stmt *statements[LOOKUP_COUNT];
	struct answers answers[LOOKUP_COUNT];
	struct prec_buf steps;
	struct pool sums; /* The rows go either here or in `intervals`. */
	struct prec_buf intervals;
	int64_t recording_id, start_ns; /* Of the latest sample. */
};

static const char *table_of(const struct loader *loader, enum lookup lookup)
{
	bool by_line = loader->profile->shape.match == MATCH_LINE;

	return by_line && lookup == LOOKUP_FRAME ? "frames" : tables[lookup];
}

static int64_t column_id(sqlite3_stmt *statement, int column)
{
	if (sqlite3_column_type(statement, column) == SQLITE_NULL)
		return NO_ID;
	return sqlite3_column_int64(statement, column);
}

/* The number of a column's text; of @fallback if it is NULL or empty. */
static int column_text(struct loader *loader, sqlite3_stmt *statement, int column,
		       const char *fallback, uint32_t *ret)
{
	bool null = sqlite3_column_type(statement, column) == SQLITE_NULL;
	const char *text = null ? "" : (const char *)sqlite3_column_text(statement, column);

	if (!text || profile_add_text(loader->profile, *text ? text : fallback, ret) < 0)
		return prec_fail_memory(loader->err);
	return 0;
}

/* 1 if the look-up's statement now has a row, 0 if there is none, -1 on failure. */
static int look_up(struct loader *loader, enum lookup lookup, int64_t id)
{
	sqlite3_stmt *statement = loader->statements[lookup];

	sqlite3_reset(statement);
	sqlite3_bind_int64(statement, 1, id);
	return scope_step(loader->scope, statement, loader->err);
}

static int fail_damaged(struct loader *loader, enum lookup lookup, int64_t id)
{
	return prec_fail(loader->err, PREC_ERROR_MALFORMED,
			 "%s is damaged at id %lld of %s; convert the recording again",
			 loader->scope->path, (long long)id, table_of(loader, lookup));
}

/* Find where the answer for @id is kept. No row has id 0, so that place serves for NULL. */
static int recall(struct loader *loader, enum lookup lookup, int64_t id, uint32_t **ret)
{
	if (id != NO_ID && (id < 1 || id > loader->answers[lookup].last_id))
		return fail_damaged(loader, lookup, id);
	*ret = &loader->answers[lookup].numbers[id == NO_ID ? 0 : id];
	return 0;
}

static enum frame_kind kind_of_module(const char *name)
{
	if (!strcmp(name, "[jit]"))
		return KIND_JIT;
	if (!strcmp(name, "[vdso]") || strstr(name, ".so"))
		return KIND_LIBRARY;
	return name[0] == '[' || strstr(name, ".ko") ? KIND_KERNEL : KIND_PROGRAM;
}

static int add_placeholder(struct loader *loader, const char *name, uint32_t *ret)
{
	struct profile_frame frame = { .kind = KIND_UNNAMED };

	if (profile_add_text(loader->profile, name, &frame.name) < 0 ||
	    profile_add_frame(loader->profile, &frame, ret) < 0)
		return prec_fail_memory(loader->err);
	return 0;
}

static int read_frame(struct loader *loader, int64_t id, uint32_t *ret)
{
	sqlite3_stmt *row = loader->statements[LOOKUP_FRAME];
	struct profile_frame frame = { .kind = KIND_UNNAMED };
	int found = look_up(loader, LOOKUP_FRAME, id);

	if (found <= 0)
		return found < 0 ? -1 : add_placeholder(loader, UNKNOWN, ret);
	if (column_text(loader, row, 0, UNKNOWN, &frame.name) < 0 ||
	    column_text(loader, row, 1, "", &frame.module) < 0 ||
	    column_text(loader, row, 3, "", &frame.file) < 0)
		return -1;
	if (!sqlite3_column_int(row, 2))
		frame.kind = kind_of_module(profile_text(loader->profile, frame.module));
	frame.line = sqlite3_column_int(row, 4);
	return profile_add_frame(loader->profile, &frame, ret) < 0 ? prec_fail_memory(loader->err)
								   : 0;
}

static int read_thread(struct loader *loader, int64_t id, uint32_t *ret)
{
	sqlite3_stmt *row = loader->statements[LOOKUP_THREAD];
	struct profile_thread thread = { .pid = -1, .tid = -1 };
	int found = look_up(loader, LOOKUP_THREAD, id);

	if (found < 0)
		return -1;
	if (found) {
		thread.pid = sqlite3_column_int(row, 0);
		thread.tid = sqlite3_column_int(row, 1);
		if (column_text(loader, row, 2, UNKNOWN, &thread.name) < 0)
			return -1;
	} else if (profile_add_text(loader->profile, UNKNOWN, &thread.name) < 0) {
		return prec_fail_memory(loader->err);
	}
	if (pool_add(&loader->profile->threads, &thread, sizeof(thread), sizeof(thread), ret) < 0)
		return prec_fail_memory(loader->err);
	return 0;
}

/* Give the remembered answer for @id, or else ask @read. */
static int resolve(struct loader *loader, enum lookup lookup, int64_t id,
		   int (*read)(struct loader *, int64_t, uint32_t *), uint32_t *ret)
{
	uint32_t *answer;

	if (recall(loader, lookup, id, &answer) < 0)
		return -1;
	if (*answer)
		*ret = *answer - 1;
	else if (read(loader, id, ret) < 0)
		return -1;
	*answer = *ret + 1;
	return 0;
}

/* List in `steps` the nodes from @id up to a known one, whose number goes to @ret. */
static int climb(struct loader *loader, int64_t id, uint32_t *ret)
{
	sqlite3_stmt *row = loader->statements[LOOKUP_NODE];

	*ret = PROFILE_ROOT;
	while (id != NO_ID) {
		struct step step = { 0 };

		if (recall(loader, LOOKUP_NODE, id, &step.answer) < 0)
			return -1;
		if (*step.answer) {
			*ret = *step.answer - 1;
			break;
		}

		int status = look_up(loader, LOOKUP_NODE, id);

		if (status < 0)
			return -1;
		if (!status || column_id(row, 0) >= id)
			return fail_damaged(loader, LOOKUP_NODE, id);
		if (resolve(loader, LOOKUP_FRAME, column_id(row, 1), read_frame, &step.frame) < 0)
			return -1;
		prec_buf_put(&loader->steps, &step, sizeof(step));
		id = column_id(row, 0);
	}
	return 0;
}

static int read_nodes(struct loader *loader, int64_t id, uint32_t *ret)
{
	loader->steps.size = 0;
	if (climb(loader, id, ret) < 0)
		return -1;
	if (loader->steps.failed)
		return prec_fail_memory(loader->err);

	const struct step *steps = (const struct step *)loader->steps.data;

	for (size_t i = loader->steps.size / sizeof(*steps); i-- > 0;) {
		if (profile_add_node(&loader->profile->tree, *ret, steps[i].frame, ret) < 0)
			return prec_fail_memory(loader->err);
		*steps[i].answer = *ret + 1;
	}
	return 0;
}

/* Replace a node of the tree by the one that has the same frames in the opposite order. */
static int invert(struct profile *profile, uint32_t *node)
{
	const struct call_node *step = pool_at(&profile->tree, *node);

	*node = PROFILE_ROOT;
	for (; step->depth; step = pool_at(&profile->tree, step->parent)) {
		if (profile_add_node(&profile->inverted_tree, *node, step->frame, node) < 0)
			return -1;
	}
	return 0;
}

static int read_stack(struct loader *loader, int64_t id, uint32_t *ret)
{
	struct profile *profile = loader->profile;
	int found = look_up(loader, LOOKUP_STACK, id);
	int64_t node_id = found > 0 ? column_id(loader->statements[LOOKUP_STACK], 0) : NO_ID;
	uint32_t frame;

	if (found < 0)
		return -1;
	if (!found && id != NO_ID)
		return fail_damaged(loader, LOOKUP_STACK, id);
	if (node_id != NO_ID) {
		if (read_nodes(loader, node_id, ret) < 0)
			return -1;
	} else if (add_placeholder(loader, NO_STACK, &frame) < 0 ||
		   profile_add_node(&profile->tree, PROFILE_ROOT, frame, ret) < 0) {
		return prec_fail_memory(loader->err);
	}
	return profile->shape.inverted && invert(profile, ret) < 0 ? prec_fail_memory(loader->err)
								   : 0;
}

/* A time that is missing, or before the origin, is the origin. */
static int read_time(struct loader *loader, int64_t recording_id, int64_t time_ns, int64_t *ret)
{
	if (recording_id != loader->recording_id) {
		int found = look_up(loader, LOOKUP_START, recording_id);

		if (found < 0)
			return -1;
		loader->recording_id = recording_id;
		loader->start_ns =
			found ? sqlite3_column_int64(loader->statements[LOOKUP_START], 0) : 0;
	}
	if (time_ns == NO_ID || __builtin_sub_overflow(time_ns, loader->start_ns, ret) ||
	    __builtin_sub_overflow(*ret, loader->profile->shape.origin_ns, ret) || *ret < 0)
		*ret = 0;
	return 0;
}

/* An interval's weight is its extent in time, so two of them never make one row. */
static int add_interval(struct loader *loader, struct profile_row *row, uint64_t duration_ns)
{
	row->samples = 1;
	row->weight = duration_ns;
	prec_buf_put(&loader->intervals, row, sizeof(*row));
	if (loader->intervals.failed || loader->intervals.size / sizeof(*row) > POOL_MAX_ITEMS)
		return prec_fail_memory(loader->err);
	return 0;
}

static int add_to_sum(struct loader *loader, const struct profile_row *key, uint64_t weight)
{
	uint32_t at;

	if (pool_add(&loader->sums, key, offsetof(struct profile_row, samples), sizeof(*key), &at) <
	    0)
		return prec_fail_memory(loader->err);

	struct profile_row *sum = pool_at(&loader->sums, at);

	sum->samples++;
	sum->weight += weight;
	return 0;
}

static int add_sample(struct loader *loader, struct profile_series *series, sqlite3_stmt *sample)
{
	int64_t tick_ns = loader->profile->shape.tick_ns;
	uint64_t weight = sqlite3_column_int64(sample, 4);
	struct profile_row row = { 0 };

	if (weight > INT64_MAX - series->weight)
		return prec_fail(loader->err, PREC_ERROR_LIMIT,
				 "the periods in %s add up to more than 2^63", loader->scope->path);
	series->samples++;
	series->weight += weight;

	if (resolve(loader, LOOKUP_THREAD, column_id(sample, 1), read_thread, &row.thread) < 0 ||
	    resolve(loader, LOOKUP_STACK, column_id(sample, 2), read_stack, &row.node) < 0)
		return -1;
	if (tick_ns == PROFILE_TIMELESS)
		return add_to_sum(loader, &row, weight);
	if (read_time(loader, column_id(sample, 0), column_id(sample, 3), &row.time_ns) < 0)
		return -1;
	if (series->off_cpu)
		return add_interval(loader, &row, weight);
	row.time_ns -= row.time_ns % tick_ns;
	return add_to_sum(loader, &row, weight);
}

static int prepare_lookup(struct loader *loader, enum lookup lookup)
{
	bool by_line = loader->profile->shape.match == MATCH_LINE && lookups_by_line[lookup];
	struct answers *answers = &loader->answers[lookup];
	sqlite3_stmt *last;
	char query[64];

	snprintf(query, sizeof(query), "SELECT max(id) FROM %s", table_of(loader, lookup));
	if (scope_prepare(loader->scope, query, &last, loader->err) < 0)
		return -1;

	int status = scope_step(loader->scope, last, loader->err);

	answers->last_id = status > 0 ? sqlite3_column_int64(last, 0) : 0;
	sqlite3_finalize(last);
	if (status < 0)
		return -1;
	if (answers->last_id < 0 || answers->last_id > POOL_MAX_ITEMS)
		return prec_fail(loader->err, PREC_ERROR_MALFORMED,
				 "%s has ids in %s that are not between 1 and 2^30",
				 loader->scope->path, table_of(loader, lookup));
	answers->numbers = calloc(answers->last_id + 1, sizeof(*answers->numbers));
	if (!answers->numbers)
		return prec_fail_memory(loader->err);
	return scope_prepare(loader->scope, by_line ? lookups_by_line[lookup] : lookups[lookup],
			     &loader->statements[lookup], loader->err);
}

static int scan(struct loader *loader, struct profile_series *series)
{
	const struct scope *scope = loader->scope;
	sqlite3_stmt *samples;
	int status;

	for (enum lookup lookup = 0; lookup < LOOKUP_COUNT; lookup++) {
		if (prepare_lookup(loader, lookup) < 0)
			return -1;
	}
	if (scope_prepare(scope, series->off_cpu ? off_cpu_query : samples_query, &samples,
			  loader->err) < 0)
		return -1;
	do {
		status = scope_step(scope, samples, loader->err);
		if (status > 0 && add_sample(loader, series, samples) < 0)
			status = -1;
	} while (status > 0);
	sqlite3_finalize(samples);
	return status;
}

int profile_load(struct profile *profile, const struct scope *scope, bool off_cpu,
		 struct prec_error *err)
{
	struct loader loader = {
		.profile = profile, .scope = scope, .err = err, .recording_id = NO_ID
	};
	const char *name = off_cpu ? "off-CPU" : scope->event;

	if (profile->series_count == PROFILE_MAX_SERIES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "%s has more than %d events; choose one with --event", scope->path,
				 PROFILE_MAX_SERIES);

	struct profile_series *series = &profile->series[profile->series_count++];

	*series = (struct profile_series){ .off_cpu = off_cpu,
					   .is_time = off_cpu || scope->event_is_time };
	if (profile_add_text(profile, name ? name : "", &series->name) < 0)
		return prec_fail_memory(err);

	int status = scan(&loader, series);

	if (loader.intervals.data) {
		series->row_count = loader.intervals.size / sizeof(struct profile_row);
		series->rows = (struct profile_row *)loader.intervals.data;
	} else {
		series->row_count = loader.sums.count;
		series->rows = pool_release(&loader.sums);
	}
	for (int i = 0; i < LOOKUP_COUNT; i++) {
		sqlite3_finalize(loader.statements[i]);
		free(loader.answers[i].numbers);
	}
	prec_buf_free(&loader.steps);
	return status;
}

int profile_need_samples(const struct profile *profile, const struct scope *scope,
			 struct prec_error *err)
{
	const struct profile_series *series = &profile->series[profile->series_count - 1];

	if (series->samples)
		return 0;
	if (series->off_cpu)
		return prec_fail(
			err, PREC_ERROR_ARGUMENT,
			"%s has no time off the CPU that matches; rec --off-cpu records it",
			scope->name);
	if (!scope->event)
		return prec_fail(err, PREC_ERROR_ARGUMENT,
				 "%s has no samples; 'perfq summary' shows what it has",
				 scope->name);
	return prec_fail(err, PREC_ERROR_ARGUMENT, "%s has no samples of %s that match the filters",
			 scope->name, scope->event);
}

int profile_check_options(const struct perfq_options *options, struct prec_error *err)
{
	if (options->off_cpu && options->filters.event)
		return refuse(err, "--off-cpu takes the place of an event: leave out --event");
	if (options->off_cpu && options->filters.cpus.count)
		return refuse(err, "time off the CPU is spent on no CPU: leave out --cpu");
	return 0;
}
