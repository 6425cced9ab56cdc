#include "converter/ids/tree.h"

#include "converter/ids/large.h"
#include "converter/tables/stored.h"

#include <stdlib.h>

enum {
	/* A sign, ten digits and a comma. */
	ID_TEXT_BYTES = 12,
	FIRST_SLOTS = 256,
	LOOK_AHEAD = 16,
};

static uint64_t pair(uint32_t high, uint32_t low)
{
	return high * (UINT64_C(1) << 32) + low;
}

static int fail_too_many(struct prec_error *err)
{
	prec_error_set(err, PREC_ERROR_LIMIT, 0, "more than %d stack nodes", INT32_MAX);
	prec_error_remedy(err, "convert into several databases");
	return -1;
}

static uint32_t hash_child(uint32_t parent_hash, uint32_t frame)
{
	return (uint32_t)(pair(parent_hash, frame ^ parent_hash) * 0x9e3779b97f4a7c15 >> 32);
}

static uint32_t find_child(const struct stack_tree *tree, uint32_t parent, uint32_t frame,
			   uint32_t hash)
{
	uint32_t mask = tree->slot_mask, slot;

	for (uint32_t i = hash; (slot = tree->slots[i & mask]); i++) {
		const struct stack_node *node = &tree->nodes[slot & mask];

		if ((slot ^ hash) <= mask && node->parent == parent && node->frame == frame)
			return slot & mask;
	}
	return 0;
}

static void fill_slot(struct stack_tree *tree, uint32_t id)
{
	uint32_t mask = tree->slot_mask, hash = tree->nodes[id].hash, i = hash;

	while (tree->slots[i & mask])
		i++;
	tree->slots[i & mask] = (hash & ~mask) | id;
}

static bool make_slots(struct stack_tree *tree, size_t count)
{
	uint32_t *slots = large_calloc(count, sizeof(*slots));

	if (!slots)
		return false;
	free(tree->slots);
	tree->slots = slots;
	tree->slot_mask = (uint32_t)(count - 1);
	for (uint32_t id = 1; id < tree->node_count; id++) {
		if (id + LOOK_AHEAD < tree->node_count)
			__builtin_prefetch(&slots[tree->nodes[id + LOOK_AHEAD].hash & (count - 1)]);
		fill_slot(tree, id);
	}
	return true;
}

/* The new node's number is node_count - 1. */
static int add_node(struct stack_tree *tree, uint32_t parent, uint32_t frame, bool repeated,
		    struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->node_count;
	size_t slot_count = (size_t)tree->slot_mask + 1;

	if (!large_grow(tree->nodes, tree->node_capacity, tree->node_count + 1) ||
	    (id > slot_count / 4 * 3 && !make_slots(tree, 2 * slot_count)))
		return prec_fail_memory(err);
	tree->nodes[tree->node_count++] = (struct stack_node){
		.parent = parent,
		.frame = frame,
		.repeated = repeated,
		.hash = hash_child(tree->nodes[parent].hash, frame),
	};
	fill_slot(tree, id);
	return 0;
}

static uint32_t find_stack(const struct stack_tree *tree, uint32_t node, uint32_t status)
{
	uint32_t first = tree->nodes[node].stack;

	if (!first || tree->stacks[first].status == status)
		return first;
	const uint64_t *other = prec_map_find(&tree->other_stacks, pair(node, status));

	return other ? (uint32_t)*other : 0;
}

/* The new stack's number is stack_count - 1. */
static int add_stack(struct stack_tree *tree, uint32_t node, uint32_t status,
		     struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->stack_count;

	if (!prec_grow(tree->stacks, tree->stack_capacity, tree->stack_count + 1))
		return prec_fail_memory(err);
	tree->stacks[tree->stack_count++] = (struct stack_end){ node, status };
	if (!tree->nodes[node].stack) {
		tree->nodes[node].stack = id;
		return 0;
	}
	uint64_t *slot = prec_map_insert(&tree->other_stacks, pair(node, status));

	if (!slot)
		return prec_fail_memory(err);
	*slot = id;
	return 0;
}

