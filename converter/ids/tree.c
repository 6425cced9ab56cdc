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
	return (uint64_t)high << 32 | low;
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

/* The new node's id is node_count - 1. */
static int add_node(struct stack_tree *tree, uint32_t parent, uint32_t frame, bool repeated,
		    struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->node_count;
	size_t slot_count = (size_t)tree->slot_mask + 1;

	if (id == INT32_MAX)
		return fail_too_many(err);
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

/* The new stack's id is stack_count - 1. */
static int add_stack(struct stack_tree *tree, uint32_t node, uint32_t status,
		     struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->stack_count;

	if (id == INT32_MAX)
		return fail_too_many(err);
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

static int fail_edited(struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_MALFORMED, "its stacks have been changed or deleted");
}

static int take_node(void *context, const struct value *row, struct prec_error *err)
{
	struct stack_tree *tree = context;
	uint64_t id = row[0].integer, parent = row[1].integer, frame = row[2].integer;

	if (id != tree->node_count || parent >= id || !frame ||
	    frame > tree->catalog->frames.last_id)
		return fail_edited(err);
	return add_node(tree, (uint32_t)parent, (uint32_t)frame | (row[4].integer ? FRAME_GAP : 0),
			row[3].integer != 0, err);
}

static int take_stack(void *context, const struct value *row, struct prec_error *err)
{
	struct stack_tree *tree = context;
	uint64_t id = row[0].integer, node = row[1].integer;
	uint32_t status = row[2].type == VALUE_TEXT ? UNWIND_COMPLETE : UNWIND_NOT_TRIED;

	if (id != tree->stack_count || !node || node >= tree->node_count)
		return fail_edited(err);
	/* A status that a later release added matches no stack of this one's. */
	while (status && status < UNWIND_STATUS_COUNT &&
	       strcmp(row[2].data, unwind_status_name(status)) != 0)
		status++;
	return add_stack(tree, (uint32_t)node, status, err);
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
	if (stored_rows(db, "stack_node_rows", "id, parent_id, frame_id, repeated, gap", take_node,
			tree, err))
		return -1;
	return stored_rows(db, "stack_rows", "id, node_id, status", take_stack, tree, err);
}

void tree_close(struct stack_tree *tree)
{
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

/* Add a stack whose outer frames are the path to @node, and whose first @missing have no nodes. */
static int write_stack(struct stack_tree *tree, const uint32_t *frames, size_t count,
		       size_t missing, uint32_t node, uint32_t status, struct prec_error *err)
{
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
		struct db_stack_node_rows row = {
			.id = value_int((int64_t)tree->node_count),
			.parent_id = value_id(node),
			.function_id = value_id(function),
			.frame_id = value_int(frame),
			.repeated = value_int(repeated),
			.gap = value_int(frame != frames[i]),
		};

		if (add_node(tree, node, frames[i], repeated, err) || ROW_ADD(tree->db, &row, err))
			return -1;
		node = (uint32_t)tree->node_count - 1;
	}
	*text = '[';
	struct db_stack_rows row = {
		.id = value_int(id),
		.node_id = value_int(node),
		.status = value_string(unwind_status_name(status)),
		.depth = value_int((int64_t)count),
		.frame_ids = { .type = VALUE_TEXT, .size = (uint32_t)(end - text), .data = text },
		.gaps = spell_gaps(tree, frames, count),
	};

	return add_stack(tree, node, status, err) ? -1 : ROW_ADD(tree->db, &row, err);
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
