/*
 * Names for addresses. A name is right or NULL, and the module says why.
 *
 * A store lives as long as the conversion and owns every module, function and location; pointers
 * to them stay valid, and unique, until it is destroyed. A scope is the store's view of one
 * recording. Nothing is read from disk until an address in it is looked up.
 *
 * Every function may be called from any thread: they share one lock. Results do not depend on the
 * order of look-ups, only on the order of sym_scope_*() calls, which should be the recording's.
 *
 * Functions that return int give 0, or -1 with the cause in @err. A file that is absent or damaged
 * is no error: it shows in the module's status. Texts are raw bytes, not yet valid UTF-8.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct prec_error;
struct prec_recording;
struct sym_scope;
struct sym_store;

#define SYM_DEFAULT_DEBUGINFOD_SECONDS 60

/* Zero selects each default. The strings must outlive the store. */
struct sym_options {
	const char *symfs;	       /* --symfs DIR: the target's root, in place of ours. */
	const char *const *debug_dirs; /* --debug-dir DIR, repeatable: any layout. */
	size_t debug_dir_count;
	const char *kallsyms;	     /* --kallsyms FILE */
	const char *vmlinux;	     /* --vmlinux FILE */
	bool no_inline;		     /* --no-inline */
	bool no_lines;		     /* --no-lines */
	bool debuginfod;	     /* --debuginfod: ask the servers in DEBUGINFOD_URLS. */
	unsigned debuginfod_seconds; /* --debuginfod-timeout SECONDS: for all requests together. */
};

enum sym_kind {
	SYM_KIND_FILE,
	SYM_KIND_VDSO,
	SYM_KIND_JIT, /* Its names depend on the time: do not cache them by address alone. */
	SYM_KIND_KERNEL,
	SYM_KIND_KERNEL_MODULE,
	SYM_KIND_KSYMBOL, /* One BPF program or trampoline. */
};

enum sym_status {
	SYM_STATUS_OK,
	SYM_STATUS_UNVERIFIED, /* Named, from a file that no build id vouches for. */
	SYM_STATUS_STRIPPED,   /* The right file, but with exported names at most. */
	SYM_STATUS_MISSING,
	SYM_STATUS_MISMATCH, /* Only a different build was found. */
};

/*
 * Binaries are shared between processes and recordings. Kernels and JIT code
 * get new objects in each scope, which may equal earlier ones in every column.
 */
struct sym_module {
	enum sym_kind kind;
	const char *name;     /* Base name, "[kernel]", "[vdso]", "[jit]", "[bpf]" or "[MODULE]". */
	const char *path;     /* As first mapped, without " (deleted)"; or NULL. */
	const char *build_id; /* Hex, as the recording has it; or NULL. */

	/* Final once sym_module_load() or sym_locate() has returned for this module. */
	enum sym_status status;
	const char *source; /* Where the names came from; or NULL. */
	const char *reason; /* Unless the status is OK: why, and the remedy. */
};

/* It never changes. Inlined copies share their function's object. */
struct sym_function {
	struct sym_module *module;
	const char *name;	  /* Demangled. NULL for nameless code. */
	const char *linkage_name; /* As in the symbol table. NULL for nameless code. */
	const char *file;	  /* Where it is defined; or NULL. */
	uint64_t address, size;
	bool has_range; /* False if only ever inlined, and for a module's nameless remainder. */
	bool inferred;	/* Its symbol has no size, so its end is a guess. */
	bool ambiguous; /* A JIT map, or folding, gives its addresses to others too. */
};

struct sym_frame {
	struct sym_function *function; /* Never NULL. */
	const char *file;	       /* Or NULL. Equal texts are the same pointer. */
	uint32_t line;		       /* Or 0. */
};

/* What is at an address: frames[0] is the innermost, and all but the last are inlined. */
struct sym_location {
	uint64_t address; /* The module's own; for a caller, still the return address. */
	uint32_t frame_count;
	uint32_t number; /* Counts from 0, in the order of look-ups: an index for side tables. */
	struct sym_frame frames[];
};

/* A mapping as its record describes it. Whatever the record lacks is zero. */
struct sym_mapping {
	const char *path;
	uint64_t address, size, file_offset;
	const uint8_t *build_id;
	size_t build_id_size;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint64_t time_ns;
	int32_t pid;
	uint64_t process_start_ns; /* Of the process image: tells apart the holders of one pid. */
	bool kernel;
	bool data; /* Not executable. */
};

/*
 * What a mapping holds. An address in it is looked up as `address - bias`, which stays true when
 * the mapping is split or inherited. (For SYM_KIND_JIT, bind again with the child's pid.)
 */
struct sym_binding {
	struct sym_module *module; /* NULL for anonymous data. */
	uint64_t bias;
};

struct sym_problem {
	const char *kind, *subject, *message;
	uint64_t count;
};

/* Fails if a file or folder that the options name cannot be used. */
int sym_store_create(const struct sym_options *options, struct sym_store **ret,
		     struct prec_error *err);
void sym_store_destroy(struct sym_store *store);

/*
 * Begin a recording that has been surveyed. It must stay open until sym_scope_end(), and only one
 * scope is open at a time. Look a module up only while a scope that bound it is open.
 */
int sym_scope_begin(struct sym_store *store, const struct prec_recording *recording,
		    struct sym_scope **ret, struct prec_error *err);
void sym_scope_end(struct sym_scope *scope);

/* Call it for every MMAP and MMAP2, the kernel's included. It is cheap. */
int sym_scope_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
		   struct sym_binding *ret, struct prec_error *err);

/* For a KSYMBOL record that registers code; treat the result as a kernel mapping. */
int sym_scope_bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t address,
			   uint64_t size, struct sym_binding *ret, struct prec_error *err);

/* For a host kernel address that no mapping covers. The module is never NULL. */
int sym_scope_bind_kernel_address(struct sym_scope *scope, uint64_t address,
				  struct sym_binding *ret, struct prec_error *err);

/*
 * What look-ups in this scope had to put up with (inferred sizes, ambiguous JIT names, missing
 * .dwo files, debuginfod's deadline), in a fixed order. Valid until the scope ends.
 */
const struct sym_problem *sym_scope_problems(struct sym_scope *scope, size_t *count);

/* Settle the status of a module in which nothing was looked up. It never uses the network. */
int sym_module_load(struct sym_module *module, struct prec_error *err);

/*
 * Name @offset, which is an address less its binding's bias. With @is_return the names and lines
 * are those of the call before it. @time_ns matters only to JIT code. Each distinct place is
 * resolved once, and gives the same object from then on.
 */
int sym_locate(struct sym_module *module, uint64_t offset, bool is_return, uint64_t time_ns,
	       const struct sym_location **ret, struct prec_error *err);

/* The text of `modules.symbol_status`. */
const char *sym_status_name(enum sym_status status);
