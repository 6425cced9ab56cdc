#include "converter/ids/tree.h"

#include "converter/tables/packed.h"
#include "converter/tables/stored.h"
#include "libformat/base/large.h"

#include <stdlib.h>

enum {
	FIRST_SLOTS = 256,
	LOOK_AHEAD = 16,
	/* Most new stacks have no more new nodes. */
	PREFETCHED_FRAMES = 8,
};

/* Any bits that no frame can cancel. */
#define ROOT_HASH 0x6a09e667f3bcc908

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

static uint64_t hash_child(uint64_t parent_hash, uint32_t frame)
{
	uint64_t hash = (parent_hash ^ frame) * 0x9e3779b97f4a7c15;

	return hash ^ hash >> 32;
}

/* The inverse. */
static uint64_t hash_parent(uint64_t hash, uint32_t frame)
{
	return (hash ^ hash >> 32) * 0xf1de83e19937733d ^ frame;
}

static uint32_t find_node(const struct stack_tree *tree, uint32_t frame, uint64_t hash)
{
	uint32_t mask = tree->slot_mask, slot;

	for (uint32_t i = (uint32_t)hash; (slot = tree->slots[i & mask]); i++) {
		const struct stack_node *node = &tree->nodes[slot & mask];

		if ((slot ^ (uint32_t)hash) <= mask && pair(node->hash[1], node->hash[0]) == hash &&
		    node->frame == frame)
			return slot & mask;
	}
	return 0;
}

static void fill_slot(struct stack_tree *tree, uint32_t id, uint32_t hash)
{
	uint32_t mask = tree->slot_mask, i = hash;

	while (tree->slots[i & mask])
		i++;
	tree->slots[i & mask] = (hash & ~mask) | id;
}

static bool make_slots(struct stack_tree *tree, size_t count)
{
	uint32_t *slots = prec_large_calloc(count, sizeof(*slots));

	if (!slots)
		return false;
	prec_large_free(tree->slots);
	tree->slots = slots;
	tree->slot_mask = (uint32_t)(count - 1);
	for (uint32_t id = 1; id < tree->node_count; id++) {
		if (id + LOOK_AHEAD < tree->node_count)
			__builtin_prefetch(
				&slots[tree->nodes[id + LOOK_AHEAD].hash[0] & (count - 1)]);
		fill_slot(tree, id, tree->nodes[id].hash[0]);
	}
	return true;
}

