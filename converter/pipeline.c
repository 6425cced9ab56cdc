#include "converter/pipeline.h"

#include "converter/details/details.h"
#include "converter/tables/stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	RECORDS_PER_PROGRESS = 1024,
	/* More cannot be kept busy, and each holds blocks in memory. */
	MAX_DECODERS = 8,
	FINGERPRINT_BYTES = 64,
};

int pipeline_open(struct pipeline *pipeline, const struct convert_options *options,
		  struct prec_error *err)
{
	struct database_options output = {
		.path = options->output,
		.append = options->append,
		.threaded = options->jobs > 1,
		.plain_inserts = options->plain_inserts,
	};

	*pipeline = (struct pipeline){ .options = options };
	if (sym_store_create(&options->symbols, &pipeline->symbols, err) ||
	    database_create(&output, &pipeline->db, err))
		return -1;
	if (!catalog_open(&pipeline->catalog, pipeline->db, err) &&
	    !tree_open(&pipeline->tree, pipeline->db, &pipeline->catalog, err))
		return 0;
	if (err->code == PREC_ERROR_MALFORMED) {
		prec_error_prefix(err, "cannot append to %s", options->output);
		prec_error_remedy(err, "convert its recordings again into a new database");
	}
	return -1;
}

int pipeline_commit(struct pipeline *pipeline, uint64_t *size, struct prec_error *err)
{
	if (stored_update_statistics(pipeline->db, err))
		return -1;
	return database_commit(pipeline->db, size, err);
}

void pipeline_close(struct pipeline *pipeline)
{
	for (size_t i = 0; i < MAX_PRINTED_WARNINGS; i++)
		free(pipeline->warnings[i]);
	database_destroy(pipeline->db);
	tree_close(&pipeline->tree);
	catalog_close(&pipeline->catalog);
	if (pipeline->symbols)
		sym_store_destroy(pipeline->symbols);
}

static bool has_row(const struct prec_event *event)
{
	return event->stored_attr.size && !(event->flags & PREC_EVENT_TRACKER);
}

/* Number what is new on from what the database has. */
static int choose_ids(struct conversion *c, struct prec_error *err)
{
	struct database *db = c->pipeline->db;
	const struct prec_events *events = &c->recording->defs.events;
	int64_t event_id;

	if (stored_last_id(db, "sample_rows", &c->last_sample_id, err) ||
	    stored_last_id(db, "processes", &c->machine.last_process_id, err) ||
	    stored_last_id(db, "threads", &c->machine.last_thread_id, err) ||
	    stored_last_id(db, "mappings", &c->machine.last_mapping_id, err) ||
	    stored_last_id(db, "events", &event_id, err))
		return -1;
	c->events = calloc(events->count + 1, sizeof(*c->events));
	if (!c->events)
		return prec_fail_memory(err);
	for (size_t i = 0; i < events->count; i++)
		c->events[i].id = has_row(&events->items[i]) ? ++event_id : 0;
	return 0;
}

static int begin(struct conversion *c, struct prec_error *err)
{
	struct pipeline *pipeline = c->pipeline;

	c->resolver.catalog = &pipeline->catalog;
	c->resolver.machine = &c->machine;
	c->chains = (struct chains){
		.resolver = &c->resolver,
		.tree = &pipeline->tree,
		.tallies = &c->tallies,
		.arch = prec_definitions_fact(&c->recording->defs, PREC_FACT_ARCH),
	};
	if (choose_ids(c, err) ||
	    sym_scope_begin(pipeline->symbols, c->recording, &c->resolver.scope, err))
		return -1;
	c->machine.binder = (struct machine_binder){ sym_scope_bind, sym_scope_bind_ksymbol,
						     c->resolver.scope };
	return details_begin(c, &c->details, err);
}

static int add_sideband(struct conversion *c, const struct prec_record *record,
			struct prec_error *err)
{
	if (samples_flush(c, err))
		return -1;
	c->time_ns = record->time;
	c->last_thread = NULL;
	if (record->type == PREC_RECORD_COUNT && !(record->sideband.flags & PREC_COUNT_SAMPLED))
		c->pipeline->counts_added++;
	if (machine_apply(&c->machine, record, err))
		return -1;
	return details_record(c->details, record, err);
}

/*
 * A count's time is the end of its interval, so a recording that opens with one began earlier. A
 * later piece of a run began later than its first records, which say what happened just before.
 */
