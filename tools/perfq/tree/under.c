#include "tools/perfq/tree/under.h"

#include <stdlib.h>

#include "tools/perfq/query/template.h"

/* For each id below `count`, how many of the functions it holds. */
struct tally {
	size_t count;
	uint8_t wanted, held[];
};

struct walk {
	const struct scope *scope, *host;
	struct prec_error *err;
	const char *function;
};

static int prepare(const struct walk *walk, const char *template, sqlite3_stmt **ret)
{
	const struct template_variable variables[] = { { "function", .function = walk->function },
						       { 0 } };
	char *sql = template_expand(walk->scope, template, variables);
	int result = scope_prepare_sql(walk->host, sql, ret, walk->err);

	sqlite3_free(sql);
	return result;
}

/* With room for the id that @largest gives. NULL on failure. */
static struct tally *new_tally(const struct walk *walk, const char *largest)
{
	struct tally *tally = NULL;
	sqlite3_stmt *row;

	if (prepare(walk, largest, &row) == 0 && scope_step(walk->host, row, walk->err) > 0) {
		size_t count = (size_t)(sqlite3_column_int64(row, 0) & INT32_MAX) + 1;

		tally = calloc(1, sizeof(*tally) + count);
		if (tally)
			tally->count = count;
		else
			(void)prec_fail_memory(walk->err);
	}
	sqlite3_finalize(row);
	return tally;
}

/* Each row is an id of @to, the node that it goes on from, and whether it is the function. */
static int carry(const struct walk *walk, const char *template, const struct tally *nodes,
		 struct tally *to)
{
	sqlite3_stmt *row;
	int more = prepare(walk, template, &row);

	while (more >= 0 && (more = scope_step(walk->host, row, walk->err)) > 0) {
		uint64_t id = sqlite3_column_int64(row, 0), node = sqlite3_column_int64(row, 1);

		if (id >= to->count || node >= nodes->count)
			more = scope_fail_stacks(walk->scope, walk->err);
		else
			to->held[id] += nodes->held[node] || sqlite3_column_int(row, 2);
	}
	sqlite3_finalize(row);
	return more;
}

/* A parent's id is below its children's. */
static int count_function(const struct walk *walk, struct tally *stacks)
{
	struct tally *nodes = new_tally(walk, "SELECT max(id) FROM {db}stack_nodes");
	bool failed = !nodes ||
		      carry(walk,
			    "SELECT id, parent_id, function_id IN"
			    " (SELECT f.id FROM {db}functions f WHERE {function})"
			    " FROM {db}stack_nodes ORDER BY id",
			    nodes, nodes) ||
		      carry(walk, "SELECT id, node_id, 0 FROM {db}stacks", nodes, stacks);

	free(nodes);
	stacks->wanted++;
	return failed ? -1 : 0;
}

/* NULL reads as 0, which is no stack's id. */
static void holds_all(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const struct tally *stacks = sqlite3_user_data(context);
	uint64_t id = sqlite3_value_int64(arguments[count - 1]);

	sqlite3_result_int(context, id < stacks->count && stacks->held[id] == stacks->wanted);
}

int under_register(struct scope *scope, const struct scope *host, const char *name,
		   struct prec_error *err)
{
	const struct cli_words *functions = &scope->filters.under;
	struct walk walk = { .scope = scope, .host = host, .err = err };

	/* A tally counts in bytes. */
	if (!functions->count || functions->count > UINT8_MAX)
		return 0;
	struct tally *stacks = new_tally(&walk, "SELECT max(id) FROM {db}stacks");

	if (!stacks)
		return -1;
	for (size_t i = 0; i < functions->count; i++) {
		walk.function = functions->at[i];
		if (count_function(&walk, stacks)) {
			free(stacks);
			return -1;
		}
	}
	if (sqlite3_create_function_v2(host->db, name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, stacks,
				       holds_all, NULL, NULL, free) != SQLITE_OK)
		return scope_fail(host, err);
	scope->under = name;
	return 0;
}
