#include "tools/perfq/export/stack_reader.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tools/perfq/tree/profile.h"

#include "tools/perfq/export/frame.sql.inc"

enum frame_column {
	FRAME_NAME,
	FRAME_MODULE,
	FRAME_PATH,
	FRAME_FUNCTION,
	FRAME_ADDRESS,
	FRAME_OFFSET,
	FRAME_IS_NAMELESS,
	FRAME_IS_INLINED,
};

static const struct export_frame gap = { GAP_NAME, .function_id = -1 };
static const struct export_frame no_stack = { "[no stack]", .function_id = -2 };
static const struct export_frame blocked_leaf = { "[blocked]", .function_id = -3 };
static const struct export_frame preempted_leaf = { "[preempted]", .function_id = -4 };

int stack_reader_open(struct stack_reader *reader, const struct scope *scope,
		      struct prec_error *err)
{
	*reader = (struct stack_reader){ .loader = { scope, err, .with_gaps = true } };
	if (name_interpreted(scope, err) || loader_open(&reader->loader, "frame_id") ||
	    count_ids(scope, "frames", &reader->known_count, err))
		return -1;
	reader->known = calloc(reader->known_count, sizeof(struct export_frame *));
	if (!reader->known)
		return prec_fail_memory(err);
	return scope_prepare(scope, frame_sql, NULL, &reader->lookup, err);
}

void stack_reader_close(struct stack_reader *reader)
{
	for (uint32_t id = 0; reader->known && id < reader->known_count; id++)
		free(reader->known[id]);
	free(reader->known);
	free(reader->frames);
	prec_intern_free(&reader->texts);
	sqlite3_finalize(reader->lookup);
	loader_close(&reader->loader);
}

/* False if memory ran out. */
static bool keep_text(struct stack_reader *reader, enum frame_column column, const char **ret)
{
	if (sqlite3_column_type(reader->lookup, column) != SQLITE_TEXT)
		return true;
	*ret = prec_intern_text(&reader->texts,
				(const char *)sqlite3_column_text(reader->lookup, column));
	return *ret;
}

static int look_up(struct stack_reader *reader, uint32_t id)
{
	const struct scope *scope = reader->loader.scope;
	struct prec_error *err = reader->loader.err;
	sqlite3_stmt *row = reader->lookup;

	sqlite3_reset(row);
	sqlite3_bind_int64(row, 1, id);
	int found = scope_step(scope, row, err);

	if (found <= 0)
		return found ? -1 : fail_damaged(scope, "frames", id, err);
	struct export_frame *frame = reader->known[id] = malloc(sizeof(*frame));

	if (!frame)
		return prec_fail_memory(err);
	*frame = (struct export_frame){
		.name = "[unknown]",
		.function_id = sqlite3_column_int64(row, FRAME_FUNCTION),
		.address = sqlite3_column_int64(row, FRAME_ADDRESS),
		.offset = sqlite3_column_int64(row, FRAME_OFFSET),
		.is_nameless = sqlite3_column_int(row, FRAME_IS_NAMELESS),
		.is_inlined = sqlite3_column_int(row, FRAME_IS_INLINED),
	};
	if (!keep_text(reader, FRAME_NAME, &frame->name) ||
	    !keep_text(reader, FRAME_MODULE, &frame->module) ||
	    !keep_text(reader, FRAME_PATH, &frame->path))
		return prec_fail_memory(err);
	return 0;
}

/* @leaf may be NULL. */
static int read_stack(struct stack_reader *reader, uint64_t stack_id, size_t first_depth,
		      const struct export_frame *leaf)
{
	struct tree_loader *loader = &reader->loader;
	size_t depth;

	reader->count = 0;
	if (loader_list_stack(loader, stack_id, &depth))
		return -1;
	if (!prec_grow(reader->frames, reader->capacity, 2 * depth + 1))
		return prec_fail_memory(loader->err);
	if (leaf || !depth)
		reader->frames[reader->count++] = leaf ? leaf : &no_stack;
	for (size_t i = first_depth; i < depth; i++) {
		uint32_t id = loader->steps[i].label;

		if (id >= reader->known_count)
			return fail_damaged(loader->scope, "frames", id, loader->err);
		if (!reader->known[id] && look_up(reader, id))
			return -1;
		reader->frames[reader->count++] = reader->known[id];
		if (loader->steps[i].row->gap)
			reader->frames[reader->count++] = &gap;
	}
	return 0;
}

int stack_reader_read(struct stack_reader *reader, uint64_t stack_id)
{
	return read_stack(reader, stack_id, 0, NULL);
}

int stack_reader_read_wait(struct stack_reader *reader, uint64_t stack_id, int first_depth,
			   bool preempted)
{
	return read_stack(reader, stack_id, MAX(first_depth, 0),
			  preempted ? &preempted_leaf : &blocked_leaf);
}
