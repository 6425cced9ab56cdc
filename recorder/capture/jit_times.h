/* What dates a runtime's code: when its map grew, and how its clocks stand to the recording's. */
#pragma once

#include <time.h>

#include "recorder/capture/tail.h"

/* An attachment that gets rows. A zeroed one is not attached yet. */
struct row_attachment {
	uint32_t number;
	bool is_attached;
};

/* To begin, zero it and set the first. */
struct map_growth {
	uint64_t looked_ns;  /* The map had no more than the rows say at this time. */
	unsigned generation; /* The tail's. */
	struct prec_jit_growth *rows;
	size_t count, capacity;
	/* The process lived on after so many. The others may be its last words, and are not stored.
	 */
	size_t confirmed;
	size_t copied;
	struct row_attachment attachment;
};

/* Note any growth of the map of process @pid. */
int growth_look(struct map_growth *growth, const struct file_tail *map, pid_t pid,
		struct prec_error *err);

/* Append the rows that are new, once the map has been copied. @info is the map's. */
int growth_copy(struct map_growth *growth, const struct file_tail *map, struct prec_writer *writer,
		struct prec_attachment_info info, struct prec_error *err);

/* Begin again, for a new recording. */
void growth_rewind(struct map_growth *growth);

/* Make one row of those that no sample after @watermark needs apart. */
void growth_advance(struct map_growth *growth, uint64_t watermark);

struct jit_readings {
	bool knows_offset;
	uint64_t offset; /* Of the process's CLOCK_MONOTONIC. */
	struct prec_jit_clocks last;
	struct row_attachment attachment;
};

void readings_begin(struct jit_readings *readings, pid_t pid);

/* Append a reading of this instant. */
int readings_copy(struct jit_readings *readings, struct prec_writer *writer,
		  struct prec_attachment_info info, struct prec_error *err);

/* From which process a child has its code, and since when. Its fork may be in an earlier file. */
struct jit_origin {
	uint64_t row[2]; /* 0 if it was not forked. */
	struct row_attachment attachment;
};

/* Attach it, unless the file has it. */
int origin_copy(struct jit_origin *origin, struct prec_writer *writer,
		struct prec_attachment_info info, struct prec_error *err);
