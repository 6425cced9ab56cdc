/* The meanings of the numbers of interpreted frames. Each file gets those that its samples use. */
#pragma once

#include "libformat/container/writer.h"
#include "libformat/record/sample.h"

/* A zeroed one is empty. */
struct interpreted_frames {
	struct prec_buf rows, wanted;
	struct frame_row {
		size_t end;
		bool is_in_file;
	} * items; /* By their number, less 1. */
	size_t count, capacity;
};

void interpreted_deinit(struct interpreted_frames *frames);

/* Take the row of the next number. */
int interpreted_add(struct interpreted_frames *frames, struct prec_bytes row,
		    struct prec_error *err);
void interpreted_see(struct interpreted_frames *frames, const struct prec_sample *sample);
void interpreted_begin_file(struct interpreted_frames *frames);
int interpreted_flush(struct interpreted_frames *frames, struct prec_writer *writer,
		      struct prec_error *err);
