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
