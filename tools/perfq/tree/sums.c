/* Adds up the chosen samples on the call tree, and stores the sums as temporary tables. */
#include "tools/perfq/tree/sums.h"

#include <stdlib.h>

#include "tools/perfq/query/filters.h"
#include "tools/perfq/tree/loader.h"

/* Twice the function's id, and one more if a caller on the same stack has that function too. */
#define FUNCTION_AND_REPEATED "2 * coalesce(function_id, 0) + (repeated IS TRUE)"

struct summation {
	struct scope *scope;
	struct prec_error *err;
	struct call_tree tree;
	struct tree_loader loader;
	struct sample_weight *by_node;
	sqlite3_stmt *insert;
};

static int weigh_wait(void *context, sqlite3_value **row)
{
	struct summation *sum = context;
	uint32_t node;

	if (loader_add_wait(&sum->loader, sqlite3_value_int64(row[0]), sqlite3_value_int(row[1]),
			    sqlite3_value_int(row[2]), &node))
		return -1;
	weight_add(&sum->by_node[node], (struct sample_weight){ sqlite3_value_int64(row[3]),
								sqlite3_value_int64(row[4]) });
	return 0;
}

/* Stacks are read fastest in the order of their ids, so samples are first added up by stack. */
static int weigh_nodes(struct summation *sum)
{
	const struct stack_weights *by_stack = sum->scope->weights =
		loader_weigh_samples(&sum->loader);
	bool has_waits = sum->scope->filters.weighing & WEIGHS_WAITS;
	uint32_t node;

	if (!by_stack)
		return -1;
	/* The tree gets no more nodes than this, and only the pages in use take memory. */
	sum->by_node = calloc((size_t)sum->loader.nodes.count *
				      (1 + sum->loader.with_gaps + 2 * has_waits),
			      sizeof(*sum->by_node));
	if (!sum->by_node || tree_init(&sum->tree))
		return prec_fail_memory(sum->err);
	for (uint32_t stack = 0; stack < by_stack->count; stack++) {
		if (!by_stack->at[stack].samples)
			continue;
		if (loader_add_stack(&sum->loader, stack, &node))
			return -1;
		weight_add(&sum->by_node[node], by_stack->at[stack]);
	}
	if (!has_waits)
		return 0;
	return scope_scan(
		sum->scope,
		"WITH {wait_weights} SELECT visit(stack_id, first_depth, preempted, samples, period) FROM wait_weights",
		NULL, weigh_wait, sum, sum->err);
}

/* Load the tree, with each node's own weight in `by_node`. */
static int load(struct summation *sum, const char *label, bool with_gaps)
{
	sum->loader = (struct tree_loader){
		.scope = sum->scope, .err = sum->err, .tree = &sum->tree, .with_gaps = with_gaps
	};
	bool failed = loader_open(&sum->loader, label) || weigh_nodes(sum);

	loader_close(&sum->loader);
	numbered_seal(&sum->tree.set);
	return failed ? -1 : 0;
}

/* Turn `by_node` into totals, and make the table @name, with NAME_whole beside it. */
static int add_up(struct summation *sum, const char *name, enum stack_sums kind)
{
	tree_add_up(&sum->tree, sum->by_node);
	const struct sample_weight *whole = &sum->by_node[TREE_ROOT];
	char *create = sqlite3_mprintf(
		"CREATE TEMP TABLE %s_whole AS SELECT %lld AS samples, %lld AS period;"
		"CREATE TEMP TABLE %s (id INTEGER PRIMARY KEY, parent_id INTEGER,"
		" function_id INTEGER, self_samples, total_samples, self_period, total_period);"
		"CREATE INDEX %s_by_parent ON %s (parent_id)",
		name, (long long)whole->samples, (long long)whole->period, name, name, name);
	int result = scope_execute(sum->scope, create, sum->err);

	sqlite3_free(create);
	sum->scope->sums = name;
	sum->scope->sums_kind = kind;
	return result ? -1
		      : scope_prepare(sum->scope,
				      "INSERT INTO {sums} VALUES (?, ?, nullif(?, 0), ?, ?, ?, ?)",
				      NULL, &sum->insert, sum->err);
}

/* Gaps and the leaves of waits get negative ids, as in branches.sql. */
static int insert(struct summation *sum, uint32_t id, uint32_t parent, uint32_t function,
		  struct sample_weight self, struct sample_weight total)
{
	uint64_t function_id = (uint64_t)(int64_t)(int32_t)function;
	const uint64_t values[] = { id,		  parent,	 function_id,
				    self.samples, total.samples, self.period,
				    total.period };

