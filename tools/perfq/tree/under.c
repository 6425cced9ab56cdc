/* Finds the stacks that --under chooses, so that testing a sample takes one load. */
#include <stdlib.h>

#include "libformat/base/map.h"
#include "tools/perfq/tree/loader.h"
#include "tools/perfq/tree/sums.h"

struct stack_marks {
	uint32_t count;
	bool left_out[]; /* By id. */
};

static int mark_stacks(struct tree_loader *loader, struct stack_marks *marks)
{
	for (uint32_t id = 0; id < marks->count; id++) {
		int found = marks->left_out[id] ? 0 : loader_has_stack(loader, id);
		uint32_t node = TREE_ROOT;

		if (found < 0 || (found && loader_add_stack(loader, id, &node)))
			return -1;
		marks->left_out[id] = node == TREE_ROOT;
	}
	return 0;
}

static int label_wanted(void *wanted, uint32_t *function)
{
	*function = prec_map_find(wanted, *function) != NULL;
	return 0;
}

/* The tree gets only the frames of @function, so a stack that lacks it ends at the root. */
static int require(const struct scope *scope, const char *function, struct stack_marks *marks,
		   struct prec_error *err)
{
	const struct template_variable variables[] = { { "function", .function = function },
						       { 0 } };
	struct prec_map wanted = { 0 };
	struct call_tree tree = { 0 };
	struct tree_loader loader = { .scope = scope,
				      .err = err,
				      .tree = &tree,
				      .only_labelled = true,
				      .relabel = label_wanted,
				      .context = &wanted };
	sqlite3_stmt *ids;
	int more = scope_first_row(scope, "SELECT f.id FROM {db}functions f WHERE {function}",
				   variables, &ids, err);

	while (more > 0)
		more = prec_map_insert(&wanted, sqlite3_column_int64(ids, 0))
			       ? scope_step(scope, ids, err)
			       : prec_fail_memory(err);
	sqlite3_finalize(ids);
	if (tree_init(&tree))
		more = prec_fail_memory(err);
	bool failed = more || loader_open(&loader, "function_id") || mark_stacks(&loader, marks);

	loader_close(&loader);
	numbered_free(&tree.set);
	prec_map_free(&wanted);
	return failed ? -1 : 0;
}

/* NULL reads as 0, which has no frames. */
static void holds_all(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const struct stack_marks *marks = sqlite3_user_data(context);
	uint64_t id = sqlite3_value_int64(arguments[count - 1]);

	sqlite3_result_int(context, id < marks->count && !marks->left_out[id]);
}

int mark_under(struct scope *scope, const char *name, struct prec_error *err)
{
	const struct cli_words *functions = &scope->filters.under;
	uint32_t count;

	if (!functions->count)
		return 0;
	if (count_ids(scope, "stacks", &count, err))
		return -1;
	struct stack_marks *marks = calloc(1, sizeof(*marks) + count * sizeof(bool));

	if (!marks)
		return prec_fail_memory(err);
	marks->count = count;
	if (sqlite3_create_function_v2(scope->db, name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, marks,
				       holds_all, NULL, NULL, free) != SQLITE_OK)
		return scope_fail(scope, err);
	scope->under = name;
	for (size_t i = 0; i < functions->count; i++)
		if (require(scope, functions->at[i], marks, err))
			return -1;
	return 0;
}
