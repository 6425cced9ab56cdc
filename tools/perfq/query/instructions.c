#include "tools/perfq/query/instructions.h"

#include "libformat/disassembly/disassembly.h"

static const char create[] =
	"CREATE TEMP TABLE more_instructions AS SELECT * FROM main.instruction_rows LIMIT 0;"
	"CREATE INDEX more_instructions_by_function ON more_instructions (function_id, address);"
	"CREATE TEMP VIEW instructions AS SELECT function_id, function, address, bytes, mnemonic, text,"
	" file, line, flow, target, target_name FROM main.instructions UNION ALL"
	" SELECT function_id, (SELECT name FROM functions WHERE id = i.function_id), address, bytes,"
	" mnemonic, text, (SELECT text FROM texts WHERE id = i.file_id), line, flow, target,"
	" target_name FROM more_instructions i";

static const char insert_sql[] =
	"INSERT INTO more_instructions (function_id, address, bytes, mnemonic, text, file_id, line,"
	" flow, target, target_name) VALUES (?, ?, ?, nullif(?, ''), ?, nullif(?, 0), nullif(?, 0), ?, ?, ?)";

struct lister {
	const struct scope *scope;
	sqlite3_stmt *insert; /* Its function is bound. */
};

static int insert(void *context, const struct listed_instruction *at, struct prec_error *err)
{
	const struct lister *lister = context;
	sqlite3_stmt *row = lister->insert;

	sqlite3_bind_int64(row, 2, (int64_t)at->address);
	sqlite3_bind_blob(row, 3, at->bytes.data, (int)at->bytes.size, SQLITE_STATIC);
	sqlite3_bind_text(row, 4, at->mnemonic, -1, SQLITE_STATIC);
	sqlite3_bind_text(row, 5, at->text, -1, SQLITE_STATIC);
	sqlite3_bind_int64(row, 6, (int64_t)at->file_id);
	sqlite3_bind_int64(row, 7, (int64_t)at->line);
	sqlite3_bind_text(row, 8, at->flow, -1, SQLITE_STATIC);
	sqlite3_bind_null(row, 9);
	if (at->has_target)
		sqlite3_bind_int64(row, 9, (int64_t)at->target);
	sqlite3_bind_text(row, 10, at->target_name, -1, SQLITE_STATIC);
	return scope_insert(lister->scope, row, NULL, 0, err);
}

static struct prec_bytes bytes_of(sqlite3_stmt *row, int column)
{
	const void *data = sqlite3_column_blob(row, column);

	return (struct prec_bytes){ data, data ? (size_t)sqlite3_column_bytes(row, column) : 0 };
}

static int list_function(struct lister *lister, sqlite3_stmt *row, struct prec_error *err)
{
	const struct function_code code = { (const char *)sqlite3_column_text(row, 1),
					    (uint64_t)sqlite3_column_int64(row, 2),
					    bytes_of(row, 3), bytes_of(row, 4), bytes_of(row, 5) };

	sqlite3_bind_int64(lister->insert, 1, sqlite3_column_int64(row, 0));
	return disassemble(&code, insert, lister, err);
}

int instructions_complete(const struct scope *scope, const char *condition,
			  const struct template_variable *variables, struct prec_error *err)
{
	char *select = sqlite3_mprintf(
		"SELECT c.function_id, ifnull(c.arch, '') || '', u.address, c.code, c.lines, c.targets"
		" FROM function_code c JOIN functions u ON u.id = c.function_id"
		" WHERE NOT c.listed AND c.code NOT NULL AND %s",
		condition);
	struct lister lister = { .scope = scope };
	sqlite3_stmt *row = NULL;
	int more = -1;

	if (!select)
		return prec_fail_memory(err);
	if (!scope_execute(scope, create, err) &&
	    !scope_prepare(scope, insert_sql, NULL, &lister.insert, err))
		more = scope_first_row(scope, select, variables, &row, err);
	while (more > 0)
		more = list_function(&lister, row, err) ? -1 : scope_step(scope, row, err);
	sqlite3_finalize(row);
	sqlite3_finalize(lister.insert);
	sqlite3_free(select);
	return more;
}
