/* Turns a template into SQL that runs as it is. scope.h lists the names that every scope has. */
#pragma once

#include <sqlite3.h>

#include "tools/perfq/query/scope.h"

/* Returns text to sqlite3_free(), or NULL if memory ran out. */
char *template_expand(const struct scope *scope, const char *template,
		      const struct template_variable *variables);

/* The same, added to @out. */
void template_append(sqlite3_str *out, const struct scope *scope, const char *template,
		     const struct template_variable *variables);
