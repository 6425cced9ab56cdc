/*
 * The tree of the stacks that this run has met. It gives a list of frames its stack's number, and
 * writes the rows of the nodes and the stack that the database lacks. A node takes 16 bytes, and a
 * stack about 30.
 *
 * The nodes that one stack adds are a run, in which each is the parent of the next. Only a run's
 * head can be found by the hash of its path.
 */
#pragma once

#include "converter/ids/catalog.h"
#include "converter/unwind/unwind.h"
#include "libformat/base/thread.h"

#include <stdatomic.h>

/* Added to the id of a frame on a stack: the next frame outwards need not be its caller. */
#define FRAME_GAP (UINT32_C(1) << 31)

struct stack_node {
	uint32_t parent : 31, repeated : 1; /* An ancestor has the same function. */
	uint32_t frame;			    /* With FRAME_GAP. */
	uint32_t check : 31, ends_run : 1; /* The first is the bits of its hash that no slot has. */
	uint32_t stack; /* The first that ends here. The others are in `other_stacks`. */
};

struct stack_end {
	uint32_t node;
	uint32_t status; /* An enum unwind_status. */
};

/* The ids of the nodes, or of the stacks. In a new database each one's id is its number. */
struct tree_ids {
	uint32_t stored, last; /* The highest before this run, and now. */
	uint32_t *by_number;   /* If there were any before. */
	size_t capacity;
	struct sqlite3_stmt *search;
	struct prec_buf *rows; /* For rows_make_room(). */
};

static inline uint32_t tree_id(const struct tree_ids *ids, uint32_t number)
{
	return ids->stored && number ? ids->by_number[number] : number;
}

struct stack_tree {
	pthread_rwlock_t moving; /* Is held to write while the nodes or the slots move. */
	char before[CACHE_LINE_BYTES];
	struct stack_node *nodes; /* By number. Node 0 is the parent of the outermost frames. */
	/*
	 * The heads by hash. A slot has half of that above a node's number. A head is known by its
	 * hash and its frame, and the odds of a mistake among ten million are below 1 in 10^7.
	 */
	_Atomic uint64_t *slots;
	size_t slot_count;
	char after[CACHE_LINE_BYTES]; /* Other threads read those, while the rest changes. */

	const struct code_catalog *catalog;
	struct database *db;
	struct tree_ids node_ids, stack_ids;
	struct stack_end *stacks; /* By number. */
	size_t node_count, node_capacity, head_count, stack_count, stack_capacity;
	struct prec_map other_stacks; /* By node and status. */

	uint32_t *last_stack_of_function; /* To tell where a function repeats. */
	size_t function_capacity;
	struct prec_buf gaps;
};

/* Close it even if this fails. */
int tree_open(struct stack_tree *tree, struct database *db, const struct code_catalog *catalog,
	      struct prec_error *err);
void tree_close(struct stack_tree *tree);

static inline uint32_t tree_function(const struct stack_tree *tree, uint32_t frame)
{
	return tree->catalog->function_of_frame[frame & ~FRAME_GAP];
}

/* A stack on its way into the tree. */
struct tree_path {
	const uint32_t *frames; /* Innermost first and with FRAME_GAP: at least one. */
	uint32_t count;
	/* Its outer frames lead to `node`, whose hash this is. The first `missing` go further. */
	uint32_t missing, node;
	uint64_t hash;
};

/* It begins at the root. */
struct tree_path tree_path_of(const uint32_t *frames, size_t count);

/*
 * Take each path from the root, mostly as far as there are nodes, which leaves less for
 * tree_stack(). Any thread may do so while another adds stacks. The paths' cache misses overlap.
 */
void tree_search(struct stack_tree *tree, struct tree_path *const *paths, size_t count);

/* Start fetching what tree_stack() will read. */
void tree_prefetch(const struct stack_tree *tree, const struct tree_path *path);

/* The number of a stack, which is added if it is new. */
int tree_stack(struct stack_tree *tree, struct tree_path path, uint32_t status, uint32_t *ret,
	       struct prec_error *err);
