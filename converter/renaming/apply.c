/* Points all rows at the new stacks and functions, and removes the old. */
#include "converter/renaming/renaming.h"

#include "converter/tables/stored.h"

static const char begin[] =
	"CREATE TEMP TABLE moves (old INTEGER PRIMARY KEY, new, frame_id, function_id);"
	"CREATE TEMP TABLE old_frames (id INTEGER PRIMARY KEY);"
	"CREATE TEMP TABLE old_functions (id INTEGER PRIMARY KEY, new)";

static const char move_samples[] =
	"CREATE TEMP TABLE touched AS SELECT event_id, recording_id, count(*) AS samples"
	" FROM sample_rows WHERE stack_id IN (SELECT old FROM temp.moves) GROUP BY 1;"
	"UPDATE sample_rows SET (stack_id, frame_id, function_id) ="
	"  (SELECT new, m.frame_id, m.function_id FROM temp.moves m WHERE old = stack_id)"
	" WHERE stack_id IN (SELECT old FROM temp.moves)";

static const char remove_old[] =
	"DELETE FROM stack_ends WHERE id IN (SELECT old FROM temp.moves);"
	"CREATE INDEX IF NOT EXISTS stack_node_rows_by_key ON stack_node_rows (parent_id, frame_id);"
	"DELETE FROM stack_node_rows WHERE id IN (WITH RECURSIVE old(id) AS ("
	"  SELECT id FROM stack_node_rows WHERE frame_id IN temp.old_frames UNION"
	"  SELECT n.id FROM old JOIN stack_node_rows n ON n.parent_id = old.id) SELECT id FROM old);"
	"DELETE FROM frame_rows WHERE id IN temp.old_frames;"
	"DELETE FROM functions WHERE id IN (SELECT id FROM temp.old_functions"
	"  EXCEPT SELECT function_id FROM frame_rows EXCEPT SELECT from_function_id FROM branch_rows"
	"  EXCEPT SELECT to_function_id FROM branch_rows);"
	"DELETE FROM function_code WHERE function_id IN (SELECT id FROM temp.old_functions"
	"  EXCEPT SELECT id FROM functions);"
	"DELETE FROM instruction_rows WHERE function_id IN (SELECT id FROM temp.old_functions"
	"  EXCEPT SELECT function_id FROM function_code);"
	"DELETE FROM layouts WHERE id IN (SELECT id FROM layouts EXCEPT SELECT layout_id FROM frame_rows)";

static const char revise_problems[] =
	"CREATE TEMP TABLE unnamed AS SELECT recording_id AS id, module, sum(self_samples) AS samples"
	" FROM profile WHERE function IS NULL"
	"  AND recording_id IN (SELECT recording_id FROM temp.touched) GROUP BY 1, 2;"
	"CREATE TEMP TABLE revised AS SELECT p.rowid AS problem, ifnull(samples, 0) AS samples"
	" FROM problems p LEFT JOIN temp.unnamed u ON u.id = recording_id AND module = subject"
	" WHERE kind = 'unnamed' AND recording_id IN (SELECT recording_id FROM temp.touched)"
	"  AND p.count != ifnull(samples, 0);"
	"DELETE FROM problems WHERE rowid IN (SELECT problem FROM temp.revised WHERE samples = 0);"
	"UPDATE problems SET (count, message) = (SELECT samples, samples || ' samples have no function"
	" name in ' || subject || ': its symbols do not cover those addresses'"
	"  FROM temp.revised WHERE problem = problems.rowid)"
	" WHERE rowid IN (SELECT problem FROM temp.revised)";

/* A branch has only its function, which cannot be told for code of unknown extent. */
static int list_old(const struct renaming *renaming, struct conversion_output *output,
		    struct prec_error *err)
{
	struct prec_buf sql = { 0 };
	int64_t has_branches;
	int result = sql_each(output->db, sql_take_integer, &has_branches, err,
			      "SELECT EXISTS (SELECT * FROM branch_rows)");

	for (size_t i = 0; !result && i < renaming->count; i++) {
		const struct renamed_frame *frame = &renaming->frames[i];
		struct resolved_site site = { .location = frame->as_ip, frame->as_ip->number };
		uint32_t symbol_id = 0;

		if (has_branches && frame->has_range && !frame->inlined &&
		    sym_real_function(frame->as_ip) == sym_real_function(frame->as_return)) {
			const struct place *place = catalog_place(&output->catalog, &site, err);

			result = place ? 0 : -1;
			symbol_id = place ? place->symbol_id : 0;
		}
		prec_buf_printf(&sql,
				"INSERT INTO temp.old_frames VALUES (%u);"
				"INSERT OR %s INTO temp.old_functions VALUES (%u, nullif(%u, 0));",
				frame->id, symbol_id ? "REPLACE" : "IGNORE", frame->function_id,
				symbol_id);
	}
	if (!result)
		result = prec_buf_cstr(&sql) ? sql_run(output->db, err, "%s", sql.data)
					     : prec_fail_memory(err);
	prec_buf_free(&sql);
	return result;
}

static int move_details(struct database *db, struct prec_error *err)
{
	static const char *const ends[] = { "from_function_id", "to_function_id" };

	for (size_t i = 0; i < SCHEMA_TABLE_COUNT; i++)
		if (i != TABLE_sample_rows && schema_column(&schema_tables[i], "stack_id") >= 0 &&
		    sql_run(db, err,
			    "UPDATE %s SET stack_id = (SELECT new FROM temp.moves WHERE old = stack_id)"
			    " WHERE stack_id IN (SELECT old FROM temp.moves)",
			    schema_tables[i].name))
			return -1;
	for (size_t i = 0; i < PREC_COUNT_OF(ends); i++)
		if (sql_run(db, err,
			    "UPDATE branch_rows SET %s = (SELECT new FROM temp.old_functions WHERE id = %s)"
			    " WHERE %s IN (SELECT id FROM temp.old_functions WHERE new NOT NULL)",
			    ends[i], ends[i], ends[i]))
			return -1;
	return 0;
}

int renaming_apply(struct renaming *renaming, struct conversion_output *output,
		   struct prec_error *err)
{
	struct database *db = output->db;
	struct prec_map numbers = { 0 };

	if (!renaming->count)
		return 0;
	bool failed = sql_run(db, err, "%s", begin) ||
		      renaming_move_stacks(renaming, output, &numbers, err) ||
		      list_old(renaming, output, err) || sql_run(db, err, "%s", move_samples) ||
		      move_details(db, err) || renaming_add_up(output, &numbers, err) ||
		      stored_remember_ids(db, err) || sql_run(db, err, "%s", remove_old) ||
		      sql_run(db, err, "%s", revise_problems) ||
		      sql_each(db, sql_take_integer, &renaming->samples, err,
			       "SELECT sum(samples) FROM temp.touched");

	prec_map_free(&numbers);
	return failed ? -1 : 0;
}
