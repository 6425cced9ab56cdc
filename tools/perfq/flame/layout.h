/* Where the boxes of the still picture go, by the rules of page/tree.js and page/graph.js. */
#pragma once

#include "tools/perfq/flame/picture.h"

struct flame_cell {
	uint32_t node;
	bool is_crowd; /* It stands for neighbours that are each too narrow; `node` is one. */
	double x, width;
};

struct flame_layout {
	const struct call_tree *tree; /* The picture's, or the next. */
	struct call_tree inverted;
	struct sample_weight *totals[2]; /* For each side, by node. The last gives the widths. */
	NUMBERED_SET(struct flame_cell) cells;
	uint32_t rows;
};

/* Zero @layout first, and free it whatever the result. Fails only if memory runs out. */
int flame_lay_out(struct flame_layout *layout, const struct flame_picture *picture, double width);
void flame_layout_free(struct flame_layout *layout);
