/*
 * Appends to SQLite's b-trees by writing their pages, as sqlite.org/fileformat2.html lays them
 * out. For rows that arrive in key order this takes a tenth of the time of INSERT.
 *
 * It is only for a new file, which has no auto-vacuum, reserved bytes or UTF-16.
 *
 * SQLite and this code take turns at the file. Between pages_acquire() and pages_release() SQLite
 * must have no transaction open; it notices the new pages by the header's change counter. It may
 * have its turn while a b-tree is unfinished, as long as it does not touch that one.
 */
#pragma once

#include "libformat/base/buf.h"

#include <aio.h>

struct btree;

struct page_file {
	int fd;
	const char *path; /* For messages. */
	uint32_t page_size;
	uint32_t count;	     /* Of the file's pages, those still in `run` included. */
	struct prec_buf run; /* The last pages, which are written together. */
	uint64_t synced;     /* The disk has been asked to take the bytes before this. */
	struct aiocb sync;   /* The last such request. */
};

int pages_acquire(struct page_file *pages, struct prec_error *err);
int pages_release(struct page_file *pages, struct prec_error *err);

/* Wait for any sync that is under way. Call it before the file is synced for good, or closed. */
int pages_await_sync(struct page_file *pages, struct prec_error *err);

/* Take up the table or index at page @root, which may hold rows already. */
int btree_open(struct page_file *pages, uint32_t root, struct btree **ret, struct prec_error *err);

/* Each row or entry must sort after all that are there. */
int btree_add_row(struct btree *tree, int64_t rowid, const uint8_t *record, size_t size,
		  struct prec_error *err);

/* The same for at most MAX_INTEGERS integers. @nulls has a bit for each. */
int btree_add_integers(struct btree *tree, int64_t rowid, const int64_t *values, size_t count,
		       uint32_t nulls, struct prec_error *err);

/* An entry of an index on one integer column. A NULL @key is SQL's NULL. */
int btree_add_entry(struct btree *tree, const int64_t *key, int64_t rowid, struct prec_error *err);

/* Make the tree whole in the file. After this it can only be destroyed. */
int btree_finish(struct btree *tree, struct prec_error *err);
void btree_destroy(struct btree *tree);
