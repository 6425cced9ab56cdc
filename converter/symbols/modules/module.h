/* A module from the inside. Hold the store's lock to use one, or see module_open_cfi(). */
#pragma once

#include "converter/symbols/modules/binary.h"
#include "converter/symbols/modules/store.h"

#define SUPPLY_IT "supply it with --debug-dir, --symfs or --debuginfod"

struct jit;
struct module;

/* What files, kernels and JIT code each do in their own way. Any may be NULL. */
struct module_ops {
	void (*load)(struct module *module);
	void (*fetch)(struct module *module);
	void (*release)(struct module *module);
};

struct module {
	struct sym_module public;
	const struct module_ops *ops;
	struct sym_store *store;
	struct module *previous;
	struct file_identity identity;
	struct code_layout layout; /* For a file. */
	const char *binary_key;	   /* Equal for modules that can share a binary; or NULL. */
	uint64_t shift;		   /* For kernel code: the offset of its address 0. */
	uint64_t size;		   /* For a kernel module: of its mapping, if it has one. */

	bool loaded, fetched, opened;
	_Atomic bool cfi_opened;
	struct binary *binary; /* NULL for JIT code. */
	struct jit *jit;

	struct prec_map locations[2]; /* By is_return, then by offset. */
	/* Likewise, under the lock for rules. JIT code's are by function too, under the store's. */
	struct prec_map rules[2];
	struct prec_map jit_locations; /* By what was found, the address and is_return. */
	struct prec_map chosen;	       /* Locations, by the doubtful one's number and a symbol. */
	struct prec_map callees;       /* Names, by the number of the location that calls them. */
	struct prec_map functions; /* By their symbol, their range, or for JIT code their name. */
	struct prec_map doubts;	   /* Functions that stand for several, by the first symbol. */
	struct prec_map by_entry;  /* By their DWARF entry. */
	struct registry named;	   /* Those that have no code of their own, by name and file. */
	struct sym_function *remainder;
};

static inline struct module *module_of(struct sym_module *module)
{
	return (struct module *)module;
}

/* The texts are copied. NULL on failure. */
struct module *module_create(struct sym_store *store, const struct module_ops *ops,
			     enum sym_kind kind, const char *name, const char *path);

/* Free all that look-ups need. What has been handed out stays valid. */
void module_release(struct module *module);

/* Find its files on this machine, and settle its status. */
void module_load(struct module *module);

/* Also have its DWARF unpacked, by another thread. */
void module_expect(struct module *module);

/* Also ask any servers. False on failure, as is the next. */
bool module_fetch(struct module *module);

/* Also read the symbols. */
bool module_open(struct module *module);

/*
 * As store_lock(), for work that gives the same in any order once the module is open, such as
 * reading its code. From then on, a thread that looks ahead is let in too.
 */
bool module_lock(struct module *module);

/*
 * Open it as far as its unwind rules, which takes the store's lock the first time. After that, the
 * lock for rules is enough to read those, its code and its symbols by address.
 */
int module_open_cfi(struct module *module, struct prec_error *err);

/* The demangled name, in the pool. NULL stays NULL. */
const char *module_readable_name(struct module *module, const char *linkage_name);

/* Find any dwz file that its DWARF needs. False, with a note, if that is missing. */
bool module_find_shared_dwarf(struct module *module);

/* NULL if it has no DWARF, or the options want none. */
struct debug_info *module_debug_info(struct module *module);

/* The same for a thread that looks ahead, which seeks no file and notes no problem. */
struct debug_info *module_debug_info_ahead(struct module *module);

/* False, with @ret = @offset, if the offset is in no known segment. */
bool module_address(const struct module *module, uint64_t offset, uint64_t *ret);

/* Set the status, with the reason unless it is OK. */
void module_settle(struct module *module, enum sym_status status, const char *source,
		   const char *reason);
