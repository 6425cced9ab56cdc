#include "tools/perfq/flame/layout.h"

#include <stdlib.h>
#include <sys/param.h>

#define LEAST_WIDTH 0.5

struct placer {
	struct flame_layout *layout;
	const struct sample_weight *totals;
	bool heaviest_first;
	double scale;
};

/* Replace a node of @tree by the one of the inverted tree that has its labels in reverse. */
static int invert(struct flame_layout *layout, const struct call_tree *tree, uint32_t *node)
{
	const struct call_node *step = &tree->at[*node];

	for (*node = TREE_ROOT; step->depth; step = &tree->at[step->parent])
		if (tree_descend(&layout->inverted, node, step->label))
			return -1;
	return 0;
}

/* Give each site in which a stack ends its node in the inverted tree. */
static int invert_sites(struct flame_layout *layout, const struct flame_picture *picture,
			uint32_t *nodes)
{
	layout->tree = &layout->inverted;
	if (tree_init(&layout->inverted))
		return -1;
	for (size_t side = 0; side <= picture->diff; side++) {
		const struct profile_series *series = &picture->profile.series[side];

		for (uint32_t i = 0; i < series->rows.count; i++) {
			uint32_t site = series->rows.at[i].node;

			if (nodes[site])
				continue;
			nodes[site] = picture->nodes[site];
			if (invert(layout, &picture->tree, &nodes[site]))
				return -1;
		}
	}
	numbered_seal(&layout->inverted.set);
	return 0;
}

static int add_up(struct flame_layout *layout, const struct flame_picture *picture,
		  const uint32_t *nodes)
{
	for (size_t side = 0; side <= picture->diff; side++) {
		const struct profile_series *series = &picture->profile.series[side];
		struct sample_weight *totals = calloc(layout->tree->count, sizeof(*totals));

		layout->totals[side] = totals;
		if (!totals)
			return -1;
		for (uint32_t i = 0; i < series->rows.count; i++)
			weight_add(&totals[nodes[series->rows.at[i].node]],
				   series->rows.at[i].weight);
		tree_add_up(layout->tree, totals);
	}
	return 0;
}

static int weigh(struct flame_layout *layout, const struct flame_picture *picture)
{
	layout->tree = &picture->tree;
	if (!picture->inverted)
		return add_up(layout, picture, picture->nodes);
	uint32_t *nodes = calloc(picture->profile.tree.count, sizeof(*nodes));
	bool failed =
		!nodes || invert_sites(layout, picture, nodes) || add_up(layout, picture, nodes);

	free(nodes);
	return failed ? -1 : 0;
}

static double width_of(const struct placer *placer, uint32_t node)
{
	return (double)placer->totals[node].period * placer->scale;
}

/* By parent, so that each is placed before its children, and then from left to right. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct placer *placer = context;
	uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const struct call_node *a = &placer->layout->tree->at[i], *b = &placer->layout->tree->at[j];

	if (a->parent != b->parent)
		return a->parent < b->parent ? -1 : 1;
	if (!placer->heaviest_first)
		return i < j ? -1 : 1;
	if (placer->totals[i].period != placer->totals[j].period)
		return placer->totals[i].period > placer->totals[j].period ? -1 : 1;
	return a->label < b->label ? -1 : 1;
}

static int add_cell(struct flame_layout *layout, const struct flame_cell *cell)
{
	if (cell->width < LEAST_WIDTH)
		return 0;
	layout->rows = MAX(layout->rows, layout->tree->at[cell->node].depth + 1);
	return numbered_append(&layout->cells.set, cell, sizeof(*cell));
}

/* @order has the nodes whose parents are drawn, and @lefts has room for every node. */
static int place(const struct placer *placer, const uint32_t *order, uint32_t count, double *lefts)
{
	struct flame_layout *layout = placer->layout;
	struct flame_cell crowd = { .node = TREE_ROOT };
	double x = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t node = order[i], parent = layout->tree->at[node].parent;
		bool is_first = !i || parent != layout->tree->at[order[i - 1]].parent;
		const struct flame_cell cell = { node, .x = is_first ? lefts[parent] : x,
						 .width = width_of(placer, node) };
		bool is_wide = cell.width >= LEAST_WIDTH;

		if (is_first || is_wide) {
			if (add_cell(layout, &crowd) || add_cell(layout, &cell))
				return -1;
			crowd = (struct flame_cell){ node, true,
						     .x = cell.x + is_wide * cell.width };
		}
		if (!is_wide)
			crowd.width += cell.width;
		lefts[node] = cell.x;
		x = cell.x + cell.width;
	}
	return add_cell(layout, &crowd);
}

int flame_lay_out(struct flame_layout *layout, const struct flame_picture *picture, double width)
{
	if (weigh(layout, picture))
		return -1;
	struct placer placer = { layout, layout->totals[picture->diff],
				 .heaviest_first = picture->inverted };
	uint32_t *order = calloc(layout->tree->count, sizeof(*order)), count = 0;
	double *lefts = calloc(layout->tree->count, sizeof(*lefts));
	bool failed = !order || !lefts || add_cell(layout, &(struct flame_cell){ .width = width });

	if (!failed) {
		placer.scale = width / (double)MAX(1, placer.totals[TREE_ROOT].period);
		for (uint32_t node = TREE_ROOT + 1; node < layout->tree->count; node++)
			if (width_of(&placer, layout->tree->at[node].parent) >= LEAST_WIDTH)
				order[count++] = node;
		qsort_r(order, count, sizeof(*order), compare_nodes, &placer);
		failed = place(&placer, order, count, lefts);
	}
	free(order);
	free(lefts);
	return failed ? -1 : 0;
}

void flame_layout_free(struct flame_layout *layout)
{
	numbered_free(&layout->inverted.set);
	numbered_free(&layout->cells.set);
	free(layout->totals[0]);
	free(layout->totals[1]);
}
