/*
 * The output. A new database is built in a temporary file, and takes its name only when it is
 * whole. One that is appended to gets a single transaction. So a failure of any kind changes
 * nothing.
 */
#pragma once

#include "converter/tables/table.h"

struct database_options {
	const char *path;
	bool append;
	bool replace;	    /* Even a collection. */
	bool threaded;	    /* Write on a thread of its own. */
	bool plain_inserts; /* Never write pages directly. */
};

/* With `append`, this waits for any other conversion that is appending to the same file. */
int database_create(const struct database_options *options, struct database **ret,
		    struct prec_error *err);

bool database_is_threaded(const struct database *db);

/* Make it last, and tell its size in bytes. After this it can only be destroyed. */
int database_commit(struct database *db, uint64_t *size, struct prec_error *err);
void database_destroy(struct database *db);