/* The new node's number is node_count - 1. */
static int add_node(struct stack_tree *tree, uint32_t parent, uint32_t frame, uint64_t hash,
		    bool repeated, struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->node_count;
	size_t slot_count = (size_t)tree->slot_mask + 1;

	if (!prec_large_grow(tree->nodes, tree->node_capacity, tree->node_count + 1) ||
	    (id > slot_count / 4 * 3 && !make_slots(tree, 2 * slot_count)))
		return prec_fail_memory(err);
	tree->nodes[tree->node_count++] =
		(struct stack_node){ .parent = parent,
				     .frame = frame,
				     .repeated = repeated,
				     .hash = { (uint32_t)hash, hash >> 32 } };
	fill_slot(tree, id, (uint32_t)hash);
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

	if (!prec_large_grow(tree->stacks, tree->stack_capacity, tree->stack_count + 1))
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

/* The new @number gets *@id, which is given out if it is 0. Returns 1 if it was, 0, or -1. */
static inline int give_id(struct tree_ids *ids, size_t number, int64_t *id, struct prec_error *err)
{
	bool is_new = !*id;

	if (is_new && ids->last == INT32_MAX)
		return fail_too_many(err);
	if (is_new)
		*id = ++ids->last;
	if (!ids->stored)
		return is_new;
	if (!prec_grow(ids->by_number, ids->capacity, number + 1))
		return prec_fail_memory(err);
	ids->by_number[number] = (uint32_t)*id;
	return is_new;
}

int tree_open(struct stack_tree *tree, struct database *db, const struct code_catalog *catalog,
	      struct prec_error *err)
{
	*tree = (struct stack_tree){ .db = db, .catalog = catalog };
	if (!prec_large_grow(tree->nodes, tree->node_capacity, 1) ||
	    !prec_large_grow(tree->stacks, tree->stack_capacity, 1) ||
	    !make_slots(tree, FIRST_SLOTS))
		return prec_fail_memory(err);
	tree->nodes[tree->node_count++] = (struct stack_node){ 0 };
	tree->stacks[tree->stack_count++] = (struct stack_end){ 0 };
	if (open_ids(&tree->node_ids, db, "stack_node_rows", err))
		return -1;
	return open_ids(&tree->stack_ids, db, "stack_ends", err);
}

void tree_close(struct stack_tree *tree)
{
	free(tree->node_ids.by_number);
	free(tree->stack_ids.by_number);
	prec_large_free(tree->nodes);
	prec_large_free(tree->stacks);
	free(tree->last_stack_of_function);
	prec_large_free(tree->slots);
	prec_map_free(&tree->other_stacks);
	prec_buf_free(&tree->gaps);
}

static bool make_room(struct stack_tree *tree, size_t frame_count)
{
	size_t functions = (size_t)tree->catalog->functions.last_id + 1;

	return prec_grow_zeroed(tree->last_stack_of_function, tree->function_capacity, functions) &&
	       (frame_count < tree->gaps.capacity || prec_buf_reserve(&tree->gaps, frame_count));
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

static int write_node(struct stack_tree *tree, uint32_t parent, uint32_t frame, uint64_t hash,
		      bool repeated, struct prec_error *err)
{
	static const char search[] =
		"SELECT id FROM stack_node_rows INDEXED BY stack_node_rows_by_key"
		" WHERE parent_id IS ? AND frame_id = ? AND gap = ? AND +id > 0";
	uint32_t parent_id = tree_id(&tree->node_ids, parent), frame_id = frame & ~FRAME_GAP;
	int64_t id = 0;

	if (tree->node_ids.stored && parent_id <= tree->node_ids.stored &&
	    frame_id <= tree->catalog->frames.stored_id &&
	    sql_find(tree->db, &tree->node_ids.search, search,
		     (struct value[]){ value_id(parent_id), value_int(frame_id),
				       value_int(frame != frame_id) },
		     3, &id, err))
		return -1;
	int is_new = give_id(&tree->node_ids, tree->node_count, &id, err);

	if (is_new < 0 || add_node(tree, parent, frame, hash, repeated, err))
		return -1;
	if (!is_new)
		return 0;
	struct prec_buf *rows = rows_with_room(tree->db, TABLE_stack_node_rows, err);

	if (!rows)
		return -1;
	struct db_stack_node_rows row = {
		.id = value_int(id),
		.parent_id = value_id(parent_id),
		.function_id = value_id(tree_function(tree, frame)),
		.frame_id = value_int(frame_id),
		.repeated = value_int(repeated),
		.gap = value_int(frame != frame_id),
	};

	ROW_PACK(rows, &row);
	return 0;
}

/* The outer frames of a stack are the path to `node`, and the first `missing` have no nodes. */
struct tree_place {
	uint32_t node;
	size_t missing;
	uint64_t hash;
};

/* Add the nodes that the path to a new stack lacks. */
static int write_path(struct stack_tree *tree, const uint32_t *frames, size_t count,
		      struct tree_place *place, struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->stack_count, *last_stack = tree->last_stack_of_function;

	for (size_t i = place->missing; place->missing && i < count; i++)
		last_stack[tree_function(tree, frames[i])] = id;
	for (; place->missing; place->node = (uint32_t)tree->node_count - 1) {
		uint32_t frame = frames[--place->missing];
		uint32_t *last = &last_stack[tree_function(tree, frame)];

		place->hash = hash_child(place->hash, frame);
		if (write_node(tree, place->node, frame, place->hash, *last == id, err))
			return -1;
		*last = id;
	}
	return 0;
}

static int write_stack(struct stack_tree *tree, const uint32_t *frames, size_t count,
		       struct tree_place place, uint32_t status, struct prec_error *err)
{
	static const char search[] = "SELECT id FROM stack_ends INDEXED BY stack_ends_by_key"
				     " WHERE node_id = ? AND status IS ? AND +id > 0";

	if (!make_room(tree, count))
		return prec_fail_memory(err);
	if (write_path(tree, frames, count, &place, err))
		return -1;
	struct db_stack_ends row = {
		.node_id = value_int(tree_id(&tree->node_ids, place.node)),
		.status = value_string(unwind_status_name(status)),
		.depth = value_int((int64_t)count),
		.gaps = spell_gaps(tree, frames, count),
	};
	int64_t id = 0;

	if (row.node_id.integer <= tree->node_ids.stored &&
	    sql_find(tree->db, &tree->stack_ids.search, search,
		     (struct value[]){ row.node_id, row.status }, 2, &id, err))
		return -1;
	int is_new = give_id(&tree->stack_ids, tree->stack_count, &id, err);

	row.id = value_int(id);
	if (is_new < 0 || add_stack(tree, place.node, status, err))
		return -1;
	return is_new ? ROW_ADD(tree->db, &row, err) : 0;
}

struct tree_path tree_path_of(const uint32_t *frames, size_t count)
{
	uint64_t hash = ROOT_HASH;

	for (size_t i = count; i--;)
		hash = hash_child(hash, frames[i]);
	return (struct tree_path){ frames, count, hash };
}

void tree_prefetch_slots(const struct stack_tree *tree, const struct tree_path *path)
{
	uint64_t hash = path->hash;

	for (size_t i = 0; i < path->count && i < PREFETCHED_FRAMES; i++) {
		__builtin_prefetch(&tree->slots[hash & tree->slot_mask]);
		hash = hash_parent(hash, path->frames[i]);
	}
}

void tree_prefetch_node(const struct stack_tree *tree, const struct tree_path *path)
{
	uint32_t mask = tree->slot_mask, slot;
	uint64_t hash = path->hash;

	for (size_t i = 0; i < path->count; hash = hash_parent(hash, path->frames[i++])) {
		for (uint32_t at = (uint32_t)hash; (slot = tree->slots[at & mask]); at++) {
			if ((slot ^ (uint32_t)hash) <= mask) {
				__builtin_prefetch(&tree->nodes[slot & mask].hash);
				return;
			}
		}
	}
}

int tree_stack(struct stack_tree *tree, const struct tree_path *path, uint32_t status,
	       uint32_t *ret, struct prec_error *err)
{
	struct tree_place at = { .hash = path->hash };

	while (at.missing < path->count &&
	       !(at.node = find_node(tree, path->frames[at.missing], at.hash)))
		at.hash = hash_parent(at.hash, path->frames[at.missing++]);
	*ret = at.missing ? 0 : find_stack(tree, at.node, status);
	if (*ret)
		return 0;
	*ret = (uint32_t)tree->stack_count;
	return write_stack(tree, path->frames, path->count, at, status, err);
}