static int open_ids(struct tree_ids *ids, struct database *db, const char *table,
		    struct prec_error *err)
{
	int64_t last;

	if (stored_last_id(db, table, &last, err))
		return -1;
	ids->stored = ids->last = (uint32_t)last;
	return last > INT32_MAX ? fail_too_many(err) : 0;
}

/*
 * Set *@id for the new @number: to that of the stored row which @search finds by the @count values
 * of @key, unless @search is NULL; or else to a new one. Returns 1 if it is new, 0, or -1.
 */
static inline int give_id(struct stack_tree *tree, struct tree_ids *ids, size_t number,
			  const char *search, const struct value *key, size_t count,
			  struct value *id, struct prec_error *err)
{
	int64_t found = 0;

	if (ids->stored && search &&
	    sql_find(tree->db, &ids->search, search, key, count, &found, err))
		return -1;
	if (!found && ids->last == INT32_MAX)
		return fail_too_many(err);
	*id = value_int(found ? found : ++ids->last);
	if (!ids->stored)
		return 1;
	if (!prec_grow(ids->by_number, ids->capacity, number + 1))
		return prec_fail_memory(err);
	ids->by_number[number] = (uint32_t)id->integer;
	return !found;
}

int tree_open(struct stack_tree *tree, struct database *db, const struct code_catalog *catalog,
	      struct prec_error *err)
{
	*tree = (struct stack_tree){ .db = db, .catalog = catalog };
	if (!prec_grow(tree->nodes, tree->node_capacity, 1) ||
	    !prec_grow(tree->stacks, tree->stack_capacity, 1) || !make_slots(tree, FIRST_SLOTS))
		return prec_fail_memory(err);
	tree->nodes[tree->node_count++] = (struct stack_node){ 0 };
	tree->stacks[tree->stack_count++] = (struct stack_end){ 0 };
	if (open_ids(&tree->node_ids, db, "stack_node_rows", err))
		return -1;
	return open_ids(&tree->stack_ids, db, "stack_rows", err);
}

void tree_close(struct stack_tree *tree)
{
	free(tree->node_ids.by_number);
	free(tree->stack_ids.by_number);
	free(tree->nodes);
	free(tree->stacks);
	free(tree->last_stack_of_function);
	free(tree->slots);
	free(tree->hashes);
	prec_map_free(&tree->other_stacks);
	prec_buf_free(&tree->text);
	prec_buf_free(&tree->gaps);
}

/* Write an entry of a JSON array so that it ends at @end, and return its start. */
static char *prepend_id(char *end, uint32_t id, bool negated)
{
	do
		*--end = (char)('0' + id % 10);
	while (id /= 10);
	if (negated)
		*--end = '-';
	*--end = ',';
	return end;
}

static bool make_room(struct stack_tree *tree, size_t frame_count)
{
	size_t functions = (size_t)tree->catalog->functions.last_id + 1;

	if (!prec_grow_zeroed(tree->last_stack_of_function, tree->function_capacity, functions))
		return false;
	tree->text.size = tree->gaps.size = 0;
	return prec_buf_extend(&tree->text, ID_TEXT_BYTES * frame_count + 1) &&
	       prec_buf_extend(&tree->gaps, frame_count);
}

static struct value spell_gaps(struct stack_tree *tree, const uint32_t *frames, size_t count)
{
	while (count && !(frames[count - 1] & FRAME_GAP))
		count--;
	if (!count)
		return value_null();
	for (size_t i = 0; i < count; i++)
		tree->gaps.data[i] = frames[i] & FRAME_GAP ? '1' : '0';
	return (struct value){ .type = VALUE_TEXT,
			       .size = (uint32_t)count,
			       .data = tree->gaps.data };
}

