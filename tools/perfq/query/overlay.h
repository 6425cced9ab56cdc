/*
 * A copy of a database that costs only the pages that are changed in it: its file is mapped
 * privately, and SQLite takes the mapping for a database in memory.
 *
 * The first two functions give false if that cannot be had, and the caller then makes a real copy.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

/*
 * Make the empty @db such a copy of @original, with room to grow by 64 MiB. @original must be in a
 * read transaction, which keeps its file as it is, and must outlive the copy.
 */
bool overlay_open(sqlite3 *db, sqlite3 *original);

/* Let the empty database @name of @db read @source, which is such a copy and must outlive it. */
bool overlay_share(sqlite3 *db, const char *name, sqlite3 *source);

/* Have closing @db close @other too, which it keeps under @name. A failure closes @other at once.
 */
int overlay_keep(sqlite3 *db, const char *name, sqlite3 *other);
