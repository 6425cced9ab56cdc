/* The columns that point to a span: `span_id` in several tables, and spans' own `parent_id`. */
#pragma once

#include "converter/tables/sql.h"

/*
 * Call it when a recording's rows are in, whose spans have ids above @base. A row that came after
 * its span was last known to be open goes to the nearest one around it that was. And all get
 * indexes.
 */
int span_links_settle(struct database *db, int64_t base, struct prec_error *err);
