/* Finding a build's files. A file whose build id differs is never used. */
#pragma once

#include "converter/symbols/modules/binary.h"
#include "converter/symbols/modules/identity.h"

#define VDSO_PATH "[vdso]"

/* Look in the recording and on this machine, until the code and its DWARF are both found. */
void search_locally(struct sym_scope *scope, const struct identity *identity,
		    struct binary *binary);

/* Take the file at the target's @path, under --symfs or here, if it is that build. */
void search_target_path(struct sym_scope *scope, const struct identity *identity,
			struct binary *binary, const char *path);

/* With --debuginfod, ask for whatever is still lacking. */
void search_servers(struct sym_scope *scope, const struct identity *identity,
		    struct binary *binary);

/* The dwz file that @referrer's DWARF needs; or NULL. */
struct elf_file *search_shared_dwarf(struct sym_scope *scope, const struct elf_file *referrer,
				     const char *path, const struct prec_build_id *id);

/* Where perf's build-id cache would keep the file of this @kind, such as "kallsyms"; or NULL. */
const char *search_perf_cache(struct pool *pool, const struct prec_build_id *id, const char *kind);
