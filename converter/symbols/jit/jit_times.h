/* When each function of a JIT file came to be there, on the recording's clock. */
#pragma once

#include "converter/symbols/jit/jit_code.h"

/*
 * Date @count lines of a map by the rows of its @growth. False if those show that the runtime
 * holds lines back.
 */
bool jit_map_date(struct prec_bytes text, struct prec_bytes growth, struct jit_function *lines,
		  size_t count);

/* What a jitdump says of its clock. */
struct jitdump_header {
	uint64_t stamp;
	bool has_ticks; /* The CPU's own, and not CLOCK_MONOTONIC. */
	bool is_v8;
};

/* Date @count functions, at least one, whose `earliest_ns` holds the jitdump's own stamp. */
void jitdump_date(const struct jitdump_header *header, const struct jit_clock *clock,
		  struct jit_function *functions, size_t count);
