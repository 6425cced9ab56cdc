/*
 * Recordings into a database. The reader's threads load and decode blocks; the calling thread
 * takes each record through the machine and, once the queue's workers have unwound it, through the
 * commit; the writer's thread stores the rows.
 */
#pragma once

#include "converter/ids/conversion.h"
#include "converter/options.h"
#include "converter/renaming/renaming.h"
#include "converter/tables/database.h"

struct pipeline {
	const struct convert_options *options;
	struct sym_store *symbols;
	struct conversion_output output;
	struct renaming renaming;
};

/* Close it even if this fails. */
int pipeline_open(struct pipeline *pipeline, const struct convert_options *options,
		  struct prec_error *err);

/* Add each recording in the input at @path. */
int pipeline_add_input(struct pipeline *pipeline, const char *path, struct prec_error *err);

/* Give the database its name, and tell its size. */
int pipeline_commit(struct pipeline *pipeline, uint64_t *size, struct prec_error *err);
void pipeline_close(struct pipeline *pipeline);
