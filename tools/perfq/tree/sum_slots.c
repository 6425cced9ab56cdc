/* Adds up the chosen samples by interval, function and run, without the sort that SQL would need.
 */
#include "tools/perfq/tree/loader.h"
#include "tools/perfq/tree/sums.h"

/* Then they are written out. Later samples may give the same rows again, which SQL adds up. */
#define MOST_ROWS (1 << 16)

struct slot_row {
	int64_t slot, function_id, run;
	struct sample_weight weight;
};

struct slot_sums {
	const struct scope *scope;
	struct prec_error *err;
	sqlite3_stmt *insert;
	int64_t step_ns;
	NUMBERED_SET(struct slot_row) rows;
};

static int flush(struct slot_sums *sums)
{
	for (const struct slot_row *row = sums->rows.at; row < sums->rows.at + sums->rows.count;
	     row++) {
		const uint64_t values[] = { row->slot, row->function_id, row->run,
					    row->weight.samples, row->weight.period };

		if (scope_insert(sums->scope, sums->insert, values, PREC_COUNT_OF(values),
				 sums->err))
			return -1;
	}
	numbered_clear(&sums->rows.set);
	return 0;
}

static int add_sample(void *context, sqlite3_value **sample)
{
	struct slot_sums *sums = context;
	struct slot_row row = { sqlite3_value_int64(sample[0]), sqlite3_value_int64(sample[1]),
				.run = sqlite3_value_int64(sample[2]) };
	uint32_t at;

	if (!row.slot && sqlite3_value_type(sample[0]) == SQLITE_NULL)
		return 0;
	row.slot /= sums->step_ns;
	if (numbered_add(&sums->rows, &row, offsetof(struct slot_row, weight), &at))
		return prec_fail_memory(sums->err);
	weight_add(&sums->rows.at[at].weight,
		   (struct sample_weight){ 1, sqlite3_value_int64(sample[3]) });
	return sums->rows.count < MOST_ROWS ? 0 : flush(sums);
}

int sum_slots(struct scope *scope, const char *name, const struct template_variable *variables,
	      struct prec_error *err)
{
	static const char columns[] =
		"s.time_ns - {sample_start}, s.function_id, {sample_run}, {weight}";
	const struct path_text create = path_printf(
		"CREATE TEMP TABLE %s (slot, function_id INTEGER, run INTEGER, samples, period)",
		name);
	struct slot_sums sums = { scope, .err = err };
	sqlite3_stmt *step;

	if (scope->filters.weighing & WEIGHS_WAITS)
		return 0;
	int found = scope_first_row(scope, "WITH RECURSIVE {slot_step} SELECT max(ns, 1) FROM step",
				    variables, &step, err);

	sums.step_ns = found > 0 ? sqlite3_column_int64(step, 0) : 1;
	sqlite3_finalize(step);
	scope->sums = name;
	scope->sums_kind = SUM_SLOTS;
	bool failed = found < 0 || scope_execute(scope, create.text, err) ||
		      scope_prepare(scope, "INSERT INTO {sums} VALUES (?, nullif(?, 0), ?, ?, ?)",
				    NULL, &sums.insert, err) ||
		      samples_scan(scope, columns, add_sample, &sums, err) || flush(&sums);

	sqlite3_finalize(sums.insert);
	numbered_free(&sums.rows.set);
	return failed ? -1 : 0;
}
