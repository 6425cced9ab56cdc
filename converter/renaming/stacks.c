/* Takes every stored stack through the tree, with its renamed frames replaced. */
#include "converter/renaming/renaming.h"

#include "converter/tables/sql.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	STACKS_AT_ONCE = 4096
};

struct stored_stack {
	uint32_t id, status;
	size_t first, count; /* Of `frames`. */
};

struct frame_list {
	uint32_t *items; /* With FRAME_GAP. */
	size_t count, capacity;
};

struct mover {
	const struct renaming *renaming;
	struct conversion_output *output;
	struct prec_map kernel_frames;
	struct stored_stack stacks[STACKS_AT_ONCE];
	size_t stack_count;
	struct frame_list frames, moved;
	struct prec_buf sql;
};

static bool push(struct frame_list *list, uint32_t frame)
{
	if (!prec_grow(list->items, list->capacity, list->count + 1))
		return false;
	list->items[list->count++] = frame;
	return true;
}

static int take_frame(void *context, const struct value *row, struct prec_error *err)
{
	struct mover *mover = context;

	if (row[2].integer && !prec_map_insert(&mover->kernel_frames, row[0].integer))
		return prec_fail_memory(err);
	return catalog_note_frame(&mover->output->catalog, (uint32_t)row[0].integer,
				  (uint32_t)row[1].integer, err);
}

static uint32_t status_named(const char *name)
{
	for (uint32_t status = 1; status < UNWIND_STATUS_COUNT; status++)
		if (!strcmp(name, unwind_status_name(status)))
			return status;
	return UNWIND_NOT_TRIED;
}

static int take_stack(void *context, const struct value *row, struct prec_error *err)
{
	struct mover *mover = context;
	struct stored_stack *stack = &mover->stacks[mover->stack_count++];
	const char *gaps = row[3].data;

	*stack = (struct stored_stack){ (uint32_t)row[0].integer, status_named(row[1].data),
					mover->frames.count, 0 };
	for (char *at = (char *)row[2].data; *at == '[' || *at == ','; stack->count++) {
		uint64_t id = llabs(strtoll(at + 1, &at, 10));

		if (!id || id > mover->output->catalog.frames.last_id)
			return prec_fail(err, PREC_ERROR_MALFORMED,
					 "stack %" PRIu32 " of the database is damaged", stack->id);
		if (!push(&mover->frames, (uint32_t)id | (*gaps && *gaps++ == '1' ? FRAME_GAP : 0)))
			return prec_fail_memory(err);
	}
	/* The user has deleted its node. */
	mover->stack_count -= !stack->count;
	return 0;
}

static bool is_in_kernel(const struct mover *mover, uint32_t frame)
{
	return prec_map_find(&mover->kernel_frames, frame & ~FRAME_GAP);
}

/* NULL if it stays as it is. */
static const struct renamed_frame *renamed(const struct mover *mover, uint32_t frame)
{
	const uint64_t *number = prec_map_find(&mover->renaming->by_id, frame & ~FRAME_GAP);

	return number ? &mover->renaming->frames[*number - 1] : NULL;
}

/* What is now at the address whose innermost frame is at @index; or NULL. */
static const struct sym_location *location_at(const struct mover *mover, const uint32_t *frames,
					      size_t index)
{
	const struct renamed_frame *frame = renamed(mover, frames[index]);
	bool is_return = index && is_in_kernel(mover, frames[index - 1]) ==
					  is_in_kernel(mover, frames[index]);

	return !frame ? NULL : is_return ? frame->as_return : frame->as_ip;
}

static int add_location(struct mover *mover, const struct sym_location *location,
			const struct sym_location *caller, struct prec_error *err)
{
	if (caller && location->has_choices &&
	    sym_real_function(location)->module->kind == SYM_KIND_FILE &&
	    sym_choose(&location, caller, false, err))
		return -1;
	const struct place *place = catalog_place(
		&mover->output->catalog, &(struct resolved_site){ .location = location }, err);

	if (!place)
		return -1;
	for (uint32_t i = 0; i < place->count; i++)
		if (!push(&mover->moved, place->frames[i]))
			return prec_fail_memory(err);
	return 0;
}