	return scope_insert(sum->scope, sum->insert, values, PREC_COUNT_OF(values), sum->err);
}

static int finish(struct summation *sum, bool failed)
{
	sqlite3_finalize(sum->insert);
	numbered_free(&sum->tree.set);
	free(sum->by_node);
	return failed ? -1 : 0;
}

struct function_sum {
	struct sample_weight self, total;
};

static int store_functions(struct summation *sum, const char *name, struct function_sum *functions,
			   uint32_t count)
{
	const struct call_node *nodes = sum->tree.at;

	for (uint32_t node = TREE_ROOT + 1; node < sum->tree.count; node++) {
		if (nodes[node].label / 2 >= count)
			return fail_damaged(sum->scope, "functions", nodes[node].label / 2,
					    sum->err);
		weight_add(&functions[nodes[node].label / 2].self, sum->by_node[node]);
	}
	if (add_up(sum, name, SUM_FUNCTIONS))
		return -1;
	for (uint32_t node = TREE_ROOT + 1; node < sum->tree.count; node++)
		if (nodes[node].label % 2 == 0)
			weight_add(&functions[nodes[node].label / 2].total, sum->by_node[node]);
	for (uint32_t id = 0; id < count; id++)
		if (functions[id].total.samples &&
		    insert(sum, id, 0, id, functions[id].self, functions[id].total))
			return -1;
	return 0;
}

int sum_functions(struct scope *scope, const char *name, struct prec_error *err)
{
	struct summation sum = { .scope = scope, .err = err, .tree.keeps_twins = true };
	uint32_t count;

	if (!filters_pick_samples(&scope->filters))
		return 0;
	if (scope->filters.weighing & WEIGHS_WAITS)
		return sum_stacks(scope, name, NULL, err);
	if (count_ids(scope, "functions", &count, err))
		return -1;
	struct function_sum *functions = calloc(count, sizeof(*functions));

	if (!functions)
		return prec_fail_memory(err);
	bool failed = load(&sum, FUNCTION_AND_REPEATED, false) ||
		      store_functions(&sum, name, functions, count);

	free(functions);
	return finish(&sum, failed);
}

/* Where a node's function is on its parent's path in @folded, that place; else TREE_ROOT. */
static uint32_t place_on_path(const struct call_tree *folded, uint32_t node, uint32_t label)
{
	while (node != TREE_ROOT && folded->at[node].label != label)
		node = folded->at[node].parent;
	return label && label < LABEL_PREEMPTED ? node : TREE_ROOT;
}

/* Replace the tree by one in which a function that recurs leads back to its first place. */
static int fold_recursion(struct summation *sum)
{
	uint32_t *places = calloc(sum->tree.count, sizeof(*places));
	struct sample_weight *weights = calloc(sum->tree.count, sizeof(*weights));
	struct call_tree folded = { 0 };
	bool failed = !places || !weights || tree_init(&folded);

	for (uint32_t node = TREE_ROOT; !failed && node < sum->tree.count; node++) {
		const struct call_node *at = &sum->tree.at[node];

		if (node &&
		    !(places[node] = place_on_path(&folded, places[at->parent], at->label))) {
			places[node] = places[at->parent];
			failed = tree_descend(&folded, &places[node], at->label);
		}
		if (!failed)
			weight_add(&weights[places[node]], sum->by_node[node]);
	}
	free(places);
	free(sum->by_node);
	numbered_free(&sum->tree.set);
	sum->tree = folded;
	sum->by_node = weights;
	return failed ? prec_fail_memory(sum->err) : 0;
}

static int store_branches(struct summation *sum, const char *name, double min_percent)
{
	struct sample_weight *self = calloc(sum->tree.count, sizeof(*self)), *total = sum->by_node;

	if (!self)
		return prec_fail_memory(sum->err);
	memcpy(self, sum->by_node, sum->tree.count * sizeof(*self));
	int result = add_up(sum, name, SUM_BRANCHES);
	double least = min_percent * (double)total[TREE_ROOT].period;

	for (uint32_t id = TREE_ROOT + 1; id < sum->tree.count && result == 0; id++)
		if (100.0 * (double)total[id].period >= least)
			result = insert(sum, id, sum->tree.at[id].parent, sum->tree.at[id].label,
					self[id], total[id]);
	free(self);
	return result;
}

int sum_branches(struct scope *scope, const char *name, double min_percent, struct prec_error *err)
{
	struct summation sum = { .scope = scope, .err = err };

	return finish(&sum, load(&sum, "function_id", true) ||
				    (scope->filters.folds_recursion && fold_recursion(&sum)) ||
				    store_branches(&sum, name, min_percent));
}
