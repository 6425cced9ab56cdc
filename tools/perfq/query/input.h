/* From what the user names with -i to an open database. */
#pragma once

#include "tools/perfq/query/scope.h"

/* Without -i: perf.db, or else a recording that has not been converted. */
const char *input_default(void);

/* As database_open(). A recording is converted into a database that goes when it is closed. */
int input_open(const char *path, sqlite3 **ret, struct prec_error *err);

/* Warn if a recording that the scope's database was or would be made from has changed since. */
int input_warn_if_stale(const struct scope *scope, struct prec_error *err);
