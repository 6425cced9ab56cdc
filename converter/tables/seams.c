#include "converter/tables/seams.h"

/* Put the files of the run that recording @id is of into temp.run, and count them. */
static int find_run(struct database *db, int64_t id, int64_t *files, struct prec_error *err)
{
	if (sql_run(db, err,
		    "CREATE TEMP TABLE IF NOT EXISTS run (id); DELETE FROM temp.run;"
		    "INSERT INTO temp.run SELECT recording_id FROM facts WHERE key = 'run_ns' AND value ="
		    " (SELECT value FROM facts WHERE key = 'run_ns' AND recording_id = %lld)",
		    (long long)id))
		return -1;
	return sql_each(db, sql_take_integer, files, err, "SELECT count(*) FROM temp.run");
}

int seams_part(struct database *db, int64_t id, struct prec_error *err)
{
	static const char hand_on[] =
		"UPDATE off_cpu AS o SET (recording_id, thread_id, start_ns, duration_ns, sample_id) ="
		" (SELECT r.id, (SELECT min(id) FROM threads WHERE recording_id = r.id AND tid = o.tid),"
		"   r.start_ns, o.start_ns + o.duration_ns - r.start_ns, NULL FROM recordings r"
		"  WHERE r.id IN temp.run AND r.start_ns > o.start_ns ORDER BY r.start_ns LIMIT 1)"
		" WHERE recording_id = %lld AND since_ns NOT NULL AND EXISTS (SELECT * FROM recordings r"
		"  WHERE r.id IN temp.run AND r.start_ns - o.start_ns BETWEEN 1 AND o.duration_ns - 1)";
	static const char split[] =
		"INSERT INTO syscalls (recording_id, thread_id, pid, tid, comm, number, name, result,"
		"  error, stack_id, exit_sample_id)"
		" SELECT x.recording_id, x.thread_id, pid, tid, comm, number, name, result, error,"
		"  x.stack_id, x.id FROM syscalls s CROSS JOIN sample_rows x ON x.id = exit_sample_id"
		" WHERE s.recording_id = %lld AND x.recording_id != s.recording_id;"
		"UPDATE syscalls SET (duration_ns, result, error, exit_sample_id) = (NULL, NULL, NULL, NULL)"
		" WHERE recording_id IN temp.run AND recording_id != %lld AND %lld ="
		"  (SELECT recording_id FROM sample_rows WHERE id = exit_sample_id)";
	long long number = id;
	int64_t files;

	if (find_run(db, id, &files, err))
		return -1;
	if (files <= 1)
		return 0;
	return sql_run(db, err, hand_on, number) ? -1
						 : sql_run(db, err, split, number, number, number);
}

int seams_join_waits(struct database *db, int64_t id, uint64_t count, struct prec_error *err)
{
	/* The part that begins first stays, and of two that begin together the newer. */
	static const char join[] =
		"CREATE INDEX IF NOT EXISTS off_cpu_by_since ON off_cpu (since_ns)"
		" WHERE since_ns NOT NULL;"
		"CREATE TEMP TABLE parts (part INTEGER PRIMARY KEY, keeper, end_ns, verdict);"
		"INSERT INTO temp.parts SELECT rowid, first_value(rowid) OVER wait,"
		"  max(start_ns + duration_ns) OVER wait,"
		"  CASE WHEN max(status = 'uncertain') OVER wait THEN 'uncertain'"
		"   ELSE min(status) OVER wait END"
		" FROM off_cpu WHERE since_ns NOT NULL AND +recording_id IN temp.run AND since_ns IN"
		"  (SELECT since_ns FROM off_cpu NOT INDEXED"
		"   WHERE rowid > (SELECT max(rowid) FROM off_cpu) - %lld)"
		" WINDOW wait AS (PARTITION BY tid, since_ns ORDER BY start_ns, rowid DESC"
		"  ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING);"
		"DELETE FROM off_cpu WHERE rowid IN (SELECT part FROM temp.parts WHERE part != keeper);"
		"UPDATE off_cpu SET (duration_ns, status) ="
		"  (SELECT p.end_ns - start_ns, verdict FROM temp.parts p WHERE part = off_cpu.rowid)"
		" WHERE rowid IN (SELECT keeper FROM temp.parts WHERE part != keeper);"
		"DROP TABLE temp.parts";
	int64_t files;

	if (find_run(db, id, &files, err))
		return -1;
	return files > 1 ? sql_run(db, err, join, (long long)count) : 0;
}