static uint64_t start_of(const struct conversion *c, const struct prec_record *first)
{
	const struct prec_definitions *defs = &c->recording->defs;
	uint64_t start;

	if (!prec_definitions_number(defs, PREC_FACT_START_NS, &start))
		return first->time;
	bool is_earlier = first->type == PREC_RECORD_COUNT && start < first->time;

	return is_earlier || prec_definitions_fact(defs, PREC_FACT_MIDWAY) ? start : first->time;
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

static int add_records(struct conversion *c, struct prec_error *err)
{
	const struct prec_record *record;
	struct prec_words deferred;

	for (uint64_t count = 1;; count++) {
		int got = deferred_next(&c->records, &record, &deferred, err);

		if (got <= 0)
			return got ? -1 : samples_flush(c, err);
		if (!c->start_ns)
			c->start_ns = start_of(c, record);
		if (record->time < c->start_ns && record->time &&
		    record->type == PERF_RECORD_SAMPLE)
			c->start_ns = record->time;
		if (record->type == PERF_RECORD_SAMPLE ? samples_add(c, record, deferred, err)
						       : add_sideband(c, record, err))
			return -1;
		if (count % RECORDS_PER_PROGRESS == 0)
			progress_update(prec_reader_progress(c->records.reader));
	}
}

static int check_strictly(const struct conversion *c, struct prec_error *err)
{
	const struct prec_definitions *defs = &c->recording->defs;
	const char *status = prec_status_name(c->recording->status), *detail = "";

	if (!c->pipeline->options->strict || c->recording->status == PREC_COMPLETE)
		return 0;
	for (size_t i = defs->problem_count; i--;)
		if (!strcmp(defs->problems[i].kind, status))
			detail = defs->problems[i].message;
	prec_error_set(err, PREC_ERROR_MALFORMED, 0, "%s is %s%s%s", c->path, status,
		       *detail ? ": " : "", detail);
	prec_error_remedy(err, "without --strict, what is sound in it is converted");
	return -1;
}

static int end(struct conversion *c, struct prec_error *err)
{
	struct pipeline *pipeline = c->pipeline;

	chains_free(&c->chains);
	c->chains = (struct chains){ 0 };
	extend_to_end(c);
	if (diagnostics_write(c, err) || details_end(c->details, c->time_ns, err) ||
	    machine_write(&c->machine, pipeline->db, &pipeline->catalog, c->id,
			  prec_definitions_fact(&c->recording->defs, PREC_FACT_ARCH), err) ||
	    tallies_write(&c->tallies, &pipeline->tree, c->events, c->recording->defs.events.count,
			  pipeline->db, err) ||
	    summary_write(c, err))
		return -1;
	pipeline->recordings_added++;
	pipeline->samples_added += c->samples;
	return 0;
}

static void destroy_conversion(struct conversion *c)
{
	if (c->details)
		details_destroy(c->details);
	chains_free(&c->chains);
	tallies_free(&c->tallies);
	machine_free(&c->machine);
	deferred_free(&c->records);
	if (c->resolver.scope)
		sym_scope_end(c->resolver.scope);
	for (size_t i = 0; c->events && i < c->recording->defs.events.count; i++)
		free(c->events[i].table_name);
	free(c->events);
	free(c);
}

/*
 * Set the recording's id, and tell whether it is in the database already. One that was converted
 * while it was still being written is replaced.
 */
static int look_for_recording(struct conversion *c, bool *is_there, struct prec_error *err)
{
	struct database *db = c->pipeline->db;
	struct stored_recording stored;

	if (stored_find_recording(db, c->fingerprint, &stored, err) ||
	    stored_last_id(db, "recordings", &c->id, err))
		return -1;
	c->id = stored.id ? stored.id : c->id + 1;
	bool is_better = !stored.is_complete && (c->recording->size > stored.size ||
						 c->recording->status == PREC_COMPLETE);

	*is_there = stored.id && !is_better;
	if (!*is_there)
		return stored.id ? stored_remove_recording(db, stored.id, err) : 0;
	return conversion_warn(
		c, true, "this recording is already in the database, and is not added again", err);
}

static int convert(struct conversion *c, struct prec_error *err)
{
	const struct convert_options *options = c->pipeline->options;
	bool is_there;

	if (check_strictly(c, err) || look_for_recording(c, &is_there, err))
		return -1;
	progress_begin(c->path);
	/* Some damage shows only when the records are read. */
	if (!is_there &&
	    (begin(c, err) || add_records(c, err) || check_strictly(c, err) || end(c, err)))
		return -1;
	for (size_t i = 0; i < options->labels.count; i++)
		if (stored_add_label(c->pipeline->db, c->id, options->labels.at[i], err))
			return -1;
	return 0;
}

/*
 * A stray header of another recording, as stale sectors bring, splits a recording in two. Both
 * parts have its UUID, and neither may replace the other. @seen holds this input's earlier UUIDs.
 */
static bool make_fingerprint(const struct prec_recording *recording, struct prec_map *seen,
			     char text[FINGERPRINT_BYTES])
{
	uint64_t *earlier = prec_map_insert(seen, prec_load64(recording->uuid, false));

	if (!earlier)
		return false;
	for (size_t i = 0; i < sizeof(recording->uuid); i++)
		text += sprintf(text, "%02x", recording->uuid[i]);
	if ((*earlier)++ && recording->first_block)
		sprintf(text, "+%" PRIu64, recording->first_block);
	return true;
}

static int add_recording(struct pipeline *pipeline, struct prec_reader *reader, const char *path,
			 struct prec_map *seen, struct prec_error *err)
{
	char fingerprint[FINGERPRINT_BYTES];

	if (!make_fingerprint(prec_reader_recording(reader), seen, fingerprint))
		return prec_fail_memory(err);
	struct conversion *c = calloc(1, sizeof(*c));

	if (!c)
		return prec_fail_memory(err);
	c->pipeline = pipeline;
	c->records.reader = reader;
	c->recording = prec_reader_recording(reader);
	c->path = path;
	c->fingerprint = fingerprint;
	c->is_one_of_several = pipeline->options->inputs.count > 1;
	int result = convert(c, err);

	destroy_conversion(c);
	return result;
}

int pipeline_add_input(struct pipeline *pipeline, const char *path, struct prec_error *err)
{
	unsigned decoders = pipeline->options->jobs - 1;
	struct prec_reader_opts options = {
		.size = sizeof(options),
		.threads = decoders < MAX_DECODERS ? decoders : MAX_DECODERS,
	};
	struct prec_map seen = { 0 };
	struct prec_reader *reader;
	int result;

	if (prec_reader_open(path, &options, &reader, err))
		return -1;
	prec_reader_map_input(reader);
	do
		result = add_recording(pipeline, reader, path, &seen, err)
				 ? -1
				 : prec_reader_next_recording(reader, err);
	while (result > 0);
	prec_map_free(&seen);
	prec_reader_destroy(reader);
	return result;
}
