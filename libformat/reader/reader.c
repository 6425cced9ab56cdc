/* The reader: surveys each recording of an input, and parses its records as the merger yields them.
 */
#include "libformat/reader/reader.h"

#include "libformat/container/survey.h"
#include "libformat/perfdata/perfdata.h"
#include "libformat/reader/input.h"
#include "libformat/reader/merger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	/* Past this many, unknown types are counted together. */
	MAX_PROBLEMS_BY_TYPE = 1024,
	BRIEFS_AHEAD = 32,
};

/* Where the last record stood among the recording's holes, and among those of its original. */
struct damage_state {
	uint64_t before, passed, inherited;
};

struct prec_reader {
	struct prec_reader_opts opts;
	char *name;
	struct prec_input input;
	uint64_t next_offset;
	struct prec_recording *recording;
	struct prec_merger merger;
	bool keep_unparsed, holds;
	struct prec_record record;
	struct damage_state damage;
};

const char *prec_version(void)
{
	return PREC_VERSION;
}

/* Survey the recording that begins at `next_offset`, and ends by @limit. */
static int survey(const struct prec_reader *reader, uint64_t limit, struct prec_recording **ret,
		  uint64_t *next, struct prec_error *err)
{
	const struct prec_input *input = &reader->input;
	bool is_container = !prec_input_has_perf_data_at(input, reader->next_offset);

	if (prec_recording_create(is_container, ret, err))
		return -1;
	(*ret)->modified_ns = input->modified_ns;
	if (!(is_container ? prec_container_survey : prec_perfdata_survey)(
		    *ret, input->fd, reader->next_offset, limit, next, err))
		return 0;
	if (err->code == PREC_ERROR_NOT_RECORDING && !err->remedy[0])
		prec_error_remedy(err, "give a file that rec or perf record wrote");
	return -1;
}

/* Where a survey has come upon bytes that it cannot account for, they may be another recording. */
static int survey_first_of_joined(const struct prec_reader *reader, struct prec_recording **ret,
				  uint64_t *next, struct prec_error *err)
{
	if (survey(reader, reader->input.size, ret, next, err))
		return -1;
	uint64_t end = *next;

	if (prec_input_find_start(&reader->input, (*ret)->sound_end, !(*ret)->is_container, &end,
				  err))
		return -1;
	if (end == *next)
		return 0;
	prec_recording_destroy(*ret);
	*ret = NULL;
	return survey(reader, end, ret, next, err);
}

static int survey_next(struct prec_reader *reader, struct prec_error *err)
{
	struct prec_recording *recording = NULL;
	uint64_t next;

	if (survey_first_of_joined(reader, &recording, &next, err)) {
		if (reader->next_offset)
			prec_error_prefix(err, "the recording at byte %" PRIu64,
					  reader->next_offset);
		prec_recording_destroy(recording);
		return -1;
	}
	prec_merger_deinit(&reader->merger);
	prec_recording_destroy(reader->recording);
	reader->recording = recording;
	reader->next_offset = next;
	reader->record.time = 0;
	reader->damage = (struct damage_state){ 0 };
	return 0;
}

static int named_failure(const struct prec_reader *reader, struct prec_error *err)
{
	prec_error_prefix(err, "%s", reader->name);
	return -1;
}

/* An older caller's options are shorter; a newer one's must leave what we do not know at zero. */
static int copy_opts(const struct prec_reader_opts *opts, struct prec_reader_opts *ret,
		     struct prec_error *err)
{
	if (!opts)
		return 0;
	if (opts->size < sizeof(opts->size))
		return prec_fail(err, PREC_ERROR_ARGUMENT, "the options' size is not set");
	for (size_t i = sizeof(*ret); i < opts->size; i++)
		if (((const uint8_t *)opts)[i])
			return prec_fail(err, PREC_ERROR_TOO_NEW,
					 "the options need a newer version of libperfrec");
	memcpy(ret, opts, opts->size < sizeof(*ret) ? opts->size : sizeof(*ret));
	return 0;
}

int prec_reader_open(const char *path, const struct prec_reader_opts *opts,
		     struct prec_reader **ret, struct prec_error *err)
{
	struct prec_reader *reader = calloc(1, sizeof(*reader));
	int result;

	if (!reader)
		return prec_fail_memory(err);
	reader->input.fd = -1;
	reader->name = strdup(strcmp(path, "-") == 0 ? "standard input" : path);
	result = reader->name ? copy_opts(opts, &reader->opts, err) : prec_fail_memory(err);
	if (!result && (prec_input_open(path, &reader->input, err) || survey_next(reader, err)))
		result = named_failure(reader, err);
	if (result)
		prec_reader_destroy(reader);
	else
		*ret = reader;
	return result;
}

