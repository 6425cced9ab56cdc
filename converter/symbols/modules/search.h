/* The search of libformat/binary for a scope, and what only the converter adds to it. */
#pragma once

#include "converter/symbols/modules/binary.h"
#include "converter/symbols/modules/store.h"

/* The path is in the pool, or NULL on failure. The segments are still the recording's. */
void identity_of_mapping(struct sym_scope *scope, const struct sym_mapping *mapping,
			 struct file_identity *ret);

/* Look in the recording and on this machine, until the code and its DWARF are both found. */
void search_locally(struct sym_scope *scope, const struct file_identity *identity,
		    struct binary *binary);

/* With --debuginfod, ask for whatever is still lacking. */
void search_servers(struct sym_scope *scope, const struct file_identity *identity,
		    struct binary *binary);

/* The dwz file that @referrer's DWARF needs; or NULL. */
struct elf_file *search_shared_dwarf(struct sym_scope *scope, const struct file_identity *identity,
				     const struct elf_file *referrer);

/* A package of split DWARF is attached under this name, with search_package_key() as its inode. */
#define DWARF_PACKAGE_NAME ".dwp"

static inline uint64_t search_package_key(const struct file_identity *identity)
{
	return prec_load64(identity->file.build_id.bytes, false) ^ identity->file.digest;
}

/* A descriptor of the recording's .dwo file or package, until the next call; or -1. */
int search_split_dwarf(struct sym_scope *scope, const struct file_identity *identity,
		       const char *name, uint64_t id);
