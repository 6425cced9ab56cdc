#include "converter/pipeline.h"

#include "converter/copies.h"
#include "converter/queue/queue.h"
#include "converter/stacks/deferred.h"
#include "converter/tables/removal.h"
#include "converter/tables/seams.h"
#include "converter/tables/stored.h"
#include "converter/traces/traces.h"
#include "libformat/base/io.h"
#include "libformat/perfdata/perfdata.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	FINGERPRINT_BYTES = 64,
};

static int drop_recordings(struct pipeline *pipeline, struct prec_error *err)
{
	const struct cli_words *names = &pipeline->options->dropped;
	struct conversion_output *output = &pipeline->output;

	if (removal_finish_deletions(output->db, &output->recordings_dropped, err))
		return -1;
	for (size_t i = 0; i < names->count; i++, output->recordings_dropped++)
		if (removal_drop_named(output->db, names->at[i], err))
			return -1;
	return 0;
}

int pipeline_open(struct pipeline *pipeline, const struct convert_options *options,
		  struct prec_error *err)
{
	struct database_options output = {
		.path = options->output,
		.append = options->append,
		.replace = options->replace,
		.threaded = options->jobs > 1,
		.plain_inserts = options->plain_inserts,
	};
	struct sym_options symbols = options->symbols;

	symbols.threads = options->jobs - 1;
	*pipeline = (struct pipeline){ .options = options };
	if (sym_store_create(&symbols, &pipeline->symbols, err))
		return -1;
	uint8_t start[sizeof(uint64_t)];

	if (options->inputs.count && prec_read_start(options->inputs.at[0], start, sizeof(start)) &&
	    prec_perfdata_recognize(start, sizeof(start)))
		sym_store_expect_kernel(pipeline->symbols);
	if (database_create(&output, &pipeline->output.db, err) ||
	    (options->append && drop_recordings(pipeline, err)))
		return -1;
	if (!catalog_open(&pipeline->output.catalog, pipeline->output.db, err) &&
	    !tree_open(&pipeline->output.tree, pipeline->output.db, &pipeline->output.catalog, err))
		return 0;
	if (err->code == PREC_ERROR_MALFORMED) {
		prec_error_prefix(err, "cannot append to %s", options->output);
		prec_error_remedy(err, "convert its recordings again into a new database");
	}
	return -1;
}

int pipeline_commit(struct pipeline *pipeline, uint64_t *size, struct prec_error *err)
{
	if ((pipeline->output.has_calls_to_join && seams_join_calls(pipeline->output.db, err)) ||
	    renaming_apply(&pipeline->renaming, &pipeline->output, err) ||
	    catalog_update_modules(&pipeline->output.catalog, err) ||
	    stored_remember_ids(pipeline->output.db, err) ||
	    stored_update_statistics(pipeline->output.db, err))
		return -1;
	return database_commit(pipeline->output.db, size, err);
}

void pipeline_close(struct pipeline *pipeline)
{
	for (size_t i = 0; i < MAX_PRINTED_WARNINGS; i++)
		free(pipeline->output.warnings[i]);
	database_destroy(pipeline->output.db);
	renaming_free(&pipeline->renaming);
	prec_map_free(&pipeline->output.code_hashes);
	tree_close(&pipeline->output.tree);
	catalog_close(&pipeline->output.catalog);
	sym_store_destroy(pipeline->symbols);
}

static int queue_records(struct record_queue *queue, struct deferred *records,
			 struct traces *traces, struct prec_error *err)
{
	const struct prec_record *record;
	struct prec_words deferred;
	int got;