void prec_reader_destroy(struct prec_reader *reader)
{
	if (!reader)
		return;
	prec_merger_deinit(&reader->merger);
	prec_recording_destroy(reader->recording);
	if (reader->input.fd >= 0)
		close(reader->input.fd);
	free(reader->name);
	free(reader);
}

int prec_reader_next_recording(struct prec_reader *reader, struct prec_error *err)
{
	if (reader->next_offset >= reader->input.size)
		return 0;
	return survey_next(reader, err) ? named_failure(reader, err) : 1;
}

/* Count a record that is left out, or a sample's bytes that are. */
static int count_problem(struct prec_reader *reader, struct prec_error *err)
{
	struct prec_recording *recording = reader->recording;
	const struct prec_record *record = &reader->record;
	char type[16];

	switch (record->parse_result) {
	case PREC_UNKNOWN_TYPE:
		snprintf(type, sizeof(type), "%u", record->type);
		return prec_recording_problem(
			recording, err, PREC_KIND(unknown_record),
			recording->defs.problem_count < MAX_PROBLEMS_BY_TYPE ? type : NULL, 1,
			"records of a type that this version does not know were skipped; a newer "
			"one may read them");
	case PREC_UNKNOWN_EVENT:
		return prec_recording_problem(
			recording, err, PREC_KIND(unknown_event), NULL, 1,
			"samples or counts were skipped: the recording does not "
			"define their event");
	case PREC_MALFORMED:
		recording->status = PREC_DAMAGED;
		return prec_recording_problem(
			recording, err, PREC_KIND(malformed_record),
			prec_record_type_name(record->type), 1,
			"records that are too short for their fields were skipped");
	default:
		return prec_recording_problem(
			recording, err, PREC_KIND(unparsed_bytes),
			recording->defs.events.items[record->event].name, 1,
			"samples have bytes after their last known field, which were skipped");
	}
}

static uint64_t damage_at(struct damage_state *state, const struct prec_recording *recording,
			  uint64_t time)
{
	while (state->passed < recording->hole_count && time > recording->holes[state->passed].to)
		state->passed++;
	bool is_inside = state->passed < recording->hole_count &&
			 time >= recording->holes[state->passed].from;

	return (state->inherited + state->before + (state->passed << PREC_DAMAGE_PASSED_SHIFT)) |
	       (is_inside ? PREC_DAMAGE_INSIDE : 0);
}

/* Move the reader's time, and its place among the holes, on to @entry. */
static inline void reach(struct prec_reader *reader, const struct prec_batch_entry *entry)
{
	const struct prec_chunk *chunk = &reader->recording->chunks[prec_batch_chunk(entry)];

	/* One with no time takes the last, so that a copy in this order reads the same. */
	if (entry->timed && entry->key.time > reader->record.time)
		reader->record.time = entry->key.time;
	if (!chunk->restated && chunk->encoding != PREC_ENCODING_HOLE)
		reader->damage.before = chunk->holes_before;
}

/* Parse a record. Returns whether to yield it, or -1. */
static int examine(struct prec_reader *reader, const uint8_t *bytes,
		   const struct prec_batch_entry *entry, struct prec_error *err)
{
	const struct prec_recording *recording = reader->recording;
	const struct prec_chunk *chunk = &recording->chunks[prec_batch_chunk(entry)];
	struct prec_record *record = &reader->record;

	record->parse_result = prec_record_parse(&recording->defs.events, bytes, record);
	if (prec_is_perfs_own(record->type))
		return false;
	if (record->type == PREC_RECORD_DAMAGE && record->parse_result == PREC_PARSED) {
		reader->damage.inherited = record->sideband.flags;
		return false;
	}
	reach(reader, entry);
	record->ring = entry->ring;
	record->restated = chunk->restated;
	record->damage = damage_at(&reader->damage, recording, record->time);
	if (record->parse_result == PREC_PARSED && !record->sample.unparsed)
		return true;
	if (count_problem(reader, err))
		return -1;
	return record->parse_result == PREC_PARSED || reader->keep_unparsed;
}

int prec_reader_next(struct prec_reader *reader, const struct prec_record **ret,
		     struct prec_error *err)
{
	struct prec_batch_entry entry;
	const uint8_t *bytes;
	int result;

