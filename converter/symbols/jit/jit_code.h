/* The functions that one process compiled at run time, as its map and jitdump files list them. */
#pragma once

#include "converter/symbols/dwarf/debug_info.h"
#include "converter/symbols/modules/names.h"

/* A larger function is taken for damage. */
#define JIT_MAX_FUNCTION_BYTES (1U << 30)

struct jit_function {
	uint64_t address, size;
	const char *name; /* In the file's bytes. */
	/* It came to be there between these, which are 0 and UINT64_MAX if nothing is known. */
	uint64_t earliest_ns, latest_ns;
	uint32_t number;   /* No other in the store has it. */
	uint32_t line_end; /* In a map: the offset after its line. */
	/* In a jitdump: the forked child that wrote it to the file that it inherited; or 0. */
	int32_t child;
	bool cut; /* From a last line that has no end. */

	/* Its entries in a jitdump's line table, and the address that they give its start. */
	struct prec_cursor lines;
	uint64_t lines_base;
	bool lines_damaged; /* It had a table, which was dropped. */

	struct prec_bytes eh_frame; /* Its unwind rules, if a jitdump has any. */
};

/* In the order of the files. */
struct jit_code {
	struct jit_function *items;
	size_t count, capacity;
};

/* These two return how many lines or records made no sense. @code borrows from the bytes. */
size_t jit_map_parse(struct pool *pool, struct prec_buf *text, struct jit_code *code);

/* How a jitdump's times compare with the recording's. */
struct jit_clock {
	bool is_monotonic;	    /* The recording's clock is the one that runtimes use. */
	const char *time_conv;	    /* To turn raw ticks into the recording's time; or NULL. */
	struct prec_bytes readings; /* Rows of struct prec_jit_clocks. */
	uint64_t mapped_ns;	    /* When the runtime mapped the file; or 0. */
};

size_t jitdump_parse(struct pool *pool, struct prec_bytes dump, struct jit_clock clock,
		     struct jit_code *code);

struct source_line jitdump_line(struct pool *pool, const struct jit_function *function,
				uint64_t address);
