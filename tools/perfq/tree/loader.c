#include "tools/perfq/tree/loader.h"

#include <stdlib.h>
#include <sys/param.h>

/* While rows are wanted in rising order, ever longer ranges are read: up to MOST_AHEAD ids. */
#define NEARBY 32
#define MOST_AHEAD 1024

enum row_state {
	ROW_UNREAD,
	ROW_READ,
	ROW_BROKEN,
	ROW_IN_TREE,
};

int samples_scan(const struct scope *scope, const char *columns, row_visitor *take, void *context,
		 struct prec_error *err)
{
	struct scope scanned = *scope;
	sqlite3_stmt *row;
	int found = scope_first_row(
		scope, "SELECT (count(*) = 1) * min(e.id) FROM {db}events e WHERE {events}", NULL,
		&row, err);

	scanned.only_event_id = found > 0 ? sqlite3_column_int64(row, 0) : 0;
	sqlite3_finalize(row);
	if (found < 0)
		return -1;
	return scope_scan(&scanned, path_printf("SELECT visit(%s) FROM {weighed}", columns).text,
			  NULL, take, context, err);
}

int fail_damaged(const struct scope *scope, const char *table, uint64_t id, struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_MALFORMED,
			 "%s is damaged at id %lld of %s; convert the recording again", scope->path,
			 (long long)id, table);
}

int count_ids(const struct scope *scope, const char *table, uint32_t *ret, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(scope, path_printf("SELECT max(id) FROM {db}%s", table).text,
				    NULL, &row, err);
	uint64_t last = found > 0 ? sqlite3_column_int64(row, 0) : 0;

	sqlite3_finalize(row);
	*ret = last + 1;
	if (last >= NUMBERED_MAX)
		return prec_fail(err, PREC_ERROR_MALFORMED,
				 "%s has ids in %s that are not between 1 and 2^30", scope->path,
				 table);
	return found < 0 ? -1 : 0;
}

struct stack_weights *stack_weights_create(const struct scope *scope, struct prec_error *err)
{
	uint32_t count;

	if (count_ids(scope, "stacks", &count, err))
		return NULL;
	struct stack_weights *weights =
		prec_large_calloc(sizeof(*weights) + count * sizeof(*weights->at), 1);

	if (weights)
		weights->count = count;
	else
		(void)prec_fail_memory(err);
	return weights;
}

int stack_weights_add(struct stack_weights *weights, const struct scope *scope, uint64_t stack,
		      struct sample_weight weight, struct prec_error *err)
{
	if (stack >= weights->count)
		return fail_damaged(scope, "stacks", stack, err);
	__builtin_prefetch(&weights->at[stack]);
	stack_weights_settle(weights);
	weights->last_stack = (uint32_t)stack;
	weights->last = weight;
	return 0;
}

void stack_weights_settle(struct stack_weights *weights)
{
	weight_add(&weights->at[weights->last_stack], weights->last);
	weights->last = (struct sample_weight){ 0 };
}

struct stack_scale {
	struct stack_weights *weights;
	const struct scope *scope;
	struct prec_error *err;
};

static int weigh_sample(void *context, sqlite3_value **sample)
{
	const struct stack_scale *scale = context;
	const struct sample_weight weight = { 1, sqlite3_value_int64(sample[SAMPLE_WEIGHT]) };

	return stack_weights_add(scale->weights, scale->scope,
				 sqlite3_value_int64(sample[SAMPLE_STACK]), weight, scale->err);
}

struct stack_weights *stack_weights_scan(const struct scope *scope, struct prec_error *err)
{
	struct stack_scale scale = { stack_weights_create(scope, err), scope, err };

	if (!scale.weights ||
	    samples_scan(scope, "stack_id, {weight}", weigh_sample, &scale, err)) {
		prec_large_free(scale.weights);
		return NULL;
	}
	stack_weights_settle(scale.weights);
	return scale.weights;
}

static int open_rows(struct tree_loader *loader, struct stack_rows *rows, const char *table,
		     const char *next, const char *label, const char *gap)
{
	char query[256];

	rows->table = table;
	rows->leads_to = &loader->nodes;
	if (count_ids(loader->scope, table, &rows->count, loader->err))
		return -1;
	rows->at = calloc(rows->count, sizeof(*rows->at));
	if (!rows->at)
		return prec_fail_memory(loader->err);
	rows->at[0] = (struct stack_row){ .state = ROW_IN_TREE, .value = TREE_ROOT };
	sqlite3_snprintf(sizeof(query), query,
			 "SELECT visit(id, %s, %s, %s) FROM {db}%s WHERE id BETWEEN ?1 AND ?2",
			 next, label, gap, table);
	return scope_prepare(loader->scope, query, NULL, &rows->range, loader->err);
}

int loader_open(struct tree_loader *loader, const char *label)
{
	if (open_rows(loader, &loader->stacks, "stacks", "node_id", "0", "0"))
		return -1;
	return open_rows(loader, &loader->nodes, "stack_nodes", "parent_id", label,
			 loader->with_gaps ? "gap" : "0");
}

void loader_close(struct tree_loader *loader)
{
	sqlite3_finalize(loader->stacks.range);
	sqlite3_finalize(loader->nodes.range);
	free(loader->stacks.at);
	free(loader->nodes.at);
	free(loader->steps);
}