	if (!reader->merger.loader &&
	    prec_merger_init(&reader->merger, reader->recording, &reader->opts, err))
		return named_failure(reader, err);
	reader->merger.holds = reader->holds;
	while ((result = prec_merger_next(&reader->merger, &bytes, &entry, err)) > 0)
		if ((result = examine(reader, bytes, &entry, err)))
			break;
	if (result < 0 || (!result && prec_input_check(&reader->input, err)))
		return named_failure(reader, err);
	if (result) {
		*ret = &reader->record;
		return result;
	}
	reader->damage.before = reader->recording->hole_count;
	reader->recording->last_damage =
		damage_at(&reader->damage, reader->recording, reader->record.time);
	return 0;
}

size_t prec_reader_next_briefs(struct prec_reader *reader, struct prec_brief *ret, size_t room)
{
	const size_t size = reader->recording->digester.size;
	const struct prec_batch *batch;
	size_t count = 0;

	while (count < room && (batch = prec_merger_peek(&reader->merger)) &&
	       batch->entries[batch->next].has_digest) {
		const struct prec_batch_entry *entry = &batch->entries[batch->next];
		const uint8_t *digest = batch->digests.data + (uint32_t)entry->key.order * size;

		/* Another CPU has made them. */
		__builtin_prefetch(entry + BRIEFS_AHEAD);
		__builtin_prefetch(digest + BRIEFS_AHEAD * size);
		reach(reader, entry);
		ret[count++] = (struct prec_brief){ batch->records.data + entry->offset, digest,
						    reader->record.time };
		prec_merger_skip(&reader->merger);
	}
	return count;
}

int prec_reader_skim(const struct prec_reader *reader, prec_record_visitor *visit, void *context,
		     struct prec_error *err)
{
	const struct prec_recording *recording = reader->recording;
	struct prec_batch *batch = calloc(1, sizeof(*batch));
	int result = batch ? 0 : prec_fail_memory(err);
	struct prec_record record;

	for (size_t chunk = 0; !result && chunk < recording->chunk_count; chunk++) {
		if (prec_batch_load_unsorted(batch, recording, chunk, err)) {
			result = err->code == PREC_ERROR_MALFORMED ? 0 : named_failure(reader, err);
			continue;
		}
		for (size_t i = 0; !result && i < batch->count; i++) {
			if (prec_record_parse(&recording->defs.events,
					      batch->records.data + batch->entries[i].offset,
					      &record) != PREC_PARSED)
				continue;
			record.time = batch->entries[i].key.time;
			result = visit(context, &record, err);
		}
	}
	prec_batch_destroy(batch);
	return result;
}

enum prec_status prec_reader_status(const struct prec_reader *reader)
{
	return reader->recording->status;
}

const char *prec_reader_fact(const struct prec_reader *reader, const char *key)
{
	return prec_definitions_fact(&reader->recording->defs, key);
}

const char *prec_reader_event_name(const struct prec_reader *reader, size_t index)
{
	const struct prec_events *events = &reader->recording->defs.events;

	if (index >= events->count)
		return NULL;
	return events->items[index].name ? events->items[index].name : "";
}

struct prec_recording *prec_reader_recording(const struct prec_reader *reader)
{
	return reader->recording;
}

void prec_reader_keep_unparsed(struct prec_reader *reader)
{
	reader->keep_unparsed = true;
}

/* Not so for a compressed perf.data, whose records are in the spool. */
static bool is_mostly_in(const struct prec_recording *recording, int fd)
{
	uint64_t inside = 0, outside = 0;

	for (size_t i = 0; i < recording->chunk_count; i++) {
		const struct prec_extent *extent = &recording->chunks[i].extent;

		*(extent->fd == fd ? &inside : &outside) += extent->raw_size;
	}
	return inside > outside;
}

void prec_reader_map_input(struct prec_reader *reader)
{
	struct prec_recording *recording = reader->recording;

	if (!recording->is_container &&
	    prec_events_have_field(&recording->defs.events, PERF_SAMPLE_STACK_USER) &&
	    is_mostly_in(recording, reader->input.fd))
		prec_mapped_open(&recording->mapped, reader->input.fd, reader->input.size);
}

void prec_reader_hold(struct prec_reader *reader)
{
	reader->holds = true;
}

void prec_reader_release(struct prec_reader *reader)
{
	prec_merger_release(&reader->merger);
}

size_t prec_reader_held_bytes(const struct prec_reader *reader)
{
	return reader->merger.retired_bytes;
}

double prec_reader_progress(const struct prec_reader *reader)
{
	size_t total = reader->recording->chunk_count;

	return total ? (double)reader->merger.chunks_taken / (double)total : 1;
}
