#include "converter/ids/tree.h"

#include "converter/tables/packed.h"
#include "converter/tables/stored.h"
#include "libformat/base/large.h"

#include <stdlib.h>

enum {
	FIRST_SLOTS = 256,
	/* Most new stacks have their last head among so many frames. */
	PREFETCHED_FRAMES = 8,
	GLANCED_SLOTS = 4,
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

static uint32_t check_of(uint64_t hash)
{
	return hash & INT32_MAX;
}

/* Slots are in the order of their hashes, so doubling them goes from end to end. */
static size_t home_of(uint64_t hash, size_t slot_count)
{
	return (hash >> 32) * slot_count >> 32;
}

static uint64_t slot_at(const struct stack_tree *tree, size_t at)
{
	return atomic_load_explicit(&tree->slots[at & (tree->slot_count - 1)],
				    memory_order_acquire);
}

/* The node that is probably the head with @hash; or 0. Having no branches, it can miss one. */
static uint32_t glance(const struct stack_tree *tree, uint64_t hash)
{
	uint32_t head = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < GLANCED_SLOTS; i++) {
		uint64_t slot = slot_at(tree, home_of(hash, tree->slot_count) + i);

		head = (slot ^ hash) >> 32 ? head : (uint32_t)slot;
	}
	return head;
}

static bool is_head(const struct stack_tree *tree, uint32_t node, uint32_t frame, uint64_t hash)
{
	return tree->nodes[node].check == check_of(hash) && tree->nodes[node].frame == frame;
}

static uint32_t find_head(const struct stack_tree *tree, uint32_t frame, uint64_t hash)
{
	uint64_t slot;

	for (size_t at = home_of(hash, tree->slot_count); (slot = slot_at(tree, at)); at++)
		if (!((slot ^ hash) >> 32) && is_head(tree, (uint32_t)slot, frame, hash))
			break;
	return (uint32_t)slot;
}

static void fill_slot(_Atomic uint64_t *slots, size_t count, uint64_t slot)
{
	size_t at = home_of(slot, count);

	while (atomic_load_explicit(&slots[at], memory_order_relaxed))
		at = (at + 1) & (count - 1);
	atomic_store_explicit(&slots[at], slot, memory_order_release);
}

static bool make_slots(struct stack_tree *tree, size_t count)
{
	_Atomic uint64_t *slots = prec_large_calloc(count, sizeof(*slots));

	if (!slots)
		return false;
	for (size_t i = 0; i < tree->slot_count; i++)
		if (tree->slots[i])
			fill_slot(slots, count, tree->slots[i]);
	void *old = tree->slots;

	pthread_rwlock_wrlock(&tree->moving);
	tree->slots = slots;
	tree->slot_count = count;
	pthread_rwlock_unlock(&tree->moving);
	prec_large_free(old);
	return true;
}

