/*
 * Lists the chosen samples' stacks for SQL. A question about one function looks only at its frames
 * and at those next to them. So the others are left out, and millions of stacks become a few.
 */
#include "libformat/base/map.h"
#include "tools/perfq/query/filters.h"
#include "tools/perfq/tree/loader.h"
#include "tools/perfq/tree/sums.h"

#include <stdlib.h>

/* Twice the frame's id, and one more if a caller on the same stack has its function too. */
#define FRAME_AND_REPEATED "2 * coalesce(frame_id, 0) + (repeated IS TRUE)"
#define STEP_GAP (UINT32_C(1) << 31)
/* The list is begun anew when it has so many frames. */
#define MOST_FRAMES (1 << 20)

struct stack_list {
	struct scope *scope;
	struct prec_error *err;
	struct tree_loader loader;
	bool *is_wanted; /* By frame; NULL if all are. */
	uint32_t frame_count;

	struct prec_intern stacks; /* Each is its labels, with STEP_GAP. */
	struct sample_weight *weights;
	size_t weight_capacity, held_frames;
	uint32_t *labels;
	size_t label_capacity;

	sqlite3_stmt *insert;
	uint64_t inserted;
	struct prec_buf ids, gaps;
};

static int want_frame(void *context, sqlite3_value **row)
{
	struct stack_list *list = context;
	uint64_t id = sqlite3_value_int64(row[0]);

	if (id < list->frame_count)
		list->is_wanted[id] = true;
	return 0;
}

static int find_wanted(struct stack_list *list, const char *function)
{
	const struct template_variable variables[] = { { "function", .function = function },
						       { 0 } };

	if (count_ids(list->scope, "frames", &list->frame_count, list->err))
		return -1;
	list->is_wanted = calloc(list->frame_count, sizeof(*list->is_wanted));
	if (!list->is_wanted)
		return prec_fail_memory(list->err);
	return scope_scan(
		list->scope,
		"SELECT visit(id) FROM {db}frames"
		" WHERE function_id IN (SELECT f.id FROM {db}functions f WHERE {function})",
		variables, want_frame, list, list->err);
}

static int insert(struct stack_list *list, size_t number)
{
	const struct prec_bytes *labels = &list->stacks.items[number];
	const uint64_t values[] = { ++list->inserted, list->weights[number].samples,
				    list->weights[number].period };
	char *ids, *gaps;

	list->ids.size = list->gaps.size = 0;
	prec_buf_u8(&list->ids, '[');
	for (size_t at = 0; at < labels->size; at += sizeof(uint32_t)) {
		uint32_t label;

		memcpy(&label, labels->data + at, sizeof(label));
		prec_buf_printf(&list->ids, "%s%s%u", at ? "," : "", label % 2 ? "-" : "",
				(label & ~STEP_GAP) / 2);
		prec_buf_u8(&list->gaps, label & STEP_GAP ? '1' : '0');
	}
	prec_buf_u8(&list->ids, ']');
	if (!(ids = prec_buf_cstr(&list->ids)) || !(gaps = prec_buf_cstr(&list->gaps)))
		return prec_fail_memory(list->err);
	sqlite3_bind_text(list->insert, 4, labels->size ? ids : NULL, -1, SQLITE_STATIC);
	sqlite3_bind_text(list->insert, 5, gaps, -1, SQLITE_STATIC);
	return scope_insert(list->scope, list->insert, values, PREC_COUNT_OF(values), list->err);
}

static int flush(struct stack_list *list)
{
	for (size_t i = 0; i < list->stacks.count; i++)
		if (insert(list, i))
			return -1;
	prec_intern_free(&list->stacks);
	list->held_frames = 0;
	return 0;
}

static bool is_wanted(const struct stack_list *list, const struct path_step *step)
{
	return !list->is_wanted ||
	       (step->label / 2 < list->frame_count && list->is_wanted[step->label / 2]);
}

static int add_stack(struct stack_list *list, uint32_t id, struct sample_weight weight)
{
	size_t depth, count = 0, known = list->stacks.count;

	if (loader_list_stack(&list->loader, id, &depth))
		return -1;
	if (!prec_grow(list->labels, list->label_capacity, depth + 1) ||
	    !prec_grow(list->weights, list->weight_capacity, known + 1))
		return prec_fail_memory(list->err);
	const struct path_step *steps = list->loader.steps;

	/* The bits are for the frames before this one, at it, and after it. */
	for (size_t i = 0, near = depth && is_wanted(list, steps); i < depth; i++) {
		near = near << 1 | (i + 1 < depth && is_wanted(list, &steps[i + 1]));
		if (near & 7)
			list->labels[count++] = steps[i].label | (steps[i].row->gap ? STEP_GAP : 0);
	}
	int64_t number = prec_intern_add(&list->stacks, list->labels, count * sizeof(uint32_t));

	if (number < 0)
		return prec_fail_memory(list->err);
	if ((size_t)number == known) {
		list->weights[number] = (struct sample_weight){ 0 };
		list->held_frames += count;
	}
	weight_add(&list->weights[number], weight);
	return list->held_frames < MOST_FRAMES ? 0 : flush(list);
}

static int add_stacks(struct stack_list *list, const char *function)
{
	struct scope *scope = list->scope;
	const struct path_text create = path_printf(
		"CREATE TEMP TABLE %s (stack_id INTEGER, samples, period, frame_ids, gaps)",
		scope->sums);

	if (loader_open(&list->loader, FRAME_AND_REPEATED) ||
	    !(scope->weights = loader_weigh_samples(&list->loader)) ||
	    (function && find_wanted(list, function)) ||
	    scope_execute(scope, create.text, list->err) ||
	    scope_prepare(scope, "INSERT INTO {sums} VALUES (?, ?, ?, ?, ?)", NULL, &list->insert,
			  list->err))
		return -1;
	for (uint32_t id = 0; id < scope->weights->count; id++)
		if (scope->weights->at[id].samples && add_stack(list, id, scope->weights->at[id]))
			return -1;
	return flush(list);
}

int sum_stacks(struct scope *scope, const char *name, const char *function, struct prec_error *err)
{
	struct stack_list list = { scope, err,
				   .loader = { .scope = scope, .err = err, .with_gaps = true } };

	if (!filters_pick_samples(&scope->filters))
		return 0;
	scope->sums = name;
	scope->sums_kind = SUM_STACKS;
	int result = add_stacks(&list, function);

	sqlite3_finalize(list.insert);
	loader_close(&list.loader);
	prec_intern_free(&list.stacks);
	prec_buf_free(&list.ids);
	prec_buf_free(&list.gaps);
	free(list.is_wanted);
	free(list.weights);
	free(list.labels);
	return result;
}
