#include "converter/copies.h"

#include "converter/tables/removal.h"
#include "converter/tables/stored.h"
#include "converter/tables/twins.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
	/* The first so many samples are looked for, and then one in so many. */
	CLUES = 64,
};

#define ALREADY_THERE "this recording is already in the database, and is not added again"

struct skim {
	struct database *db;
	bool seeks_twin, seeks_all;
	int64_t twin_id;
	uint64_t kernel_id, samples, counts, last_ns;
	uint64_t found;	 /* Of the samples with times that were looked for. */
	uint64_t agreed; /* Untimed samples, from the first on, that the twin has too. */
};

/* An address and a thread prove little, so here all the first samples have to agree. */
static int follow_untimed(struct skim *skim, struct value clue[4], struct prec_error *err)
{
	int64_t id;

	if (skim->agreed != skim->samples || skim->agreed == CLUES)
		return 0;
	clue[0] = value_int((int64_t)skim->samples);
	if (twins_follow_clue(skim->db, CLUE_UNTIMED_SAMPLE, clue, &id, err))
		return -1;
	skim->agreed += id != 0;
	skim->twin_id = id ? id : skim->twin_id;
	return 0;
}

static int follow_sample(struct skim *skim, const struct prec_sample *sample,
			 struct prec_error *err)
{
	struct value clue[] = { value_int((int64_t)sample->time),
				value_int_if(sample->fields & PERF_SAMPLE_IP, (int64_t)sample->ip),
				value_int_if(sample->fields & PERF_SAMPLE_TID, sample->tid),
				value_int((int64_t)skim->kernel_id) };
	int64_t id;

	if (!(sample->fields & PERF_SAMPLE_TIME))
		return follow_untimed(skim, clue, err);
	if (!skim->seeks_all &&
	    (skim->twin_id || (skim->samples >= CLUES && skim->samples % CLUES)))
		return 0;
	if (twins_follow_clue(skim->db, CLUE_SAMPLE, clue, &id, err))
		return -1;
	skim->twin_id = id;
	skim->found += id != 0;
	return 0;
}

static int see(void *context, const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sideband *count = &record->sideband;
	struct skim *skim = context;

	skim->last_ns = MAX(skim->last_ns, record->time);
	if (record->type == PERF_RECORD_SAMPLE) {
		if (skim->seeks_twin && follow_sample(skim, &record->sample, err))
			return -1;
		skim->samples++;
	}
	if (record->type != PREC_RECORD_COUNT || !skim->seeks_twin || skim->twin_id ||
	    !count->value || !count->enabled || skim->counts++)
		return 0;
	const struct value clue[4] = { value_int((int64_t)count->time),
				       value_int((int64_t)count->value),
				       value_int((int64_t)count->enabled) };

	return twins_follow_clue(skim->db, CLUE_COUNT, clue, &skim->twin_id, err);
}

static struct twin_traits traits_of(const struct prec_recording *recording)
{
	struct twin_traits traits = {
		.hostname = prec_definitions_fact(&recording->defs, PREC_FACT_HOSTNAME),
		.first_ns = recording->chunk_count ? UINT64_MAX : 0,
		.is_native = recording->is_container &&
			     !prec_definitions_fact(&recording->defs, PREC_FACT_ORIGIN),
	};

	traits.is_finished = !traits.is_native && recording->status == PREC_COMPLETE &&
			     !recording->is_open_ended;
	for (size_t i = 0; i < recording->chunk_count; i++) {
		traits.first_ns = MIN(traits.first_ns, recording->chunks[i].min_time);
		traits.last_ns = MAX(traits.last_ns, recording->chunks[i].max_time);
	}
	return traits;
}

static bool is_same_file(const struct prec_recording *recording, const struct stored_twin *twin)
{
	return twin->is_complete && twin->size == recording->size;
}

static int find_twin(const struct conversion *c, struct skim *skim, struct stored_twin *twin,
		     struct prec_error *err)
{
	struct twin_traits traits = traits_of(c->recording);
	int64_t candidates;

