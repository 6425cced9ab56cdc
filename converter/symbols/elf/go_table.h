/*
 * The table of functions that Go's runtime uses for its own tracebacks, from Go 1.18 on. It is
 * there even in a stripped program, and tells each function's name and the depth of its stack.
 */
#pragma once

#include "converter/symbols/base/table.h"
#include "libformat/binary/elf_file.h"

/* A zeroed table is empty. It borrows the file's bytes. */
struct go_table {
	bool present;	  /* The file is a Go program, even if its table cannot be read. */
	uint32_t count;	  /* Of functions. */
	uint64_t text;	  /* What their addresses count from. */
	uint8_t quantum;  /* The unit of steps between addresses. */
	uint8_t flags_at; /* Within a function's entry. */
	struct prec_bytes names, programs, functions;
};

struct go_frame {
	uint32_t depth;	     /* Bytes that the function has put on the stack. */
	bool is_outermost;   /* Goroutines and threads begin with it. */
	bool switches_stack; /* So its caller's frame may be elsewhere. */
};

/* Leaves the table empty unless @code is a Go program with a table of a known form. */
void go_table_open(const struct elf_file *code, struct go_table *ret);

void go_table_add_symbols(struct pool *pool, const struct go_table *go, struct symbol_table *table);

/* False if @address is not in Go code. */
bool go_table_frame(const struct go_table *go, uint64_t address, struct go_frame *ret);
