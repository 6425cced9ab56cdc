#include "converter/tables/twins.h"

#include "converter/tables/internal.h"

static int take_twin(void *context, const struct value *row, struct prec_error *err)
{
	(void)err;
	*(struct stored_twin *)context = (struct stored_twin){
		.id = row[0].integer,
		.samples = (uint64_t)row[1].integer,
		.end_ns = (uint64_t)row[2].integer,
		.size = (uint64_t)row[3].integer,
		.is_complete = row[4].integer,
		.is_damaged = row[5].integer,
		.is_decoded = row[6].integer,
	};
	return 0;
}

/* Samples that the user has deleted still count. */
#define SELECT_TWIN                                                                          \
	"SELECT id, (SELECT sum(samples) FROM events WHERE recording_id = r.id"              \
	" AND decoded_from IS NULL), end_ns, size, status = 'complete', status = 'damaged'," \
	" EXISTS (SELECT * FROM events WHERE recording_id = r.id AND decoded_from)"          \
	" FROM recordings r WHERE "

int twins_by_fingerprint(struct database *db, const char *fingerprint, struct stored_twin *ret,
			 struct prec_error *err)
{
	*ret = (struct stored_twin){ 0 };
	return sql_each(db, take_twin, ret, err, SELECT_TWIN "fingerprint = %Q", fingerprint);
}

int twins_by_id(struct database *db, int64_t id, struct stored_twin *ret, struct prec_error *err)
{
	*ret = (struct stored_twin){ 0 };
	return sql_each(db, take_twin, ret, err, SELECT_TWIN "id = %lld", (long long)id);
}

int twins_find_part(struct database *db, const char *fingerprint, int64_t *ret,
		    struct prec_error *err)
{
	*ret = 0;
	return sql_each(db, sql_take_integer, ret, err,
			"SELECT id FROM recordings WHERE fingerprint GLOB '%q+*'", fingerprint);
}

#define CHOOSE                                                                 \
	"CREATE TEMP TABLE IF NOT EXISTS candidates (id INTEGER PRIMARY KEY);" \
	"DELETE FROM temp.candidates; INSERT INTO temp.candidates "

/* Two of rec's files differ if their UUIDs do, and so do two finished perf.data files. */
int twins_choose_candidates(struct database *db, const struct twin_traits *traits, int64_t *count,
			    struct prec_error *err)
{
	if (sql_run(db, err,
		    CHOOSE "SELECT id FROM recordings"
			   " WHERE ifnull(hostname = %Q, 1)"
			   "  AND ifnull(start_ns <= %lld AND end_ns >= %lld, 1)"
			   "  AND CASE WHEN format = 'rec' AND id NOT IN"
			   "   (SELECT recording_id FROM facts WHERE key = 'origin') THEN NOT %d"
			   "   ELSE status != 'complete' OR NOT %d END",
		    traits->hostname,
		    (long long)(traits->last_ns >> 63 ? INT64_MAX : traits->last_ns),
		    (long long)traits->first_ns, traits->is_native, traits->is_finished))
		return -1;
	return sql_each(db, sql_take_integer, count, err, "SELECT count(*) FROM temp.candidates");
}

int twins_choose_one(struct database *db, int64_t id, int64_t *times, struct prec_error *err)
{
	if (sql_run(db, err, CHOOSE "VALUES (%lld)", (long long)id))
		return -1;
	return sql_each(db, sql_take_integer, times, err,
			"SELECT count(DISTINCT time_ns) FROM recordings r CROSS JOIN sample_rows"
			" WHERE r.id = %lld AND time_ns BETWEEN start_ns AND end_ns"
			" AND +recording_id = r.id"
			" AND +event_id IN (SELECT id FROM events WHERE decoded_from IS NULL)",
			(long long)id);
}

#define OF_THREAD " AND ip IS ?2 AND (SELECT tid FROM threads WHERE id = thread_id) IS ?3"

int twins_follow_clue(struct database *db, enum twin_clue clue, const struct value values[4],
		      int64_t *ret, struct prec_error *err)
{
	static const char *const queries[] = {
		[CLUE_SAMPLE] = "SELECT recording_id FROM sample_rows WHERE time_ns = ?1" OF_THREAD
				" AND +recording_id IN temp.candidates",
		[CLUE_COUNT] =
			"SELECT recording_id FROM count_rows WHERE time_ns = ?1 AND value = ?2"
			" AND enabled_ns = ?3 AND +recording_id IN temp.candidates",
		[CLUE_UNTIMED_SAMPLE] =
			"SELECT r.recording_id FROM sample_ranges r CROSS JOIN sample_rows s"
			" WHERE r.recording_id IN temp.candidates AND s.id = first_id + ?1"
			" AND s.id <= last_id AND time_ns IS NULL AND kernel_id = ?4" OF_THREAD,
	};

	return sql_find(db, &db->clues[clue], queries[clue], values,
			clue == CLUE_UNTIMED_SAMPLE ? 4 : 3, ret, err);
}
