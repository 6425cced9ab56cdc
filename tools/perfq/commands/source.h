/*
 * The SQL function source_line(FILE, LINE, RECORDED): the text of that line, or NULL if the file is
 * not there. It gives notice of a file that is newer than RECORDED, in seconds since 1970.
 */
#pragma once

#include "tools/perfq/query/scope.h"

int source_register(const struct scope *scope, struct prec_error *err);
