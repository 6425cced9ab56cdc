#include "converter/commit/commit.h"

#include "converter/tables/seams.h"
#include "converter/tables/span_links.h"

#include <stdlib.h>

#define RECORDS_AHEAD 24

int commit_begin(struct commit *commit, struct sym_store *symbols, struct prec_error *err)
{
	if (conversion_begin(&commit->conversion, symbols, err))
		return -1;
	samples_begin(commit);
	return details_begin(&commit->conversion, &commit->details, err);
}

/*
 * A count's time is the end of its interval, so a recording that opens with one began earlier. A
 * later piece of a run began later than its first records, which say what happened just before.
 */
static uint64_t start_of(const struct conversion *c, uint32_t type, uint64_t time)
{
	const struct prec_definitions *defs = &c->recording->defs;
	uint64_t start;

	if (!prec_definitions_number(defs, PREC_FACT_START_NS, &start))
		return time;
	bool is_earlier = type == PREC_RECORD_COUNT && start < time;

	return is_earlier || prec_definitions_fact(defs, PREC_FACT_MIDWAY) ? start : time;
}

/* A program that sleeps leaves no record of how long it was watched. */
static void extend_to_end(struct conversion *c)
{
	uint64_t end;

	if (c->recording->status == PREC_COMPLETE &&
	    prec_definitions_number(&c->recording->defs, PREC_FACT_END_NS, &end) &&
	    end > c->time_ns)
		c->time_ns = end;
}

static int commit_record(struct commit *commit, const struct queued_record *item,
			 struct prec_error *err)
{
	const struct prec_record *record =
		item->job && !item->values ? item->job->request->record : NULL;
	uint32_t type = record ? record->type : PERF_RECORD_SAMPLE;
	struct conversion *c = &commit->conversion;

	c->origin = item->origin;
	c->time_ns = item->time_ns;
	if (!c->start_ns)
		c->start_ns = start_of(c, type, c->time_ns);
	if (!record) {
		if (c->time_ns < c->start_ns && c->time_ns)
			c->start_ns = c->time_ns;
		return samples_add(commit, item, err);
	}
	if (record->type == PREC_RECORD_WAITING && (record->sideband.flags & PREC_WAITING_FOUND) &&
	    record->sideband.value && record->sideband.value < c->start_ns)
		c->start_ns = record->sideband.value;
	if (record->type == PREC_RECORD_COUNT && !(record->sideband.flags & PREC_COUNT_SAMPLED))
		c->output->counts_added++;
	return details_record(commit->details, record, err);
}

int commit_round(struct commit *commit, const struct round *round, struct prec_error *err)
{
	const struct queued_record *items = round->records;

	for (size_t i = 0, job = 0; i < round->count; i++) {
		if (i + RECORDS_AHEAD < round->count) {
			__builtin_prefetch(items[i + RECORDS_AHEAD].values);
			samples_prefetch_tally(commit, items[i + RECORDS_AHEAD].tally);
		}
		if (items[i].job) {
			stacks_prefetch(commit, round->jobs + job, round->job_count - job);
			job++;
		}
		if (commit_record(commit, &items[i], err))
			return -1;
	}
	return 0;
}

int commit_end(struct commit *commit, struct prec_error *err)
{
	struct conversion *c = &commit->conversion;
	struct conversion_output *output = c->output;

	commit->last_origin =
		(struct record_origin){ .thread_count = (uint32_t)c->machine.thread_count };
	c->origin = &commit->last_origin;
	/* The sums below need the room. */
	chain_cache_free(&commit->chains);
	extend_to_end(c);
	if (diagnostics_write(c, commit->details, err) || details_end(commit->details, err) ||
	    history_write(c, err) || code_write(c, err) ||
	    tallies_write(&c->tallies, &output->tree, c->events, c->recording->defs.events.count,
			  output->db, err) ||
	    summary_write(c, err) ||
	    (c->spans && span_links_settle(output->db, c->span_base, err)) ||
	    (c->has_open_waits && seams_join_waits(output->db, c->id, c->waits, err)) ||
	    (c->has_every_call && seams_note_calls(output->db, c->id, err)))
		return -1;
	output->has_calls_to_join |= c->has_every_call;
	output->recordings_added++;
	output->samples_added += c->samples;
	return 0;
}

void commit_free(struct commit *commit)
{
	if (commit->details)
		details_destroy(commit->details);
	chain_cache_free(&commit->chains);
	prec_map_free(&commit->comm_ids);
	prec_buf_free(&commit->listed);
	conversion_free(&commit->conversion);
}