static int write_node(struct stack_tree *tree, uint32_t parent, uint32_t frame, bool repeated,
		      struct prec_error *err)
{
	static const char search[] =
		"SELECT id FROM stack_node_rows INDEXED BY stack_node_rows_by_key"
		" WHERE parent_id IS ? AND frame_id = ? AND gap = ? AND +id > 0";
	uint32_t parent_id = tree_id(&tree->node_ids, parent), frame_id = frame & ~FRAME_GAP;
	struct db_stack_node_rows row = {
		.parent_id = value_id(parent_id),
		.function_id = value_id(tree_function(tree, frame)),
		.frame_id = value_int(frame_id),
		.repeated = value_int(repeated),
		.gap = value_int(frame != frame_id),
	};
	bool may_be_stored =
		parent_id <= tree->node_ids.stored && frame_id <= tree->catalog->frames.stored_id;
	int is_new =
		give_id(tree, &tree->node_ids, tree->node_count, may_be_stored ? search : NULL,
			(struct value[]){ row.parent_id, row.frame_id, row.gap }, 3, &row.id, err);

	if (is_new < 0 || add_node(tree, parent, frame, repeated, err))
		return -1;
	return is_new ? ROW_ADD(tree->db, &row, err) : 0;
}

/* Add a stack whose outer frames are the path to @node, and whose first @missing have no nodes. */
static int write_stack(struct stack_tree *tree, const uint32_t *frames, size_t count,
		       size_t missing, uint32_t node, uint32_t status, struct prec_error *err)
{
	static const char search[] = "SELECT id FROM stack_rows INDEXED BY stack_rows_by_key"
				     " WHERE node_id = ? AND status IS ? AND +id > 0";
	uint32_t id = (uint32_t)tree->stack_count;

	if (!make_room(tree, count))
		return prec_fail_memory(err);
	char *end = (char *)tree->text.data + tree->text.size, *text = end;

	*--text = ']';
	for (size_t i = count; i--;) {
		uint32_t frame = frames[i] & ~FRAME_GAP, function = tree_function(tree, frame);
		bool repeated = tree->last_stack_of_function[function] == id;

		tree->last_stack_of_function[function] = id;
		text = prepend_id(text, frame, repeated);
		if (i >= missing)
			continue;
		if (write_node(tree, node, frames[i], repeated, err))
			return -1;
		node = (uint32_t)tree->node_count - 1;
	}
	*text = '[';
	struct db_stack_rows row = {
		.node_id = value_int(tree_id(&tree->node_ids, node)),
		.status = value_string(unwind_status_name(status)),
		.depth = value_int((int64_t)count),
		.frame_ids = { .type = VALUE_TEXT, .size = (uint32_t)(end - text), .data = text },
		.gaps = spell_gaps(tree, frames, count),
	};
	int is_new = give_id(tree, &tree->stack_ids, id,
			     row.node_id.integer <= tree->node_ids.stored ? search : NULL,
			     (struct value[]){ row.node_id, row.status }, 2, &row.id, err);

	if (is_new < 0 || add_stack(tree, node, status, err))
		return -1;
	return is_new ? ROW_ADD(tree->db, &row, err) : 0;
}

/* Hash the path to each frame, and start fetching what the search for it will read. */
static void hash_paths(struct stack_tree *tree, const uint32_t *frames, size_t count)
{
	uint32_t mask = tree->slot_mask, hash = 0;

	for (size_t i = count; i--;) {
		tree->hashes[i] = hash = hash_child(hash, frames[i]);
		__builtin_prefetch(&tree->slots[hash & mask]);
	}
	for (size_t i = count; i--;) {
		uint32_t id = tree->slots[tree->hashes[i] & mask] ^ (tree->hashes[i] & ~mask);

		__builtin_prefetch(&tree->nodes[id < tree->node_count ? id : 0]);
	}
}

int tree_stack(struct stack_tree *tree, const uint32_t *frames, size_t count, uint32_t status,
	       uint32_t *ret, struct prec_error *err)
{
	uint32_t node = 0, child;
	size_t missing = count;

	if (!prec_grow(tree->hashes, tree->hash_capacity, count))
		return prec_fail_memory(err);
	hash_paths(tree, frames, count);
	while (missing &&
	       (child = find_child(tree, node, frames[missing - 1], tree->hashes[missing - 1]))) {
		node = child;
		missing--;
	}
	*ret = missing ? 0 : find_stack(tree, node, status);
	if (*ret)
		return 0;
	*ret = (uint32_t)tree->stack_count;
	return write_stack(tree, frames, count, missing, node, status, err);
}
