/* A flame graph, ready to be written. A failed write is left for the caller to find in @file. */
#pragma once

#include <stdio.h>

#include "tools/perfq/tree/profile.h"

struct flame_picture {
	struct profile profile;	  /* In a diff its series come in pairs: before, then after. */
	uint32_t title, subtitle; /* Texts of the profile. */
	bool diff;
	bool inverted;
	int64_t ticks; /* How many of the profile's ticks the time strip spans. */
};

/* Needs a profile that has ticks and is not inverted: the page inverts it. */
int html_write(FILE *file, struct flame_picture *picture, struct prec_error *err);

/* Draws the first series, or pair, as the profile has it. */
int svg_write(FILE *file, struct flame_picture *picture, struct prec_error *err);
