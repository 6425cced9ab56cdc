/*
 * The call tree, in which every report, picture and export adds up stacks. A node is a path of
 * labels from the root. What a label stands for is up to whoever loads the tree: see loader.h.
 */
#pragma once

#include "tools/perfq/tree/numbered.h"

#define TREE_ROOT 0 /* The root's number. Its label is 0. */

struct call_node {
	uint32_t parent; /* Its number is the lower. */
	uint32_t label;
	uint32_t depth; /* The root's is 0. */
};

/* Zero it, call tree_init(), and in the end numbered_free(). */
struct call_tree {
	NUMBERED_SET(struct call_node);
	uint32_t max_depth;
	bool keeps_twins; /* Siblings with one label stay apart, which saves looking for them. */
};

/* Unsigned, so that the sums of a damaged database wrap. */
struct sample_weight {
	uint64_t samples, period;
};

static inline void weight_add(struct sample_weight *sum, struct sample_weight more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

/* These fail only if memory runs out. */
int tree_init(struct call_tree *tree);

/* Move *@node to its child that has @label, which is added if it is new. */
int tree_descend(struct call_tree *tree, uint32_t *node, uint32_t label);

/* Turn each node's own weight into that of it and all below it. */
void tree_add_up(const struct call_tree *tree, struct sample_weight *weights);

/*
 * Renumber the nodes in preorder, with siblings in the order of @labels, which lists all those
 * below @label_count. Returns each node's new number, to free(). No node can be added afterwards.
 */
uint32_t *tree_sort(struct call_tree *tree, const uint32_t *labels, uint32_t label_count);

/* Fill @path, which has room for max_depth, from the root's child to @node. Returns how many. */
uint32_t tree_path(const struct call_tree *tree, uint32_t node, uint32_t *path);
