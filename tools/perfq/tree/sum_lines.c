/* Adds up the chosen samples by frame, so that a line counts once for each stack that it is on. */
#include "tools/perfq/tree/loader.h"
#include "tools/perfq/tree/sums.h"

#include <stdlib.h>

struct frame_sum {
	uint32_t line; /* The first frame of the same line; 0 if it is not asked about. */
	bool is_hit;
	uint64_t last_visit;		/* In that frame: the last one that counted the line. */
	struct sample_weight weight[2]; /* As a caller, and as the sampled code. */
};

struct line_sums {
	struct scope *scope;
	struct prec_error *err;
	struct tree_loader loader;
	struct frame_sum *frames;
	uint32_t count;
	uint64_t visits;
};

static int take_place(void *context, sqlite3_value **row)
{
	struct line_sums *sums = context;
	uint64_t id = sqlite3_value_int64(row[0]), line = sqlite3_value_int64(row[1]);

	if (id && id < sums->count && line < sums->count)
		sums->frames[id].line = (uint32_t)line;
	return 0;
}

static void hit(struct line_sums *sums, size_t depth, bool is_own, struct sample_weight weight)
{
	uint32_t id = sums->loader.steps[depth].label;

	if (id >= sums->count || !sums->frames[id].line)
		return;
	struct frame_sum *frame = &sums->frames[id], *line = &sums->frames[frame->line];

	frame->is_hit = true;
	if (line->last_visit != sums->visits)
		weight_add(&frame->weight[is_own], weight);
	line->last_visit = sums->visits;
}

static int add_stack(struct line_sums *sums, uint64_t id, size_t first_depth, size_t own_depth,
		     struct sample_weight weight)
{
	size_t count;

	if (loader_list_stack(&sums->loader, id, &count))
		return -1;
	sums->visits++;
	sums->frames[0].is_hit = true;
	weight_add(&sums->frames[0].weight[false], weight);
	if (first_depth <= own_depth && own_depth < count)
		hit(sums, own_depth, true, weight);
	for (size_t depth = first_depth; depth < count; depth++)
		hit(sums, depth, false, weight);
	return 0;
}

static int add_wait(void *sums, sqlite3_value **row)
{
	return add_stack(
		sums, sqlite3_value_int64(row[0]), sqlite3_value_int64(row[1]),
		sqlite3_value_int64(row[2]),
		(struct sample_weight){ sqlite3_value_int64(row[3]), sqlite3_value_int64(row[4]) });
}

static int add_stacks(struct line_sums *sums)
{
	struct scope *scope = sums->scope;

	if (loader_open(&sums->loader, "coalesce(frame_id, 0)") ||
	    !(scope->weights = loader_weigh_samples(&sums->loader)))
		return -1;
	for (uint32_t id = 0; id < scope->weights->count; id++)
		if (scope->weights->at[id].samples &&
		    add_stack(sums, id, 0, 0, scope->weights->at[id]))
			return -1;
	if (!(scope->filters.weighing & WEIGHS_WAITS))
		return 0;
	return scope_scan(scope,
			  "WITH {wait_weights} SELECT visit(stack_id, first_depth, own_depth,"
			  " samples, period) FROM wait_weights",
			  NULL, add_wait, sums, sums->err);
}

static int store(const struct line_sums *sums, const char *name)
{
	const struct path_text create =
		path_printf("CREATE TEMP TABLE %s (frame_id INTEGER, own, samples, period)", name);
	sqlite3_stmt *insert = NULL;

	sums->scope->sums = name;
	sums->scope->sums_kind = SUM_LINES;
	bool failed = scope_execute(sums->scope, create.text, sums->err) ||
		      scope_prepare(sums->scope, "INSERT INTO {sums} VALUES (?, ?, ?, ?)", NULL,
				    &insert, sums->err);

	for (uint32_t id = 0; id < sums->count; id++) {
		const struct sample_weight *weight = sums->frames[id].weight;

		for (size_t own = 0; !failed && sums->frames[id].is_hit && own <= !!id; own++)
			failed = scope_insert(
				sums->scope, insert,
				(uint64_t[]){ id, own, weight[own].samples, weight[own].period }, 4,
				sums->err);
	}
	sqlite3_finalize(insert);
	return failed ? -1 : 0;
}

int sum_lines(struct scope *scope, const char *name, const struct template_variable *variables,
	      struct prec_error *err)
{
	struct line_sums sums = { scope, err, .loader = { .scope = scope, .err = err } };

	if (count_ids(scope, "frames", &sums.count, err))
		return -1;
	sums.frames = calloc(sums.count, sizeof(*sums.frames));
	if (!sums.frames)
		return prec_fail_memory(err);
	bool failed =
		scope_scan(scope,
			   "WITH {places} SELECT visit(id, first) FROM (SELECT id, min(id) OVER"
			   " (PARTITION BY owner, line, address, file) AS first FROM places)",
			   variables, take_place, &sums, err) ||
		add_stacks(&sums) || store(&sums, name);

	loader_close(&sums.loader);
	free(sums.frames);
	return failed ? -1 : 0;
}
