/* Opens a database for reading, having checked that it is ours and of a version that we know. */
#pragma once

#include <sqlite3.h>

#include "libformat/cli/message.h"

/* Close @ret with sqlite3_close_v2() even on failure. It is left in a read transaction. */
int database_open(const char *path, sqlite3 **ret, struct prec_error *err);

/* Set @err from the last failure of @db, and return -1. */
int database_fail(sqlite3 *db, const char *path, struct prec_error *err);
