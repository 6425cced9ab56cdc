/*
 * A scan of the samples needs no stacks, so meanwhile another thread reads those, with a connection
 * of its own. What it has not come to, or fails on, is left for the loader to read when it is
 * asked.
 */
#include "libformat/base/thread.h"
#include "tools/perfq/tree/loader.h"

enum {
	/* Fewer are read in the time that a connection takes to parse the schema. */
	NODES_WORTH_A_THREAD = 20000,
	IDS_AT_ONCE = 2048,
};

static void read_table(struct tree_loader *loader, struct stack_rows *rows)
{
	const struct scope *scope = &loader->ahead.scope;
	struct prec_error ignored;
	sqlite3_stmt *range;
	int result = scope_prepare(scope, sqlite3_sql(rows->range), NULL, &range, &ignored);

	for (uint32_t id = 1; !result && id < rows->count && !loader->ahead.is_over;
	     id += IDS_AT_ONCE)
		result = stack_rows_read(rows, scope, range, id, id + IDS_AT_ONCE - 1, &ignored);
	sqlite3_finalize(range);
}

static void *read_tables(void *argument)
{
	struct tree_loader *loader = argument;

	prec_thread_begin("stacks");
	read_table(loader, &loader->stacks);
	read_table(loader, &loader->nodes);
	return NULL;
}

void loader_begin_reading_ahead(struct tree_loader *loader)
{
	loader->ahead.has_thread =
		loader->nodes.count >= NODES_WORTH_A_THREAD &&
		scope_open_twin(loader->scope, &loader->ahead.scope) &&
		!pthread_create(&loader->ahead.thread, NULL, read_tables, loader);
}

void loader_end_reading_ahead(struct tree_loader *loader)
{
	loader->ahead.is_over = true;
	if (loader->ahead.has_thread)
		pthread_join(loader->ahead.thread, NULL);
	sqlite3_close_v2(loader->ahead.scope.db);
}

struct stack_weights *loader_weigh_samples(struct tree_loader *loader)
{
	struct scope sampled = *loader->scope;

	if (sampled.filters.weighing == WEIGHS_WAITS)
		return stack_weights_create(&sampled, loader->err);
	sampled.filters.weighing &= ~WEIGHS_WAITS;
	loader_begin_reading_ahead(loader);
	struct stack_weights *weights = stack_weights_scan(&sampled, loader->err);

	loader_end_reading_ahead(loader);
	return weights;
}