static bool make_room_for_run(struct stack_tree *tree, size_t length)
{
	if (tree->head_count >= tree->slot_count / 4 * 3 && !make_slots(tree, 2 * tree->slot_count))
		return false;
	if (tree->node_count + length <= tree->node_capacity)
		return true;
	pthread_rwlock_wrlock(&tree->moving);
	bool has_room =
		prec_large_grow(tree->nodes, tree->node_capacity, tree->node_count + length);

	pthread_rwlock_unlock(&tree->moving);
	return has_room;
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
	*tree = (struct stack_tree){ .db = db,
				     .catalog = catalog,
				     .moving = PTHREAD_RWLOCK_INITIALIZER };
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

/* There is room for it. Its number is then node_count - 1. */
static int write_node(struct stack_tree *tree, struct stack_node node, struct prec_error *err)
{
	static const char search[] =
		"SELECT id FROM stack_node_rows INDEXED BY stack_node_rows_by_key"
		" WHERE parent_id IS ? AND frame_id = ? AND gap = ? AND +id > 0";
	uint32_t parent_id = tree_id(&tree->node_ids, node.parent),
		 frame_id = node.frame & ~FRAME_GAP;
	int64_t id = 0;

	if (tree->node_ids.stored && parent_id <= tree->node_ids.stored &&
	    frame_id <= tree->catalog->frames.stored_id &&
	    sql_find(tree->db, &tree->node_ids.search, search,
		     (struct value[]){ value_id(parent_id), value_int(frame_id),
				       value_int(node.frame != frame_id) },
		     3, &id, err))
		return -1;
	int is_new = give_id(&tree->node_ids, tree->node_count, &id, err);

	tree->nodes[tree->node_count++] = node;
	if (is_new <= 0)
		return is_new;
	if (rows_make_room(&tree->node_ids.rows, tree->db, TABLE_stack_node_rows, err))
		return -1;
	struct db_stack_node_rows row = {
		.id = value_int(id),
		.parent_id = value_id(parent_id),
		.function_id = value_id(tree_function(tree, node.frame)),
		.frame_id = value_int(frame_id),
		.repeated = value_int(node.repeated),
		.gap = value_int(node.frame != frame_id),
	};

	ROW_PACK(tree->node_ids.rows, &row);
	return 0;
}

static void descend(struct tree_path *path, uint32_t child)
{
	path->hash = hash_child(path->hash, path->frames[--path->missing]);
	path->node = child;
}

/* The hash of the first node that @path misses. */
static uint64_t next_hash(const struct tree_path *path)
{
	return hash_child(path->hash, path->frames[path->missing - 1]);
}

/* Add the nodes that a new stack misses. Other threads see them only once they are all there. */
static int write_run(struct stack_tree *tree, struct tree_path *path, struct prec_error *err)
{
	uint32_t id = (uint32_t)tree->stack_count, *last_stack = tree->last_stack_of_function;
	uint64_t slot = pair(next_hash(path) >> 32, (uint32_t)tree->node_count);

	if (!make_room_for_run(tree, path->missing))
		return prec_fail_memory(err);
	for (size_t i = path->missing; i < path->count; i++)
		last_stack[tree_function(tree, path->frames[i])] = id;
	for (; path->missing; descend(path, (uint32_t)tree->node_count - 1)) {
		uint32_t frame = path->frames[path->missing - 1];
		uint32_t *last = &last_stack[tree_function(tree, frame)];
		struct stack_node node;

		/* One by one: for an initializer, GCC makes stores that overlap and stall. */
		node.parent = path->node;
		node.repeated = *last == id;
		node.frame = frame;
		node.check = check_of(next_hash(path));
		node.ends_run = path->missing == 1;
		node.stack = 0;
		if (write_node(tree, node, err))
			return -1;
		*last = id;
	}
	fill_slot(tree->slots, tree->slot_count, slot);
	tree->head_count++;
	return 0;
}

static int write_stack(struct stack_tree *tree, struct tree_path *path, uint32_t status,
		       struct prec_error *err)
{
	static const char search[] = "SELECT id FROM stack_ends INDEXED BY stack_ends_by_key"
				     " WHERE node_id = ? AND status IS ? AND +id > 0";

	if (!make_room(tree, path->count))
		return prec_fail_memory(err);
	if (path->missing && write_run(tree, path, err))
		return -1;
	struct db_stack_ends row = {
		.node_id = value_int(tree_id(&tree->node_ids, path->node)),
		.status = value_string(unwind_status_name(status)),
		.depth = value_int(path->count),
		.gaps = spell_gaps(tree, path->frames, path->count),
	};
	int64_t id = 0;

	if (row.node_id.integer <= tree->node_ids.stored &&
	    sql_find(tree->db, &tree->stack_ids.search, search,
		     (struct value[]){ row.node_id, row.status }, 2, &id, err))
		return -1;
	int is_new = give_id(&tree->stack_ids, tree->stack_count, &id, err);

	row.id = value_int(id);
	if (is_new < 0 || add_stack(tree, path->node, status, err))
		return -1;
	if (!is_new || status != UNWIND_COMPLETE || row.gaps.type)
		return is_new ? ROW_ADD(tree->db, &row, err) : 0;
	if (rows_make_room(&tree->stack_ids.rows, tree->db, TABLE_stack_ends, err))
		return -1;
	ROW_PACK(tree->stack_ids.rows, &row);
	return 0;
}

struct tree_path tree_path_of(const uint32_t *frames, size_t count)
{
	return (struct tree_path){ frames, (uint32_t)count, (uint32_t)count, .hash = ROOT_HASH };
}

static void ascend(struct tree_path *path)
{
	path->hash = hash_parent(path->hash, path->frames[path->missing++]);
}

static void follow_run(const struct stack_tree *tree, struct tree_path *path)
{
	while (path->node && path->missing && !tree->nodes[path->node].ends_run &&
	       tree->nodes[path->node + 1].frame == path->frames[path->missing - 1])
		descend(path, path->node + 1);
}

/* Most stacks have few new nodes, so the last head is looked for from the innermost frame. */
void tree_search(struct stack_tree *tree, struct tree_path *const *paths, size_t count)
{
	pthread_rwlock_rdlock(&tree->moving);
	for (size_t i = 0; i < count; i++) {
		for (struct tree_path *path = paths[i]; path->missing;) {
			descend(path, 0);
			if (path->missing >= PREFETCHED_FRAMES)
				continue;
			_Atomic uint64_t *home =
				&tree->slots[home_of(path->hash, tree->slot_count)];

			__builtin_prefetch(home);
			__builtin_prefetch(home + GLANCED_SLOTS - 1);
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct tree_path *path = paths[i];

		while (path->missing < path->count && !(path->node = glance(tree, path->hash)))
			ascend(path);
		__builtin_prefetch(&tree->nodes[path->node]);
		__builtin_prefetch(&tree->nodes[path->node + 3]);
	}
	for (size_t i = 0; i < count; i++) {
		struct tree_path *path = paths[i];

		/* If another has that half of its hash, tree_stack() finds the way from the root.
		 */
		if (path->node &&
		    !is_head(tree, path->node, path->frames[path->missing], path->hash))
			*path = tree_path_of(path->frames, path->count);
		follow_run(tree, path);
	}
	pthread_rwlock_unlock(&tree->moving);
}

void tree_prefetch(const struct stack_tree *tree, const struct tree_path *path)
{
	if (path->missing)
		prec_prefetch_own(&tree->slots[home_of(next_hash(path), tree->slot_count)]);
	else
		__builtin_prefetch(&tree->nodes[path->node]);
}

int tree_stack(struct stack_tree *tree, struct tree_path path, uint32_t status, uint32_t *ret,
	       struct prec_error *err)
{
	uint32_t head;

	while (path.missing &&
	       (head = find_head(tree, path.frames[path.missing - 1], next_hash(&path)))) {
		descend(&path, head);
		follow_run(tree, &path);
	}
	*ret = path.missing ? 0 : find_stack(tree, path.node, status);
	if (*ret)
		return 0;
	*ret = (uint32_t)tree->stack_count;
	return write_stack(tree, &path, status, err);
}
