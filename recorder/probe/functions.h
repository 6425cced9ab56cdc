/* Finding the functions of an ELF file by name. */
#pragma once

#include "libformat/binary/search.h"

struct found_function {
	uint64_t offset; /* In the file. */
	uint64_t size;	 /* 0 if its symbol does not say. */
	bool is_go;	 /* It keeps to Go's conventions, and not to C's. */
	bool is_global;
	bool is_exact;	/* Its symbol is the very name that was sought. */
	char label[80]; /* What tells it from others of that name. */
};

/* Set the first group of members, and zero the rest. */
struct function_search {
	const char *name;
	/* Also by the demangled name, with or without parameters, and with clones. */
	bool is_loose;
	void (*see_name)(void *context, const char *name); /* If set, it gets each that fails. */
	void *context;

	struct found_function *items; /* For the caller to free. */
	size_t count, capacity;
	bool has_indirect; /* One of that name only chooses a function at start-up. */
};

/* Open a file and bring it into memory. One that is not ELF is a fault of the command line. */
int functions_open(const char *path, struct elf_file **ret, struct prec_error *err);

/* A stripped file's debug file is searched too, if it is installed. */
int functions_find(struct elf_file *file, struct function_search *search, struct prec_error *err);

/* Add one to those found, unless it is there under another name. */
int functions_add(struct function_search *search, const struct found_function *function,
		  struct prec_error *err);
