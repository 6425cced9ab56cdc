/*
 * The table of functions that Go's runtime uses for its own tracebacks, from Go 1.18 on. It is
 * there even in a stripped program, and tells names, lines, inlined calls and the stack's depth.
 */
#pragma once

#include "converter/symbols/base/table.h"
#include "libformat/binary/elf_file.h"

#define GO_INDEX_PAIR_BYTES 8

/* A zeroed table is empty. It borrows the file's bytes. */
struct go_table {
	uint32_t count;	 /* Of functions. */
	uint64_t text;	 /* What their addresses count from. */
	uint8_t quantum; /* The unit of steps between addresses. */
	bool is_1_18;	 /* Its entries are laid out as before Go 1.20. */
	struct prec_bytes names, units, files, programs, functions;
	struct prec_bytes data; /* Where the trees of inlined calls are. */
};

struct go_frame {
	uint32_t depth;	     /* Bytes that the function has put on the stack. */
	bool is_outermost;   /* Goroutines and threads begin with it. */
	bool switches_stack; /* So its caller's frame may be elsewhere. */
};

struct go_source {
	const char *inlined; /* The function's name, if it was inlined; else NULL. */
	const char *file;    /* Or NULL. */
	uint32_t line;
};

/* Leaves the table empty unless @code is a Go program with a table of a known form. */
void go_table_open(const struct elf_file *code, struct go_table *ret);

/* Whether `data` holds what the functions expect there. */
bool go_table_has_inlines(const struct go_table *go);

void go_table_add_symbols(struct pool *pool, const struct go_table *go, struct symbol_table *table);

/* False if @address is not in Go code. */
bool go_table_frame(const struct go_table *go, uint64_t address, struct go_frame *ret);

/* The frames at @address, innermost first, and how many there are: 0 outside Go code. */
size_t go_table_sources(const struct go_table *go, uint64_t address, struct go_source *ret,
			size_t room);
