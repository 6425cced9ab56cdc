#include "tools/perfq/tree/tree.h"

#include <stdlib.h>

/* The root gets a parent that no node has, so that no child is taken for it. */
int tree_init(struct call_tree *tree)
{
	const struct call_node root = { .parent = UINT32_MAX };

	return numbered_append(&tree->set, &root, sizeof(root));
}

/* Most nodes come right after their parents, and are found there without the index. */
int tree_descend(struct call_tree *tree, uint32_t *node, uint32_t label)
{
	const struct call_node child = { *node, label, tree->at[*node].depth + 1 };

	if (child.depth > tree->max_depth)
		tree->max_depth = child.depth;
	*node = tree->keeps_twins ? tree->count : *node + 1;
	if (*node == tree->count)
		return numbered_append(&tree->set, &child, sizeof(child));
	if (tree->at[*node].parent == child.parent && tree->at[*node].label == label)
		return 0;
	return numbered_add(tree, &child, offsetof(struct call_node, depth), node);
}

void tree_add_up(const struct call_tree *tree, struct sample_weight *weights)
{
	for (uint32_t node = tree->count - 1; node > TREE_ROOT; node--)
		weight_add(&weights[tree->at[node].parent], weights[node]);
}

struct subtree {
	uint32_t size;	 /* How many nodes are below its top. */
	uint32_t placed; /* How many of those have their place. */
};

/* The nodes but the root, in the order of their @labels; or NULL. */
static uint32_t *list_by_label(const struct call_tree *tree, const uint32_t *labels,
			       uint32_t label_count)
{
	uint32_t *ends = calloc(label_count, sizeof(*ends));
	uint32_t *nodes = ends ? prec_large_calloc(tree->count, sizeof(*nodes)) : NULL;

	for (uint32_t node = TREE_ROOT + 1; nodes && node < tree->count; node++)
		ends[tree->at[node].label]++;
	for (uint32_t i = 1; nodes && i < label_count; i++)
		ends[labels[i]] += ends[labels[i - 1]];
	for (uint32_t node = tree->count - 1; nodes && node > TREE_ROOT; node--)
		nodes[--ends[tree->at[node].label]] = node;
	free(ends);
	return nodes;
}

/* Give each node its distance from its parent in preorder. */
static int place_siblings(const struct call_tree *tree, const uint32_t *labels,
			  uint32_t label_count, uint32_t *places)
{
	struct subtree *subtrees = prec_large_calloc(tree->count, sizeof(*subtrees));
	uint32_t *nodes = subtrees ? list_by_label(tree, labels, label_count) : NULL;
	int result = nodes ? 0 : -1;

	for (uint32_t node = tree->count - 1; !result && node > TREE_ROOT; node--)
		subtrees[tree->at[node].parent].size += 1 + subtrees[node].size;
	for (uint32_t i = 0; !result && i < tree->count - 1; i++) {
		struct subtree *parent = &subtrees[tree->at[nodes[i]].parent];

		places[nodes[i]] = 1 + parent->placed;
		parent->placed += 1 + subtrees[nodes[i]].size;
	}
	prec_large_free(subtrees);
	prec_large_free(nodes);
	return result;
}

uint32_t *tree_sort(struct call_tree *tree, const uint32_t *labels, uint32_t label_count)
{
	numbered_seal(&tree->set);
	uint32_t *places = calloc(tree->count, sizeof(*places));
	bool failed = !places || place_siblings(tree, labels, label_count, places);
	struct call_node *sorted = failed ? NULL : prec_large_calloc(tree->count, sizeof(*sorted));

	if (!sorted) {
		free(places);
		return NULL;
	}
	for (uint32_t node = TREE_ROOT + 1; node < tree->count; node++) {
		struct call_node moved = tree->at[node];

		moved.parent = places[moved.parent];
		places[node] += moved.parent;
		sorted[places[node]] = moved;
	}
	prec_large_free(tree->at);
	tree->at = sorted;
	return places;
}

uint32_t tree_path(const struct call_tree *tree, uint32_t node, uint32_t *path)
{
	for (uint32_t at = node; at != TREE_ROOT; at = tree->at[at].parent)
		path[tree->at[at].depth - 1] = at;
	return tree->at[node].depth;
}
