/* Whether the means of two sets of runs differ by more than chance would make them. */
#pragma once

#include <stdbool.h>

/* One figure of each run. A zeroed one is empty. */
struct spread {
	double runs, mean, squares; /* The last is the sum of squared deviations. */
	double least, most;
	double samples; /* That all the figures were made of; 0 if they are exact. */
};

void spread_add(struct spread *spread, double figure, double samples);

struct verdict {
	bool is_real;
	const char *test; /* Its name; NULL where there is one run a side. */
	double chance;	  /* The test's p, for a change in the direction that was seen. */
};

struct verdict spread_compare(const struct spread *before, const struct spread *after);
