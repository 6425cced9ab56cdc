/*
 * --only and --hide. Folding puts temporary tables in the place of those that hold code and stacks,
 * so every query and the tree's loader see only the kept frames. reports/parts/fold.sql makes them,
 * with the columns that reports use. It costs one walk over all of the database's stack nodes.
 */
#pragma once

#include "tools/perfq/query/scope.h"

/*
 * Fold @scope's stacks, if its filters ask for that. Unless @script is NULL, the SQL that did it is
 * added to *@script, which is NULL or text to sqlite3_free().
 */
int fold_stacks(struct scope *scope, char **script, struct prec_error *err);

/* A copy of @scope, not to be closed, that reads the database's own tables. */
struct scope fold_undone(const struct scope *scope);

/* What {db} stands for before the table whose name begins @text. */
void fold_append_prefix(sqlite3_str *out, const struct scope *scope, const char *text);
