/* Opens a database for reading, in this version's schema: of an older one, an upgraded copy. */
#pragma once

#include <sqlite3.h>

#include "libformat/cli/message.h"

/* Close @ret with sqlite3_close_v2() even on failure. It is left in a read transaction. */
int database_open(const char *path, sqlite3 **ret, struct prec_error *err);

/* Replace *@db by a temporary copy in the present version. */
int database_use_copy(sqlite3 **db, const char *path, struct prec_error *err);
bool database_is_copy(sqlite3 *db);

/* Whether it is a copy, or its file has lost its name. */
bool database_is_nameless(sqlite3 *db);

/* Another connection that is sure to see the same stored rows; or NULL if there can be none. */
sqlite3 *database_open_twin(sqlite3 *db);

/* Attach as @name what was opened for @path as @source, which is now for @db to close. */
int database_attach(sqlite3 *db, const char *name, sqlite3 *source, const char *path,
		    struct prec_error *err);

/* Set @err from the last failure of @db, and return -1. */
int database_fail(sqlite3 *db, const char *path, struct prec_error *err);
