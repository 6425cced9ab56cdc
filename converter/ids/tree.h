/*
 * The tree of the stacks that this run has met. It gives a list of frames its stack's number, and
 * writes the rows of the nodes and the stack that the database lacks. A node takes about 28 bytes,
 * and a stack 8.
 */
#pragma once

#include "converter/ids/catalog.h"
#include "converter/unwind/unwind.h"

/* Added to the id of a frame on a stack: the next frame outwards need not be its caller. */
#define FRAME_GAP (UINT32_C(1) << 31)

struct stack_node {
	uint32_t parent : 31, repeated : 1; /* An ancestor has the same function. */
	uint32_t frame;			    /* With FRAME_GAP. */
	uint32_t hash[2];		    /* Of the frames from the root to here. */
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
};

static inline uint32_t tree_id(const struct tree_ids *ids, uint32_t number)
{
	return ids->stored && number ? ids->by_number[number] : number;
}

struct stack_tree {
	const struct code_catalog *catalog;
	struct database *db;
	struct tree_ids node_ids, stack_ids;
	/* By number. Node 0 is the parent of the outermost frames. */
	struct stack_node *nodes;
	struct stack_end *stacks;
	size_t node_count, node_capacity, stack_count, stack_capacity;
	/*
	 * The nodes by hash. A slot has a number under the mask, and hash bits above it. A node is
	 * known by its hash and its frame, so a stack is searched for from its innermost frame, and
	 * only as far as the first that has a node. The odds of a mistake among ten million nodes
	 * are below 1 in 10^7.
	 */
	uint32_t *slots, slot_mask;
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

/* A stack's frames, innermost first and with FRAME_GAP: at least one. */
struct tree_path {
	const uint32_t *frames;
	size_t count;
	uint64_t hash;
};

struct tree_path tree_path_of(const uint32_t *frames, size_t count);

/* Start fetching what tree_stack() will read: first the slots, and when those have come, a node. */
void tree_prefetch_slots(const struct stack_tree *tree, const struct tree_path *path);
void tree_prefetch_node(const struct stack_tree *tree, const struct tree_path *path);

/* The number of a stack, which is added if it is new. */
int tree_stack(struct stack_tree *tree, const struct tree_path *path, uint32_t status,
	       uint32_t *ret, struct prec_error *err);
