/* The means of the runs of -r, and how far they can be trusted, as perf stat gives them. */
#pragma once

#include "recorder/stat/table.h"

/* A zeroed one has no runs. Free `rows`. */
struct stat_means {
	/* Their times and values are sums, and `spread` is of squares. The last is the time. */
	struct stat_row *rows;
	size_t row_count, runs;
};

int means_add(struct stat_means *means, const struct stat_table *run, struct prec_error *err);

/* It can be called once, after the last run. @table borrows the rows. */
void means_fill_table(struct stat_means *means, struct stat_table *table);