	if (twins_by_fingerprint(skim->db, c->fingerprint, twin, err))
		return -1;
	if (twin->id)
		return is_same_file(c->recording, twin)
			       ? 0
			       : prec_reader_skim(c->reader, see, skim, err);
	if (twins_choose_candidates(skim->db, &traits, &candidates, err))
		return -1;
	skim->seeks_twin = true;
	skim->kernel_id = prec_events_first_id(&c->recording->defs.events);
	if ((candidates && prec_reader_skim(c->reader, see, skim, err)) ||
	    twins_by_id(skim->db, skim->twin_id, twin, err))
		return -1;
	if (skim->agreed && skim->agreed < MIN(CLUES, MIN(skim->samples, twin->samples)))
		twin->id = 0;
	return 0;
}

/* Of two that hold the same, the larger may have binaries that the other lacks. */
static bool is_longer(const struct prec_recording *recording, const struct skim *skim,
		      const struct stored_twin *twin)
{
	if (skim->samples != twin->samples)
		return skim->samples > twin->samples;
	if (skim->last_ns > twin->end_ns)
		return true;
	return !twin->is_complete &&
	       (recording->status == PREC_COMPLETE ||
		(skim->last_ns == twin->end_ns && recording->size > twin->size));
}

static bool is_as_long(const struct prec_recording *recording, const struct skim *skim,
		       const struct stored_twin *twin)
{
	if (recording->status == PREC_COMPLETE && twin->is_complete)
		return is_same_file(recording, twin) || skim->samples == twin->samples;
	return recording->size == twin->size && skim->samples == twin->samples;
}

/* With damage in either, the longer copy need not have all that the other has. */
static int check_nothing_goes(const struct conversion *c, const struct stored_twin *twin,
			      struct prec_error *err)
{
	struct skim skim = { .db = c->output->db, .seeks_twin = true, .seeks_all = true };
	int64_t stored;

	if (c->recording->status == PREC_COMPLETE ||
	    (c->recording->status != PREC_DAMAGED && !twin->is_damaged))
		return 0;
	if (twins_choose_one(skim.db, twin->id, &stored, err) ||
	    prec_reader_skim(c->reader, see, &skim, err))
		return -1;
	if (skim.found >= (uint64_t)stored)
		return 0;
	prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
		       "%s is a copy of recording %" PRId64 " with more samples, but lacks %" PRIu64
		       " that the database has",
		       c->path, twin->id, (uint64_t)stored - skim.found);
	return advise(err,
		      "convert it with -o to a database of its own, or add --drop %" PRId64
		      " to have it in that one's place",
		      twin->id);
}

/* Damage can split a recording into parts, all of which are in a complete copy. */
static int settle_parts(const struct conversion *c, struct stored_twin *whole,
			struct prec_error *err)
{
	struct database *db = c->output->db;
	int length = (int)strcspn(c->fingerprint, "+");
	char uuid[2 * PREC_UUID_BYTES + 1];

	snprintf(uuid, sizeof(uuid), "%.*s", length, c->fingerprint);
	if (c->fingerprint[length])
		return twins_by_fingerprint(db, uuid, whole, err);
	for (int64_t part = c->recording->status == PREC_COMPLETE; part;)
		if (twins_find_part(db, uuid, &part, err) || (part && removal_drop(db, part, err)))
			return -1;
	return 0;
}

int copies_settle(struct conversion *c, bool decodes, bool *is_there, struct prec_error *err)
{
	struct skim skim = { .db = c->output->db };
	struct stored_twin twin = { 0 };

	if (stored_last_id(skim.db, "recordings", &c->id, err))
		return -1;
	if (c->id++ &&
	    (settle_parts(c, &twin, err) || (!twin.is_complete && find_twin(c, &skim, &twin, err))))
		return -1;
	*is_there = twin.id && !is_longer(c->recording, &skim, &twin) &&
		    !(decodes && !twin.is_decoded && is_as_long(c->recording, &skim, &twin));
	if (!twin.id)
		return 0;
	c->id = twin.id;
	c->has_row = true;
	if (!*is_there)
		return check_nothing_goes(c, &twin, err) ? -1
							 : removal_clear(skim.db, twin.id, err);
	return conversion_warn(c, true,
			       decodes && twin.is_decoded ? ALREADY_THERE
				       "; to decode its trace anew, first remove it with --drop"
							  : ALREADY_THERE,
			       err);
}
