/*
 * Gives the frames of one stack at a time, for the exports that stream their rows. A frame is
 * looked up once, so memory is in proportion to the distinct frames and stacks, and not to the
 * rows.
 */
#pragma once

#include "libformat/base/map.h"
#include "tools/perfq/tree/loader.h"

/* A frame of the database, or a mark such as [gap]. */
struct export_frame {
	const char *name;   /* As reports show it. */
	const char *module; /* This and `path` are NULL outside every mapping. */
	const char *path;
	int64_t function_id; /* Marks have numbers of their own, below 0. */
	uint64_t address;
	uint64_t offset; /* From the start of the real function; 0 if that is not known. */
	bool is_nameless, is_inlined;
};

struct stack_reader {
	const struct export_frame **frames; /* Of the latest stack, innermost first. */
	size_t count, capacity;		    /* A stack has at least one. */

	struct tree_loader loader;
	sqlite3_stmt *lookup;
	struct export_frame **known; /* By id. */
	uint32_t known_count;
	struct prec_intern texts;
};

/* Call stack_reader_close() whether or not this succeeds. Later failures go to @err too. */
int stack_reader_open(struct stack_reader *reader, const struct scope *scope,
		      struct prec_error *err);
void stack_reader_close(struct stack_reader *reader);

int stack_reader_read(struct stack_reader *reader, uint64_t stack_id);

/* As loader_add_wait(): the frames from @first_depth on, below [blocked] or [preempted]. */
int stack_reader_read_wait(struct stack_reader *reader, uint64_t stack_id, int first_depth,
			   bool preempted);