static int replace_frames(struct mover *mover, const uint32_t *frames, size_t count,
			  struct prec_error *err)
{
	struct frame_list *moved = &mover->moved;

	moved->count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct sym_location *location = location_at(mover, frames, i);

		if (!location) {
			if (!push(moved, frames[i]))
				return prec_fail_memory(err);
			continue;
		}
		/* The location stands for all the frames at its address. */
		while (i + 1 < count && renamed(mover, frames[i])->inlined &&
		       renamed(mover, frames[i + 1]))
			i++;
		bool has_caller = i + 1 < count && !(frames[i] & FRAME_GAP);

		if (add_location(mover, location,
				 has_caller ? location_at(mover, frames, i + 1) : NULL, err))
			return -1;
		moved->items[moved->count - 1] |= frames[i] & FRAME_GAP;
	}
	return 0;
}

static int move_stack(struct mover *mover, const struct stored_stack *stack,
		      struct prec_map *numbers, struct prec_error *err)
{
	struct stack_tree *tree = &mover->output->tree;
	uint32_t number;

	if (replace_frames(mover, mover->frames.items + stack->first, stack->count, err))
		return -1;
	const struct tree_path path = tree_path_of(mover->moved.items, mover->moved.count);

	if (tree_stack(tree, path, stack->status, &number, err))
		return -1;
	uint32_t id = tree_id(&tree->stack_ids, number),
		 innermost = *mover->moved.items & ~FRAME_GAP;
	uint64_t *slot = prec_map_insert(numbers, id);

	if (!slot)
		return prec_fail_memory(err);
	*slot = number;
	if (id != stack->id)
		prec_buf_printf(&mover->sql,
				"INSERT INTO temp.moves VALUES (%" PRIu32 ", %" PRIu32 ", %" PRIu32
				", nullif(%" PRIu32 ", 0));",
				stack->id, id, innermost, tree_function(tree, innermost));
	return 0;
}

static int move_all(struct mover *mover, struct prec_map *numbers, struct prec_error *err)
{
	struct database *db = mover->output->db;
	long long last = mover->output->tree.stack_ids.last;

	/* A frame whose row the user has deleted has no function. */
	if (catalog_note_frame(&mover->output->catalog, mover->output->catalog.frames.last_id, 0,
			       err) ||
	    sql_each(db, take_frame, mover, err,
		     "SELECT f.id, ifnull(u.id, 0), ifnull(m.kind = 'kernel', f.address < 0)"
		     " FROM frame_rows f LEFT JOIN functions u ON u.id = f.function_id AND u.id > 0"
		     " LEFT JOIN modules m ON m.id = u.module_id WHERE f.id > 0"))
		return -1;
	for (long long done = 0; done < last; done += STACKS_AT_ONCE) {
		mover->stack_count = mover->frames.count = mover->sql.size = 0;
		if (sql_each(
			    db, take_stack, mover, err,
			    "SELECT id, ifnull(status, ''), ifnull(frame_ids, ''), ifnull(gaps, '')"
			    " FROM stack_rows WHERE id > %lld AND id <= min(%lld, %lld)",
			    done, done + STACKS_AT_ONCE, last))
			return -1;
		for (size_t i = 0; i < mover->stack_count; i++)
			if (move_stack(mover, &mover->stacks[i], numbers, err))
				return -1;
		if (!prec_buf_cstr(&mover->sql))
			return prec_fail_memory(err);
		if (sql_run(db, err, "%s", mover->sql.data))
			return -1;
	}
	return 0;
}

int renaming_move_stacks(const struct renaming *renaming, struct conversion_output *output,
			 struct prec_map *numbers, struct prec_error *err)
{
	struct mover *mover = calloc(1, sizeof(*mover));

	if (!mover)
		return prec_fail_memory(err);
	mover->renaming = renaming;
	mover->output = output;
	int result = move_all(mover, numbers, err);

	prec_map_free(&mover->kernel_frames);
	free(mover->frames.items);
	free(mover->moved.items);
	prec_buf_free(&mover->sql);
	free(mover);
	return result;
}
