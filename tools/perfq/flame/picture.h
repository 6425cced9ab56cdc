/* A flame graph, ready to be written. A failed write is left for the caller to find in @file. */
#pragma once

#include <stdio.h>

#include "tools/perfq/tree/profile.h"

/*
 * What a box stands for: a row of `perfq top`, or of `perfq diff`, or a mark such as a gap. Texts
 * are numbers for profile_text(), and are "" where the functions of a diff's sides disagree.
 */
struct flame_function {
	struct flame_key {
		uint32_t name;
		uint32_t id;		   /* In `functions`; 0 in a diff. */
		uint32_t module, identity; /* In a diff, those that both sides have. */
	} key;
	uint32_t plain_name; /* As in `functions`. */
	uint32_t linkage_name;
	uint32_t label; /* What tells it from its namesakes, if it has any. */
	uint32_t module, file;
	uint32_t line;	/* At which interpreted code is defined. */
	uint32_t claim; /* A wait is the self time of the innermost function with the highest. */
	enum frame_kind kind;
	uint32_t place_count; /* How many of the profile's frames are in it. */
};

/* Where one of the profile's frames is: in which function, and which of its places it is. */
struct flame_place {
	uint32_t function, number;
};

struct flame_picture {
	/*
	 * In a diff its series come in pairs: before, then after. The nodes of its tree are called
	 * sites here. They keep the sides apart, and for the page the lines of a function too.
	 */
	struct profile profile;
	NUMBERED_SET(struct flame_function) functions; /* The first is the root's. */
	struct flame_place *places;		       /* By frame. */
	struct call_tree tree;			       /* Of functions, in preorder, by name. */
	uint32_t *nodes;			       /* Each site's node in that. */

	/* Texts of the profile. Warnings are for each series, and each ends in a newline. */
	uint32_t title, subtitle, filters, warnings[PROFILE_MAX_SERIES];
	bool diff;
	bool inverted;
	int64_t ticks[2]; /* How many of the profile's ticks each side lasts. */
};

/* Fill in the functions and their tree, from the profile that was loaded from @sides. */
int picture_find_functions(struct flame_picture *picture, const struct scope *sides,
			   struct prec_error *err);

/* Fill in the title, the subtitle and the filters. */
int picture_add_heading(struct flame_picture *picture, const struct scope *sides,
			const struct perfq_options *options, struct prec_error *err);

/* profile_load(), which also keeps every reason to distrust the series as its warnings. */
int picture_load_series(struct flame_picture *picture, const struct scope *side,
			struct prec_error *err);

/* Needs a profile that has ticks. */
int html_write(FILE *file, struct flame_picture *picture, struct prec_error *err);

/* Draws the first series, or pair. */
int svg_write(FILE *file, struct flame_picture *picture, struct prec_error *err);
