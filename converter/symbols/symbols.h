/*
 * Names for addresses. A name is right or NULL, and the module says why.
 *
 * A store lives as long as the conversion and owns every module, function and location; pointers
 * to them stay valid, and unique, until it is destroyed. A scope is the store's view of one
 * recording. Nothing is read from disk until an address in it is looked up.
 *
 * Every function may be called from any thread: they take the store's lock. Results depend on the
 * order of sym_scope_*() calls, which should be the recording's. In rare cases they also depend on
 * which module or name is met first, so all threads but one should only look ahead.
 *
 * Functions that return int give 0, or -1 with the cause in @err. A file that is absent or damaged
 * is no error: it shows in the module's status. Texts are raw bytes, not yet valid UTF-8.
 */
#pragma once

#include "converter/symbols/modules/names.h"

struct prec_definitions;
struct prec_error;
struct prec_record;
struct prec_recording;
struct sym_scope;
struct sym_store;

/* Fails if a file or folder that the options name cannot be used. */
int sym_store_create(const struct sym_options *options, struct sym_store **ret,
		     struct prec_error *err);
void sym_store_destroy(struct sym_store *store);

/* Say that the next recording has no kernel symbols, so that this machine's are read meanwhile. */
void sym_store_expect_kernel(struct sym_store *store);

/*
 * Begin a recording that has been surveyed. It must stay open until sym_scope_end(), and only one
 * scope is open at a time. Look a module up only while a scope that bound it is open.
 */
int sym_scope_begin(struct sym_store *store, const struct prec_recording *recording,
		    struct sym_scope **ret, struct prec_error *err);
void sym_scope_end(struct sym_scope *scope);

/*
 * While a thread looks ahead, it does nothing whose order could matter: it gets the locations that
 * are known already, and the code and the unwind rules of open modules, and can read ahead. Every
 * other call fails, and can be repeated in its turn.
 */
void sym_look_ahead(bool is_ahead);

/* Read the DWARF that sym_locate() will need for this. Any number of threads can do so at once. */
void sym_read_ahead(struct sym_module *module, uint64_t offset, bool is_return);

/* What an MMAP or MMAP2 record says by itself. It borrows from the record. */
struct sym_mapping sym_mapping_of(const struct prec_record *record);

/* Call it for every MMAP and MMAP2, the kernel's included. It is cheap. */
int sym_scope_bind(struct sym_scope *scope, const struct sym_mapping *mapping,
		   struct sym_binding *ret, struct prec_error *err);

/* For a KSYMBOL record that registers code; treat the result as a kernel mapping. */
int sym_scope_bind_ksymbol(struct sym_scope *scope, const char *name, uint64_t address,
			   uint64_t size, struct sym_binding *ret, struct prec_error *err);

/*
 * For the addresses of an earlier conversion, whose module had the path and build id (or "") of
 * @stored, and its layout. The result's detail is settled, by any servers too.
 */
int sym_scope_bind_stored(struct sym_scope *scope, const struct sym_module *stored,
			  struct sym_binding *ret, struct prec_error *err);

/* For a host kernel address that no mapping covers. The module is never NULL. */
int sym_scope_bind_kernel_address(struct sym_scope *scope, uint64_t address,
				  struct sym_binding *ret, struct prec_error *err);

/* The interpreted frame of that number; NULL if the recording does not have it. */
int sym_scope_interpreted(struct sym_scope *scope, uint64_t number, const struct sym_location **ret,
			  struct prec_error *err);

/*
 * Move what look-ups have had to put up with (inferred sizes, ambiguous JIT names, missing .dwo
 * files, debuginfod's deadline) into the problems of @ret, in a fixed order. The caller frees it.
 */
void sym_scope_take_problems(struct sym_scope *scope, struct prec_definitions *ret);

/* Settle the status of a module in which nothing was looked up. It never uses the network. */
int sym_module_load(struct sym_module *module, struct prec_error *err);

/*
 * Say that an address in it will soon be looked up, so that its files are read meanwhile. If that
 * @is_certain it is opened now, which lets in the threads that look ahead.
 */
int sym_module_expect(struct sym_module *module, bool is_certain, struct prec_error *err);

/* Settle it, by any servers too, and visit the files that its names would be read from. */
int sym_module_outside_files(struct sym_module *module, sym_file_visitor *visit, void *context,
			     struct prec_error *err);

/*
 * Name @offset, which is an address less its binding's bias. With @is_return the names and lines
 * are those of the call before it. @time_ns matters only to JIT code. Each distinct place is
 * resolved once, and gives the same object from then on.
 */
int sym_locate(struct sym_module *module, uint64_t offset, bool is_return, uint64_t time_ns,
	       const struct sym_location **ret, struct prec_error *err);

/*
 * A location that `has_choices` is of several functions. Replace it by that of the one that ran, if
 * the process's ABI or the call at @caller, which may be NULL, shows which.
 */
int sym_choose(const struct sym_location **location, const struct sym_location *caller,
	       bool is_32_bit, struct prec_error *err);

/* Correct *@ret by the DWARF of @function, whose entry is probed at @offset. */
int sym_signature(struct sym_module *module, uint64_t offset, const struct sym_function *function,
		  struct sym_signature *ret, struct prec_error *err);

/* The variable that lies @distance bytes above the code at @offset. */
int sym_variable(struct sym_module *module, uint64_t offset, uint64_t distance,
		 struct sym_variable *ret, struct prec_error *err);

/* The code at @offset, from the file that gives the names. */
int sym_code(struct sym_module *module, uint64_t offset, struct sym_code *ret,
	     struct prec_error *err);

/* Of a function that has been located in this scope. */
int sym_body(const struct sym_function *function, bool with_targets, struct sym_body *body,
	     struct prec_error *err);

/* The text of `modules.symbol_status`. */
const char *sym_status_name(enum sym_status status);
