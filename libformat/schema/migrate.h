/*
 * Brings a database of an earlier version up to schema.sql, by the steps in migrations.c.
 * Only a program that calls this needs SQLite.
 */
#pragma once

#include "libformat/base/error.h"

#include <sqlite3.h>
#include <stdbool.h>

/*
 * A step is `sql`, or the rebuilding of a table, or both in that order. It spells out what it makes
 * as schema.sql had it in that version, and is never changed once it has been released.
 */
struct migration_step {
	int version;		/* The one that it leads to; 0 ends the list. */
	bool moves_triggers;	/* It renames a table, whose triggers have to go with it. */
	bool changes_no_answer; /* So a copy that is only read does without it. */
	/* Statements that add tables and columns, fill them, or drop and make views and indexes. */
	const char *sql;

	/* Any other change to a table is a rebuilding, which keeps what the user added to it. */
	const char *table;
	const char *old_columns; /* Ours, as "a, b". Any others are the user's. */
	const char *create;	 /* The new table, and its indexes. */
	const char *values;	 /* For each new column, an expression over the old ones. */
};

extern const struct migration_step migration_steps[];
extern const int schema_version;

/* Sets *@ret to the version of @db, or to 0 if perf2sql did not make it. Gives SQLite's code. */
int migrate_read_version(sqlite3 *db, int *ret);

/* Fails if @version, that of @path, is later than ours. */
int migrate_refuse_newer(const char *path, int version, const char *program,
			 struct prec_error *err);

/* Replace the database @name of @db with a copy of @source. The error is left in @db. */
int migrate_copy(sqlite3 *db, const char *name, sqlite3 *source);

enum migration_scope {
	MIGRATE_ALL,
	/* For a copy that is only read: leave out the user's triggers, indexes and columns. */
	MIGRATE_OURS_ONLY,
};

/*
 * Upgrade @db from @version, inside the caller's transaction, which must be rolled back on failure.
 * The user's triggers do not fire. @path is for messages.
 */
int migrate(sqlite3 *db, const char *path, int version, enum migration_scope scope,
	    struct prec_error *err);