/* A parent's id is below its children's, so no path is a circle. */
static int keep_row(void *context, sqlite3_value **columns)
{
	struct stack_rows *rows = context;
	uint64_t id = sqlite3_value_int64(columns[0]), next = sqlite3_value_int64(columns[1]);
	uint64_t label = sqlite3_value_int64(columns[2]);
	bool sound =
		next < (rows->leads_to == rows ? id : rows->leads_to->count) && label <= INT32_MAX;

	if (id < rows->count && rows->at[id].state == ROW_UNREAD)
		rows->at[id] = (struct stack_row){ sound ? ROW_READ : ROW_BROKEN, next,
						   sqlite3_value_int(columns[3]) != 0, label };
	return 0;
}

int stack_rows_read(struct stack_rows *rows, const struct scope *scope, sqlite3_stmt *range,
		    uint32_t first, uint32_t last, struct prec_error *err)
{
	sqlite3_bind_int64(range, 1, first);
	sqlite3_bind_int64(range, 2, last);
	return scope_visit(scope, range, keep_row, rows, err);
}

/* Leaves row @id unread if there is none. */
static int read_row(struct tree_loader *loader, struct stack_rows *rows, uint32_t id)
{
	bool follows = id > rows->last_read && id <= rows->last_read + NEARBY;
	uint32_t first = follows ? rows->last_read + 1 : id;

	rows->read_ahead = follows ? MIN(2 * rows->read_ahead + 1, MOST_AHEAD) : 0;
	rows->last_read = MIN(id + rows->read_ahead, rows->count - 1);
	return stack_rows_read(rows, loader->scope, rows->range, first, rows->last_read,
			       loader->err);
}

int loader_has_stack(struct tree_loader *loader, uint32_t id)
{
	if (loader->stacks.at[id].state == ROW_UNREAD && read_row(loader, &loader->stacks, id))
		return -1;
	return loader->stacks.at[id].state != ROW_UNREAD;
}

/* NULL on failure. */
static inline struct stack_row *need_row(struct tree_loader *loader, struct stack_rows *rows,
					 uint64_t id)
{
	if (id < rows->count) {
		struct stack_row *row = &rows->at[id];

		if (row->state == ROW_UNREAD && read_row(loader, rows, id))
			return NULL;
		if (row->state == ROW_READ || row->state == ROW_IN_TREE)
			return row;
	}
	fail_damaged(loader->scope, rows->table, id, loader->err);
	return NULL;
}

static inline int add_step(struct tree_loader *loader, size_t *count, struct stack_row *row)
{
	struct path_step step = { row, row ? row->value : LABEL_GAP };

	if (!prec_grow(loader->steps, loader->step_capacity, *count + 1))
		return prec_fail_memory(loader->err);
	if (loader->relabel && loader->relabel(loader->context, &step.label))
		return -1;
	loader->steps[(*count)++] = step;
	return 0;
}

/*
 * Climb from the database's node @id to one that is in the tree, and add those on the way below
 * it. This alone decides which frame is joined to which.
 */
static int add_path(struct tree_loader *loader, uint32_t id, uint32_t *ret)
{
	struct stack_row *row;
	size_t count = 0;

	for (; (row = need_row(loader, &loader->nodes, id)) && row->state == ROW_READ;
	     id = row->next) {
		if (add_step(loader, &count, row) || (row->gap && add_step(loader, &count, NULL)))
			return -1;
	}
	if (!row)
		return -1;
	*ret = row->value;
	while (count--) {
		uint32_t label = loader->steps[count].label;

		if ((label || !loader->only_labelled) && tree_descend(loader->tree, ret, label))
			return prec_fail_memory(loader->err);
		row = loader->steps[count].row;
		if (row)
			*row = (struct stack_row){ ROW_IN_TREE, row->next, .value = *ret };
	}
	return 0;
}

int loader_add_stack(struct tree_loader *loader, uint64_t id, uint32_t *ret)
{
	struct stack_row *stack = need_row(loader, &loader->stacks, id);

	if (!stack)
		return -1;
	if (stack->state == ROW_READ) {
		if (add_path(loader, stack->next, ret))
			return -1;
		*stack = (struct stack_row){ ROW_IN_TREE, stack->next, .value = *ret };
	}
	*ret = stack->value;
	return 0;
}

int loader_list_stack(struct tree_loader *loader, uint64_t id, size_t *count)
{
	struct stack_row *row = need_row(loader, &loader->stacks, id);

	for (*count = 0; row && row->next;)
		if ((row = need_row(loader, &loader->nodes, row->next)) &&
		    add_step(loader, count, row))
			return -1;
	return row ? 0 : -1;
}

int loader_add_wait(struct tree_loader *loader, uint64_t id, int first_depth, bool preempted,
		    uint32_t *ret)
{
	const struct stack_row *row = need_row(loader, &loader->stacks, id);
	uint32_t label = preempted ? LABEL_PREEMPTED : LABEL_BLOCKED;

	while (row && first_depth-- > 0)
		row = need_row(loader, &loader->nodes, row->next);
	if (!row || add_path(loader, row->next, ret) ||
	    (loader->relabel && loader->relabel(loader->context, &label)))
		return -1;
	return tree_descend(loader->tree, ret, label) ? prec_fail_memory(loader->err) : 0;
}
