/*
 * Reads a database's samples, and its stacks into a call tree. A stack is read when it is first
 * asked for, so a narrow filter reads little, and memory is in proportion to what is read.
 * An id of 0 stands for NULL.
 */
#pragma once

#include <pthread.h>

#include "libformat/base/large.h"
#include "tools/perfq/query/scope.h"
#include "tools/perfq/tree/tree.h"

/* The first columns of a sample, or of an interval off the CPU. */
enum sample_column {
	SAMPLE_STACK,
	SAMPLE_WEIGHT,
};

/* Call @take, until it fails, with the @columns of each sample and wait that the scope weighs. */
int samples_scan(const struct scope *scope, const char *columns, row_visitor *take, void *context,
		 struct prec_error *err);

/* The chosen samples' weight by stack. Free it with prec_large_free(). */
struct stack_weights {
	uint32_t count;
	/* Each is added when the next comes, by which time its place has been fetched. */
	uint32_t last_stack;
	struct sample_weight last;
	struct sample_weight at[]; /* By id. */
};

/* All zero, for stack_weights_add(); or else with every sample. NULL on failure. */
struct stack_weights *stack_weights_create(const struct scope *scope, struct prec_error *err);
struct stack_weights *stack_weights_scan(const struct scope *scope, struct prec_error *err);
int stack_weights_add(struct stack_weights *weights, const struct scope *scope, uint64_t stack,
		      struct sample_weight weight, struct prec_error *err);
/* Call it after the last of those. */
void stack_weights_settle(struct stack_weights *weights);

/* The label of a gap: a node of its own between a frame and one that need not be its caller. */
#define LABEL_GAP UINT32_MAX
/* Those of the leaves in which waits end. */
#define LABEL_BLOCKED (LABEL_GAP - 1)
#define LABEL_PREEMPTED (LABEL_GAP - 2)

struct stack_row {
	uint32_t state : 2;
	uint32_t next : 30; /* A stack's innermost node, or a node's parent. */
	uint32_t gap : 1;
	uint32_t value : 31; /* Its label; and once it is in the tree, its node there. */
};

struct path_step {
	struct stack_row *row; /* NULL for a gap. */
	uint32_t label;
};

/* The rows of `stacks` or of `stack_nodes`, by id. */
struct stack_rows {
	const char *table;
	const struct stack_rows *leads_to;
	struct stack_row *at;
	uint32_t count;			/* It is above the largest id. */
	uint32_t last_read, read_ahead; /* The end of the latest range of ids, and its length. */
	sqlite3_stmt *range;
};

/* Keep those from id @first to @last. @range is as theirs, for the connection of @scope. */
int stack_rows_read(struct stack_rows *rows, const struct scope *scope, sqlite3_stmt *range,
		    uint32_t first, uint32_t last, struct prec_error *err);

/* Set the first group, and zero the rest. Several loaders can add to one tree. */
struct tree_loader {
	const struct scope *scope;
	struct prec_error *err;
	struct call_tree *tree;
	bool only_labelled; /* Frames whose label is 0 are left out. */
	bool with_gaps;	    /* Needed wherever a parent is taken for a caller. */
	/* If set, it turns a LABEL_*, or what the database gives, into a label, innermost first. */
	int (*relabel)(void *context, uint32_t *label);
	void *context;

	struct stack_rows stacks, nodes;
	struct path_step *steps;
	size_t step_capacity;
	struct {
		struct scope scope;
		pthread_t thread;
		bool has_thread;
		_Atomic bool is_over;
	} ahead;
};

/*
 * A frame's label is @label, an expression on `stack_nodes`. Close the loader whether or not this
 * succeeds.
 */
int loader_open(struct tree_loader *loader, const char *label);
void loader_close(struct tree_loader *loader);

/* Call these once, around a scan of the samples that does not use the loader. */
void loader_begin_reading_ahead(struct tree_loader *loader);
void loader_end_reading_ahead(struct tree_loader *loader);

/* Such a scan, by stack_weights_scan(). The waits have few stacks, and are left for SQL to add. */
struct stack_weights *loader_weigh_samples(struct tree_loader *loader);

/* Whether there is a stack @id: 1, 0, or -1 on failure. Ids are best taken in rising order. */
int loader_has_stack(struct tree_loader *loader, uint32_t id);

/* The node at which stack @id ends; TREE_ROOT if it has no frames. */
int loader_add_stack(struct tree_loader *loader, uint64_t id, uint32_t *ret);

/* Without a tree: leave the rows of stack @id's nodes in `steps`, innermost first. */
int loader_list_stack(struct tree_loader *loader, uint64_t id, size_t *count);

/* The leaf of a wait, below the frame of its stack at @first_depth. */
int loader_add_wait(struct tree_loader *loader, uint64_t id, int first_depth, bool preempted,
		    uint32_t *ret);

/* Give one more than the largest id of @table. Ids are dense, so they can index an array. */
int count_ids(const struct scope *scope, const char *table, uint32_t *ret, struct prec_error *err);

/* Say that @id of @table is missing, or refers to what cannot be. */
int fail_damaged(const struct scope *scope, const char *table, uint64_t id, struct prec_error *err);
