/* The store and its scopes, as this folder and the unwinder see them. Hold `lock` to use them. */
#pragma once

#include <pthread.h>

#include "converter/symbols/base/pool.h"
#include "converter/symbols/modules/names.h"
#include "libformat/binary/demangle.h"
#include "libformat/binary/search.h"

struct debuginfod;
struct kernel;
struct module;
struct running_list;

struct sym_store {
	pthread_mutex_t lock;
	struct pool pool;
	struct sym_options options;
	struct sym_scope *scope; /* The open one; or NULL. */
	unsigned scope_count;
	uint32_t location_count, jit_function_count;

	struct module *last_module; /* Of the list of all. */
	struct registry modules;    /* Those for files, by identity and name. */
	struct registry binaries;   /* Those that were found, by identity alone. */
	struct file_finder finder;
	struct debuginfod *debuginfod;
	struct running_list *running_list; /* While it may be of use; or NULL. */

	char name_buffer[DEMANGLE_MAX_BYTES];

	/* For unwind rules; so that stacks are unwound while others are named. */
	pthread_mutex_t rule_lock;
	struct pool rule_pool;
};

struct sym_scope {
	struct sym_store *store;
	const struct prec_recording *recording;
	struct recording_index index;
	uint64_t supplement_bytes; /* Of the dwz and .dwo files that it holds. */
	struct registry modules;   /* Those that end with the scope. */
	struct prec_map claimed;   /* The JIT attachments that have found their process. */
	struct kernel *kernel;
	struct prec_map interpreted; /* Locations, by the numbers of their frames. */
	bool has_read_interpreted;
	const struct prec_attachment *split_file; /* The one that is open; or NULL. */
	int split_fd;

	struct prec_definitions notes; /* Only its problems are used. */
};

/* This thread's; see sym_look_ahead(). */
extern _Thread_local enum store_access {
	STORE_IN_TURN,
	STORE_AHEAD,
	STORE_REFUSED, /* It is ahead, and holds the lock for something that has to wait. */
} store_access;

/*
 * False if nothing may be done, since the store has failed or the thread looks ahead. Unlock in
 * either case.
 */
bool store_lock(struct sym_store *store);

/* Take back the refusal, for work that gives the same in any order. */
static inline void store_admit(void)
{
	if (store_access == STORE_REFUSED)
		store_access = STORE_AHEAD;
}

/* Returns -1, with the cause in @err, if the store has failed or refused. */
int store_unlock(struct sym_store *store, struct prec_error *err);

/* Take and leave the lock for unwind rules, likewise. */
bool store_lock_rules(struct sym_store *store);
int store_unlock_rules(struct sym_store *store, struct prec_error *err);

/* Count a row of `problems`. */
PREC_PRINTF(4, 5)
void scope_note(struct sym_scope *scope, const char *kind, const char *subject, const char *format,
		...);

/* Append an attachment's bytes to @out. False if it is damaged. */
bool scope_read(struct sym_scope *scope, const struct prec_attachment *attachment,
		struct prec_buf *out);

/* In the pool; NULL if there is no id. */
const char *build_id_text(struct pool *pool, const struct prec_build_id *id);

/* Append a regular file's bytes to @out. False, with errno set, if it cannot be read. */
bool store_read_file(struct sym_store *store, const char *path, struct prec_buf *out);
