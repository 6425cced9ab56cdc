/* The store and its scopes, as this folder and the unwinder see them. Hold the lock to use them. */
#pragma once

#include <pthread.h>
#include <setjmp.h>

#include "converter/symbols/base/demangle.h"
#include "converter/symbols/base/pool.h"
#include "converter/symbols/symbols.h"
#include "libformat/recording/recording.h"

struct debug_dirs;
struct debuginfod;
struct kernel;
struct module;

struct sym_store {
	pthread_mutex_t lock;
	struct pool pool;
	struct sym_options options;
	struct sym_scope *scope; /* The open one; or NULL. */
	unsigned scope_count;

	struct module *last_module; /* Of the list of all. */
	struct registry modules;    /* Those for files, by identity and name. */
	struct registry binaries;   /* Those that were found, by identity alone. */
	struct debug_dirs *debug_dirs;
	struct debuginfod *debuginfod;

	/* Set this before calling libdw, which comes back here when it runs out of memory. */
	jmp_buf escape;
	char name_buffer[DEMANGLE_MAX_BYTES];
};

/* Items of one of the recording's arrays that share a key, in their order. */
struct chains {
	struct prec_map first; /* To 1 + an index. */
	uint32_t *next;
};

enum host_relation {
	HOST_UNKNOWN,
	HOST_SAME,
	HOST_OTHER,
};

struct sym_scope {
	struct sym_store *store;
	const struct prec_recording *recording;
	enum host_relation host;
	bool from_perf; /* So it holds no files of its own, and this machine's may have to do. */
	bool lists_symbols; /* For user files, as simpleperf does. */
	uint64_t end_ns;

	struct chains binaries_by_path;
	struct chains attachments_by_id, attachments_by_pid;
	struct registry modules; /* Those that end with the scope. */
	struct prec_map claimed; /* The JIT attachments that have found their process. */
	struct kernel *kernel;

	struct prec_definitions notes; /* Only its problems are used. */
	struct sym_problem *problems;
};

/* False if the store has failed, when nothing more may be done. Unlock in either case. */
bool store_lock(struct sym_store *store);

/* Returns -1, with the cause in @err, if the store has failed. */
int store_unlock(struct sym_store *store, struct prec_error *err);

/* Count a row of `problems`. */
PREC_PRINTF(4, 5)
void scope_note(struct sym_scope *scope, const char *kind, const char *subject, const char *format,
		...);

const char *scope_fact(const struct sym_scope *scope, const char *key);

/* Whether the recording was made on this machine, under the kernel release that runs now. */
bool scope_ran_on_this_kernel(const struct sym_scope *scope);

/* Append an attachment's bytes to @out. False if it is damaged. */
bool scope_read(struct sym_scope *scope, const struct prec_attachment *attachment,
		struct prec_buf *out);

/* Each gives the match after @previous, or the first if that is NULL; and NULL after the last. */
const struct prec_binary *scope_binary_at(const struct sym_scope *scope, const char *path,
					  const struct prec_binary *previous);
const struct prec_attachment *scope_attachment_with_id(const struct sym_scope *scope,
						       const struct prec_build_id *id,
						       const struct prec_attachment *previous);
const struct prec_attachment *scope_attachment_of_pid(const struct sym_scope *scope, int32_t pid,
						      const struct prec_attachment *previous);

/* In the pool; NULL if there is no id. */
const char *build_id_text(struct pool *pool, const struct prec_build_id *id);

/* Append a regular file's bytes to @out. False, with errno set, if it cannot be read. */
bool store_read_file(struct sym_store *store, const char *path, struct prec_buf *out);
