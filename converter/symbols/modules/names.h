/* What the symbol store takes and hands out. symbols.h has the functions, and the rules. */
#pragma once

#include "converter/symbols/base/signature.h"
#include "libformat/base/bytes.h"
#include "libformat/base/error.h"
#include "libformat/recording/attachment.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYM_DEFAULT_DEBUGINFOD_SECONDS 60

/* JIT code is followed through so many forks. */
#define SYM_MAX_ANCESTORS 16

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
	unsigned threads;	     /* That may read files beside the callers'. */
};

enum sym_kind {
	SYM_KIND_FILE,
	SYM_KIND_VDSO,
	SYM_KIND_JIT, /* Its names depend on the time: do not cache them by address alone. */
	SYM_KIND_KERNEL,
	SYM_KIND_KERNEL_MODULE,
	SYM_KIND_KSYMBOL,     /* One BPF program or trampoline. */
	SYM_KIND_INTERPRETED, /* The functions of one language. They are in no mapping. */
};

enum sym_status {
	SYM_STATUS_OK,
	SYM_STATUS_UNVERIFIED, /* Named, from a file that no build id vouches for. */
	SYM_STATUS_STRIPPED,   /* The right file, but with exported names at most. */
	SYM_STATUS_MISSING,
	SYM_STATUS_MISMATCH, /* Only a different build was found. */
};

/* How much a module's files tell of its code. Each tells more than those before it. */
enum sym_detail {
	SYM_DETAIL_NONE,
	SYM_DETAIL_EXTENTS, /* Where functions begin and end, and the names of exported ones. */
	SYM_DETAIL_NAMES,
	SYM_DETAIL_DWARF, /* But not the code, which has the PLT stubs. */
	SYM_DETAIL_ALL,	  /* Or there is no way to learn more later. */
};

/*
 * What the addresses of a module's locations mean, so that they can be looked up again when more is
 * known. They are those of a segment of code if it `is_placed`, and else offsets in a mapping.
 */
struct sym_layout {
	bool is_placed;
	uint64_t address, size, file_offset;
	uint64_t digest; /* Of the code, where there is no build id. */
};

/*
 * Binaries are shared between processes and recordings. Kernels and JIT code get new objects in
 * each scope, which may equal earlier ones in every member.
 */
struct sym_module {
	enum sym_kind kind;
	const char *name;     /* Base name, "[kernel]", "[vdso]", "[jit]", "[bpf]" or "[MODULE]". */
	const char *path;     /* As first mapped, without " (deleted)"; or NULL. */
	const char *build_id; /* Hex, as the recording has it; or NULL. */
	bool is_program;      /* A process began with it. */

	/* Final once sym_module_load() or sym_locate() has returned for this module. */
	enum sym_status status;
	const char *source; /* Where the names came from; or NULL. */
	const char *reason; /* Unless the status is OK: why, and the remedy. */
	enum sym_detail detail;
	struct sym_layout layout; /* Unless the detail is SYM_DETAIL_ALL. */

	_Atomic bool reads_ahead; /* It is open, and has DWARF for other threads to read. */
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
	bool ambiguous; /* Its code is that of others too, or it stands for several. */
};

struct sym_frame {
	struct sym_function *function; /* Never NULL. */
	const char *file;	       /* Or NULL. Equal texts are the same pointer. */
	uint32_t line;		       /* Or 0. */
};

/* What is at an address: frames[0] is the innermost, and all but the last are inlined. */
struct sym_location {
	uint64_t address; /* The module's own; for a caller, still the return address. */
	const char *tier; /* Of the runtime's compiler that made the code; or NULL. */
	uint16_t frame_count;
	bool has_choices; /* See sym_choose(). */
	uint32_t number;  /* Counts from 0, in the order of look-ups: an index for side tables. */
	_Atomic(const struct place *) place; /* The store leaves it NULL, for its user to set. */
	struct sym_frame frames[];
};

static inline struct sym_function *sym_real_function(const struct sym_location *location)
{
	return location->frames[location->frame_count - 1].function;
}

struct sym_variable {
	const char *name; /* Demangled; or NULL. */
	uint64_t offset;  /* Within it. */
};

/* It lasts as long as the scope. */
struct sym_code {
	struct prec_bytes bytes;  /* To the end of their segment; empty if they are not known. */
	const char *reason;	  /* Why they are not, and the remedy. */
	uint64_t before, left;	  /* Bytes of the function around them; both 0 if none is known. */
	const char *linkage_name; /* Of that function; or NULL. */
};

/* What a listing of a function needs. A zeroed one can be filled many times; free its arrays. */
struct sym_body {
	uint16_t machine;	/* ELF's. */
	struct prec_bytes code; /* Empty if it is not at hand. It lasts as long as the scope. */
	struct sym_line {
		uint64_t offset; /* From which it holds. */
		const char *file;
		uint32_t line;
	} * lines;
	struct sym_target {
		uint64_t offset; /* Of a call or a jump to the start of another function. */
		const char *name;
	} * targets;
	size_t line_count, line_capacity, target_count, target_capacity;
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
	/* For JIT code that the process got by a fork: whose it was, and when. */
	struct sym_module *inherited;
	uint64_t inherited_ns;
	bool was_jit;  /* It begins where the process had JIT code, as after mprotect(). */
	bool is_first; /* It has mapped no file as code before. */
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

/* A file that the recording does not hold, and what it would be as an attachment. */
struct sym_outside_file {
	struct prec_attachment_info info;
	const char *source;
	struct prec_bytes contents; /* If they are empty, `source` is the path to read. */
};

/* Returns 0, or -1 with @err filled in. The file lasts only for the call. */
typedef int sym_file_visitor(void *context, const struct sym_outside_file *file,
			     struct prec_error *err);
