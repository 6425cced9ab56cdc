/*
 * Carries the chosen samples' weights up the tree of stacks. SQL has to visit every frame of every
 * stack for that, and sort them all; here it is one pass over the nodes, since a parent's id is
 * below its children's. The rows are those of function_weights_filtered.sql and branches.sql in
 * reports/parts, which --show-sql prints, and tests compare the two.
 *
 * Memory is in proportion to the number of stack nodes.
 */
#include "tools/perfq/tree/rollup.h"

#include <stdlib.h>

#include "tools/perfq/query/filters.h"
#include "tools/perfq/query/template.h"

/* Unsigned, so that the sums of a damaged database wrap. */
struct weight {
	uint64_t samples, period;
};

/* A stack node, or what several add up to. Id 0 stands for NULL. */
struct node {
	uint32_t parent, function;
	uint32_t branch; /* The first of the nodes that have the same path of functions. */
	bool repeated;
	struct weight self, total;
};

struct rollup {
	const struct scope *scope, *host;
	struct prec_error *err;
	size_t stack_count, node_count, function_count; /* Each is above the largest id. */
	struct weight whole, *stacks;
	struct node *nodes;
};

static void add(struct weight *sum, struct weight more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

/* Call @take, which says whether the row is sound, for each row of @template. */
static int scan(struct rollup *rollup, const char *template,
		bool (*take)(struct rollup *, sqlite3_stmt *))
{
	char *sql = template_expand(rollup->scope, template, NULL);
	sqlite3_stmt *row;
	int code = SQLITE_ERROR, result = scope_prepare_sql(rollup->host, sql, &row, rollup->err);

	while (result == 0 && (code = sqlite3_step(row)) == SQLITE_ROW)
		if (!take(rollup, row))
			result = scope_fail_stacks(rollup->scope, rollup->err);
	if (result == 0 && code != SQLITE_DONE)
		result = scope_fail(rollup->host, rollup->err);
	sqlite3_finalize(row);
	sqlite3_free(sql);
	return result;
}

static uint64_t number(sqlite3_stmt *row, int column)
{
	return sqlite3_column_int64(row, column);
}

static bool take_counts(struct rollup *rollup, sqlite3_stmt *row)
{
	rollup->stack_count = number(row, 0) + 1;
	rollup->node_count = number(row, 1) + 1;
	rollup->function_count = number(row, 2) + 1;
	return (number(row, 0) | number(row, 1) | number(row, 2)) <= INT32_MAX;
}

static bool take_sample(struct rollup *rollup, sqlite3_stmt *row)
{
	uint64_t stack = number(row, 0);
	struct weight weight = { 1, number(row, 1) };

	if (stack >= rollup->stack_count)
		return false;
	add(&rollup->stacks[stack], weight);
	add(&rollup->whole, weight);
	return true;
}

static bool take_stack(struct rollup *rollup, sqlite3_stmt *row)
{
	uint64_t stack = number(row, 0), node = number(row, 1);

	if (stack >= rollup->stack_count || node >= rollup->node_count)
		return false;
	add(&rollup->nodes[node].self, rollup->stacks[stack]);
	return true;
}

/* Its children have all been seen. */
static bool take_node(struct rollup *rollup, sqlite3_stmt *row)
{
	uint64_t id = number(row, 0), parent = number(row, 1), function = number(row, 2);

	if (id >= rollup->node_count || parent >= id || function >= rollup->function_count)
		return false;
	struct node *node = &rollup->nodes[id];

	node->parent = parent;
	node->function = function;
	node->repeated = number(row, 3);
	add(&node->total, node->self);
	add(&rollup->nodes[parent].total, node->total);
	return true;
}

static int weigh_nodes(struct rollup *rollup)
{
	/* Slot 0, for NULL, is always there. */
	rollup->stack_count = rollup->node_count = rollup->function_count = 1;
	if (scan(rollup,
		 "SELECT (SELECT max(id) FROM {db}stacks), (SELECT max(id) FROM {db}stack_nodes),"
		 " (SELECT max(id) FROM {db}functions)",
		 take_counts))
		return -1;
	rollup->stacks = calloc(rollup->stack_count, sizeof(*rollup->stacks));
	rollup->nodes = calloc(rollup->node_count, sizeof(*rollup->nodes));
	if (!rollup->stacks || !rollup->nodes)
		return prec_fail_memory(rollup->err);
	if (scan(rollup,
		 "SELECT s.stack_id, coalesce(s.period, 1) FROM {db}samples s WHERE {samples}",
		 take_sample) ||
	    scan(rollup, "SELECT id, node_id FROM {db}stacks", take_stack))
		return -1;
	return scan(rollup,
		    "SELECT id, parent_id, function_id, repeated FROM {db}stack_nodes"
		    " ORDER BY id DESC",
		    take_node);
}

static int insert(sqlite3_stmt *statement, uint64_t id, const struct node *row)
{
	const uint64_t values[] = {
		id,
		row->parent,
		row->function,
		row->self.samples,
		row->total.samples,
		row->self.period,
		row->total.period,
	};

	for (size_t i = 0; i < PREC_COUNT_OF(values); i++)
		sqlite3_bind_int64(statement, (int)i + 1, (sqlite3_int64)values[i]);
	sqlite3_step(statement);
	return sqlite3_reset(statement);
}

/* Make @table of those @rows that have samples, and TABLE_whole. */
static int store(const struct rollup *rollup, const char *table, const struct node *rows,
		 size_t count)
{
	char *create = sqlite3_mprintf(
		"CREATE TEMP TABLE %s_whole AS SELECT %lld AS samples, %lld AS period;"
		"CREATE TEMP TABLE %s (id INTEGER PRIMARY KEY, parent_id INTEGER,"
		" function_id INTEGER, self_samples, total_samples, self_period, total_period);"
		"CREATE INDEX %s_by_parent ON %s (parent_id)",
		table, (long long)rollup->whole.samples, (long long)rollup->whole.period, table,
		table, table);
	char *fill =
		sqlite3_mprintf("INSERT INTO %s VALUES (?, ?, nullif(?, 0), ?, ?, ?, ?)", table);
	sqlite3_stmt *statement = NULL;
	int result = scope_execute(rollup->host, create, rollup->err);

	if (result == 0)
		result = scope_prepare_sql(rollup->host, fill, &statement, rollup->err);
	for (size_t id = 0; id < count && result == 0; id++)
		if (rows[id].total.samples && insert(statement, id, &rows[id]) != SQLITE_OK)
			result = scope_fail(rollup->host, rollup->err);
	sqlite3_finalize(statement);
	sqlite3_free(create);
	sqlite3_free(fill);
	return result;
}

static int store_functions(const struct rollup *rollup, const char *table)
{
	struct node *functions = calloc(rollup->function_count, sizeof(*functions));

	if (!functions)
		return prec_fail_memory(rollup->err);
	for (size_t id = 1; id < rollup->node_count; id++) {
		const struct node *node = &rollup->nodes[id];
		struct node *sum = &functions[node->function];

		sum->function = node->function;
		add(&sum->self, node->self);
		if (!node->repeated)
			add(&sum->total, node->total);
	}
	int result = store(rollup, table, functions, rollup->function_count);

	free(functions);
	return result;
}

/* Move each node's weight to the first one with the same path, which becomes their branch. */
static int merge_branches(struct rollup *rollup)
{
	size_t slot_count = 2 * rollup->node_count;
	uint32_t *slots = calloc(slot_count, sizeof(*slots));
	struct node *nodes = rollup->nodes;

	if (!slots)
		return prec_fail_memory(rollup->err);
	for (size_t id = 1; id < rollup->node_count; id++) {
		struct node *node = &nodes[id];

		if (!node->total.samples)
			continue;
		node->parent = nodes[node->parent].branch;
		uint64_t key = (uint64_t)node->parent << 32 | node->function;
		size_t at = (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % slot_count;

		while (slots[at] && (nodes[slots[at]].parent != node->parent ||
				     nodes[slots[at]].function != node->function))
			at = (at + 1) % slot_count;
		if (!slots[at]) {
			slots[at] = node->branch = id;
			continue;
		}
		node->branch = slots[at];
		add(&nodes[node->branch].self, node->self);
		add(&nodes[node->branch].total, node->total);
		node->total.samples = 0;
	}
	free(slots);
	return 0;
}

static int store_branches(struct rollup *rollup, const char *table, double min_percent)
{
	double least = min_percent * (double)rollup->whole.period;

	if (merge_branches(rollup))
		return -1;
	for (size_t id = 0; id < rollup->node_count; id++)
		if (id == 0 || 100.0 * (double)rollup->nodes[id].total.period < least)
			rollup->nodes[id].total.samples = 0;
	return store(rollup, table, rollup->nodes, rollup->node_count);
}

int rollup_functions(struct scope *scope, const struct scope *host, const char *table,
		     struct prec_error *err)
{
	struct rollup rollup = { .scope = scope, .host = host, .err = err };

	if (!filters_pick_samples(&scope->filters))
		return 0;
	int result = weigh_nodes(&rollup) ? -1 : store_functions(&rollup, table);

	scope->rollup = table;
	free(rollup.stacks);
	free(rollup.nodes);
	return result;
}

int rollup_branches(struct scope *scope, double min_percent, struct prec_error *err)
{
	struct rollup rollup = { .scope = scope, .host = scope, .err = err };

	scope->rollup = "branch_sums";
	int result =
		weigh_nodes(&rollup) ? -1 : store_branches(&rollup, scope->rollup, min_percent);

	free(rollup.stacks);
	free(rollup.nodes);
	return result;
}