	/* A decoder has to hear of each record. */
	if (!traces->decoder)
		queue_want_digests(queue);
	else if (traces_start(traces, queue_add_decoded, queue, err))
		return -1;
	while ((got = deferred_next(records, &record, &deferred, err)) > 0) {
		if (traces->decoder && traces_reach(traces, record, err))
			return -1;
		if (deferred_has_copied(records, record)
			    ? queue_add_now(queue, record, deferred, err)
			    : queue_add(queue, record, err))
			return -1;
		if (deferred_is_idle(records) && queue_add_digested(queue, err))
			return -1;
	}
	if (got < 0 || (traces->decoder && traces_finish(traces, err)))
		return -1;
	return queue_flush(queue, err);
}

static int add_records(struct commit *commit, struct traces *traces, unsigned jobs,
		       struct prec_error *err)
{
	struct deferred records = { .reader = commit->conversion.reader };
	struct record_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return prec_fail_memory(err);
	queue_begin(queue, commit, jobs);
	int result = queue_records(queue, &records, traces, err);

	queue_free(queue);
	free(queue);
	commit->conversion.unjoined_samples = records.unjoined;
	deferred_free(&records);
	return result;
}

static int check_strictly(const struct convert_options *options, const struct conversion *c,
			  struct prec_error *err)
{
	const struct prec_definitions *defs = &c->recording->defs;
	const char *status = prec_status_name(c->recording->status), *detail = "";

	if (!options->strict || c->recording->status == PREC_COMPLETE)
		return 0;
	for (size_t i = defs->problem_count; i--;)
		if (!strcmp(defs->problems[i].kind, status))
			detail = defs->problems[i].message;
	prec_error_set(err, PREC_ERROR_MALFORMED, 0, "%s is %s%s%s", c->path, status,
		       *detail ? ": " : "", detail);
	prec_error_remedy(err, "without --strict, what is sound in it is converted");
	return -1;
}

static int add_rows(struct pipeline *pipeline, struct commit *commit, struct prec_error *err)
{
	const struct convert_options *options = pipeline->options;
	struct conversion *c = &commit->conversion;
	struct traces traces = { 0 };
	bool failed = traces_begin(&traces, c, &options->itrace, err) ||
		      commit_begin(commit, pipeline->symbols, err) ||
		      add_records(commit, &traces, options->jobs, err);

	traces_free(&traces);
	/* Some damage shows only when the records are read. */
	return failed || check_strictly(options, c, err) ? -1 : commit_end(commit, err);
}

static int convert(struct pipeline *pipeline, struct commit *commit, struct prec_error *err)
{
	const struct convert_options *options = pipeline->options;
	struct conversion *c = &commit->conversion;
	bool decodes, is_there;

	if (check_strictly(options, c, err) ||
	    traces_can_decode(c->recording, &options->itrace, &decodes, err) ||
	    copies_settle(c, decodes, &is_there, err))
		return -1;
	progress_begin(c->path);
	if (!is_there && add_rows(pipeline, commit, err))
		return -1;
	if ((is_there && sym_scope_begin(pipeline->symbols, c->recording, &c->scope, err)) ||
	    renaming_find(&pipeline->renaming, c, err))
		return -1;
	for (size_t i = 0; i < options->labels.count; i++)
		if (stored_add_label(c->output->db, c->id, options->labels.at[i], err))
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
	struct commit *commit = calloc(1, sizeof(*commit));

	if (!commit)
		return prec_fail_memory(err);
	struct conversion *c = &commit->conversion;

	c->output = &pipeline->output;
	c->reader = reader;
	c->recording = prec_reader_recording(reader);
	c->path = path;
	c->fingerprint = fingerprint;
	c->raw_chains = pipeline->options->raw_chains;
	c->instructions = pipeline->options->instructions;
	c->is_one_of_several = pipeline->options->inputs.count > 1;
	int result = convert(pipeline, commit, err);

	commit_free(commit);
	free(commit);
	return result;
}

int pipeline_add_input(struct pipeline *pipeline, const char *path, struct prec_error *err)
{
	unsigned jobs = pipeline->options->jobs;
	struct prec_reader_opts options = {
		.size = sizeof(options),
		.threads = jobs - 1,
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