int seams_note_calls(struct database *db, int64_t id, struct prec_error *err)
{
	return sql_run(db, err,
		       "CREATE TEMP TABLE IF NOT EXISTS runs_with_calls (run);"
		       "INSERT INTO temp.runs_with_calls"
		       " SELECT value FROM facts WHERE key = 'run_ns' AND recording_id = %lld",
		       (long long)id);
}

int seams_join_calls(struct database *db, struct prec_error *err)
{
	/* A chain is a series of files between whose start and end no record is missing. */
	static const char find_chains[] =
		"CREATE TEMP TABLE chains AS WITH files AS (SELECT id, value AS run, start_ns,"
		"  start_ns IS NOT lag(end_ns) OVER (PARTITION BY value ORDER BY start_ns) AS is_first"
		"  FROM facts JOIN sample_ranges USING (recording_id) JOIN recordings ON id = recording_id"
		"  WHERE key = 'run_ns' AND value IN temp.runs_with_calls AND has_every_call)"
		" SELECT id, is_first, sum(is_first) OVER (ORDER BY run, start_ns) AS chain FROM files";
	/* There, an entry's exit can only be the next of its thread that has no partner either. */
	static const char join[] =
		"CREATE INDEX IF NOT EXISTS syscalls_unpaired ON syscalls (recording_id)"
		" WHERE duration_ns IS NULL;"
		"CREATE TEMP TABLE pairs (entry INTEGER PRIMARY KEY, exit, end_ns);"
		"INSERT INTO temp.pairs WITH ends AS (SELECT s.rowid AS entry, chain, tid,"
		"   ifnull(start_ns, (SELECT time_ns FROM sample_rows WHERE id = exit_sample_id)) AS ns"
		"   FROM temp.chains c CROSS JOIN syscalls s ON recording_id = c.id"
		"   WHERE duration_ns IS NULL AND tid > 0),"
		"  turns AS (SELECT entry, lead(entry) OVER thread AS exit, lead(ns) OVER thread AS end_ns"
		"   FROM ends WHERE ns NOT NULL WINDOW thread AS (PARTITION BY chain, tid ORDER BY ns))"
		" SELECT entry, exit, end_ns FROM turns"
		" CROSS JOIN syscalls a ON a.rowid = entry CROSS JOIN syscalls b ON b.rowid = exit"
		" WHERE a.exit_sample_id IS NULL AND b.sample_id IS NULL"
		"  AND a.recording_id != b.recording_id AND b.number IN (a.number, -1);"
		"UPDATE syscalls AS a SET (duration_ns, result, error, exit_sample_id) ="
		"  (SELECT end_ns - a.start_ns, b.result, b.error, b.exit_sample_id"
		"   FROM temp.pairs CROSS JOIN syscalls b ON b.rowid = exit WHERE entry = a.rowid)"
		" WHERE rowid IN (SELECT entry FROM temp.pairs);"
		"DELETE FROM syscalls WHERE rowid IN (SELECT exit FROM temp.pairs)";
	int64_t seams;

	if (sql_run(db, err, "%s", find_chains) ||
	    sql_each(db, sql_take_integer, &seams, err,
		     "SELECT count(*) FROM temp.chains WHERE NOT is_first"))
		return -1;
	return seams ? sql_run(db, err, "%s", join) : 0;
}
