/* The words above a flame graph: what it shows, what was left out, and why to distrust it. */
#include <string.h>

#include "tools/perfq/flame/picture.h"
#include "tools/perfq/query/notices.h"

#include "tools/perfq/reports/diff_flaw.sql.inc"

/*
 * The recorder's own words are dropped from its command line: those up to a "--", or else those
 * before the first that ends in the name of a recorded process.
 */
static const char title_query[] =
	"WITH RECURSIVE chosen AS (SELECT * FROM recordings r WHERE {recordings}),"
	" tails(id, tail) AS (SELECT id, substr(command, 1, 2000) || ' ' FROM chosen"
	"  UNION ALL SELECT id, substr(tail, instr(tail, ' ') + 1) FROM tails WHERE tail != ''),"
	" words AS (SELECT *, substr(tail, 1, instr(tail, ' ')) AS word FROM tails)"
	"SELECT CASE WHEN count(*) > 1 THEN count(*) || ' recordings' ELSE coalesce("
	"  (SELECT trim(substr(tail, 4)) FROM words WHERE word = '-- ' ORDER BY length(tail) DESC),"
	"  (SELECT trim(tail) FROM words w WHERE length(tail) < min(length(c.command), 2000)"
	"   AND EXISTS ("
	"    SELECT 1 FROM processes p WHERE p.recording_id = w.id"
	"     AND instr('/' || w.word, '/' || p.comm || ' ')) ORDER BY length(tail) DESC),"
	"  c.command, c.path, 'Flame graph') END FROM chosen c";

static const char subtitle_query[] =
	"WITH chosen AS (SELECT * FROM recordings r WHERE {recordings})"
	"SELECT coalesce(group_concat(part, ' \u00b7 '), '') FROM ("
	" SELECT CASE WHEN count(DISTINCT hostname) > 1 THEN count(DISTINCT hostname) || ' hosts'"
	"  ELSE min(hostname) END AS part FROM chosen"
	" UNION ALL SELECT strftime('%Y-%m-%d %H:%M UTC', min(started_at)) FROM chosen"
	" UNION ALL SELECT DISTINCT status || ' recording' FROM chosen WHERE status != 'complete'"
	" UNION ALL SELECT nullif(sum(count), 0) || ' records lost' FROM losses"
	"  WHERE kind IN ('ring', 'hardware') AND recording_id IN (SELECT id FROM chosen))";

static const char lost_query[] =
	"SELECT printf('%d records were lost; see: %s problems', sum(count), {perfq}) FROM losses"
	" WHERE kind IN ('ring', 'hardware')"
	" AND recording_id IN (SELECT id FROM recordings r WHERE {recordings}) HAVING sum(count)";

/* Frees @text. */
static int keep_text(struct profile *profile, sqlite3_str *text, uint32_t *ret,
		     struct prec_error *err)
{
	bool failed = sqlite3_str_errcode(text);
	char *whole = sqlite3_str_finish(text);

	failed = failed || profile_add_text(profile, whole ? whole : "", ret);
	sqlite3_free(whole);
	return failed ? prec_fail_memory(err) : 0;
}

static int query_text(struct profile *profile, const struct scope *scope, const char *query,
		      uint32_t *ret, struct prec_error *err)
{
	sqlite3_stmt *row;
	int status = scope_first_row(scope, query, NULL, &row, err);
	const char *text = status > 0 ? (const char *)sqlite3_column_text(row, 0) : NULL;

	if (status >= 0 && (!text || profile_add_text(profile, text, ret)))
		status = prec_fail_memory(err);
	sqlite3_finalize(row);
	return status < 0 ? -1 : 0;
}

static void append_option(sqlite3_str *text, const char *option, const char *value)
{
	sqlite3_str_appendf(text, strpbrk(value, " \t\n") ? " --%s '%s'" : " --%s %s", option,
			    value);
}

/* As options, each after a space. The event is named elsewhere. */
static sqlite3_str *describe_filters(const struct sample_filters *filters)
{
	const struct {
		const char *option;
		const struct cli_words *words;
	} lists[] = {
		{ "recording", &filters->recordings },
		{ "label", &filters->labels },
		{ "pid", &filters->pids },
		{ "tid", &filters->tids },
		{ "comm", &filters->comms },
		{ "cpu", &filters->cpus },
		{ "under", &filters->under },
		{ "span", &filters->spans },
		{ "only", &filters->only },
		{ "hide", &filters->hide },
	};
	sqlite3_str *text = sqlite3_str_new(NULL);

	for (size_t i = 0; i < PREC_COUNT_OF(lists); i++)
		for (size_t j = 0; j < lists[i].words->count; j++)
			append_option(text, lists[i].option, lists[i].words->at[j]);
	if (filters->time)
		sqlite3_str_appendf(text, " --time %s", filters->time);
	if (filters->slower_ns)
		sqlite3_str_appendf(text, " --slower-than %.15gs",
				    (double)filters->slower_ns / 1e9);
	if (filters->latency)
		sqlite3_str_appendall(text, " --latency");
	return text;
}

int picture_add_heading(struct flame_picture *picture, const struct scope *sides,
			const struct perfq_options *options, struct prec_error *err)
{
	struct profile *profile = &picture->profile;
	const struct scope *last = &sides[picture->diff];

	if (!options->title && query_text(profile, last, title_query, &picture->title, err))
		return -1;
	if (options->title && profile_add_text(profile, options->title, &picture->title))
		return prec_fail_memory(err);
	if (keep_text(profile, describe_filters(&options->filters), &picture->filters, err))
		return -1;
	if (!picture->diff)
		return query_text(profile, last, subtitle_query, &picture->subtitle, err);
	sqlite3_str *names = sqlite3_str_new(NULL);

	sqlite3_str_appendf(names, "%s \u2192 %s", sides[0].name, last->name);
	return keep_text(profile, names, &picture->subtitle, err);
}

/* The first of the reasons for which the gate would not judge. */
static int add_flaw(const struct scope *side, struct prec_error *err)
{
	sqlite3_stmt *row;
	int found = scope_first_row(side, diff_flaw_sql, NULL, &row, err);

	if (found > 0)
		sqlite3_str_appendf(side->notices, "%s %s\n", sqlite3_column_text(row, 0),
				    sqlite3_column_text(row, 1));
	sqlite3_finalize(row);
	return found < 0 ? -1 : 0;
}

/* What is wrong with the recordings. Standard error is told with the first series of each side. */
static int check_recordings(const struct flame_picture *picture, struct scope side,
			    struct prec_error *err)
{
	side.is_quiet =
		picture->profile.series_count > (size_t)(picture->diff && !side.is_per_call);
	if (notice_incomplete(&side, err) || notice(&side, lost_query, NULL, err) ||
	    (!sqlite3_str_length(side.notices) && add_flaw(&side, err)))
		return -1;
	if (picture->diff && sqlite3_str_length(side.notices))
		sqlite3_str_appendf(side.notices,
				    "%s is not whole, so what it lacks looks like a change\n",
				    side.name);
	return 0;
}

int picture_load_series(struct flame_picture *picture, const struct scope *side,
			struct prec_error *err)
{
	struct profile *profile = &picture->profile;
	size_t series = profile->series_count;
	struct scope noted = *side;

	noted.notices = sqlite3_str_new(NULL);
	profile->side = picture->diff ? series % 2 : 0;
	if (check_recordings(picture, noted, err) || profile_load(profile, &noted, err)) {
		sqlite3_free(sqlite3_str_finish(noted.notices));
		return -1;
	}
	return keep_text(profile, noted.notices, &picture->warnings[series], err);
}
