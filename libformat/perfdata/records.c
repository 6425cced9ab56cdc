/*
 * What becomes of each record. The kernel's are kept for the reader. perf's own, and simpleperf's,
 * are acted on here in stored order, or counted as skipped.
 */
#include "libformat/perfdata/marks.h"
#include "libformat/perfdata/pruned.h"
#include "libformat/perfdata/survey.h"
#include "libformat/record/record.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct record_kind {
	uint32_t type;
	const char *name;
	/* Is given the body. With neither this nor `skipped`, the record has nothing to add. */
	int (*read)(struct prec_pd_survey *s, struct prec_cursor *c);
	const char *skipped; /* What is lost by skipping it. */
};

int prec_pd_add_id(struct prec_pd_survey *s, struct prec_id id)
{
	if (s->chunker.any_unowned && prec_pd_forget_times(s))
		return -1;
	return prec_events_add_id(s->events, id, s->err);
}

static int read_attr(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_cursor ahead = *c;

	prec_cursor_take(&ahead, 4);
	uint32_t size = prec_cursor_u32(&ahead);
	struct prec_bytes attr = prec_cursor_bytes(c, size ? size : PREC_ATTR_MIN_BYTES);

	c->failed |= attr.size < PREC_ATTR_MIN_BYTES;
	if (c->failed)
		return 0;
	if (s->chunker.any_record && prec_pd_forget_times(s))
		return -1;
	return prec_pd_add_event(s, attr, c);
}

static int read_event_type(struct prec_pd_survey *s, struct prec_cursor *c)
{
	size_t left = prec_cursor_left(c);

	return prec_pd_event_type(s, c, left > 8 ? left - 8 : 0);
}

/* The form that holds its blob. */
static int read_tracing_data(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_cursor blob = prec_cursor_split(c, prec_cursor_u32(c));
	int result = prec_pd_tracing_data(s, &blob);

	c->failed |= blob.failed;
	return result;
}

static int read_id_index(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_words entries = prec_cursor_words(c, prec_cursor_u64(c), 4);

	for (size_t i = 0; i < entries.count; i += 4) {
		const struct prec_id *known = prec_events_find_id(s->events, prec_word(entries, i));

		if (!known)
			continue;
		struct prec_id id = { known->id, known->event, (int32_t)prec_word(entries, i + 2),
				      (int32_t)prec_word(entries, i + 3) };

		if (prec_events_add_id(s->events, id, s->err))
			return -1;
	}
	return 0;
}

static int replace_text(struct prec_pd_survey *s, const char **field, struct prec_cursor *c)
{
	const char *text = prec_cursor_cstr(c);

	if (*text)
		*field = NULL;
	return prec_pd_set_if_unset(s, field, text);
}

static int read_event_update(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint64_t kind = prec_cursor_u64(c);
	const struct prec_id *id = prec_events_find_id(s->events, prec_cursor_u64(c));
	uint64_t bits;
	double scale;

	if (c->failed || (!id && s->events->count != 1))
		return 0;
	size_t index = id ? id->event : 0;
	struct prec_event *event = &s->events->items[index];

	switch (kind) {
	case PREC_PD_UPDATE_UNIT:
		return replace_text(s, &event->unit, c);
	case PREC_PD_UPDATE_NAME:
		return replace_text(s, &event->name, c);
	case PREC_PD_UPDATE_CPUS:
		return prec_pd_stat_event_cpus(s, index, c);
	case PREC_PD_UPDATE_SCALE:
		bits = prec_cursor_u64(c);
		memcpy(&scale, &bits, sizeof(scale));
		event->scale = isfinite(scale) && scale != 1 ? scale : 0;
		return 0;
	default:
		return 0;
	}
}

static int read_time_conv(struct prec_pd_survey *s, struct prec_cursor *c)
{
	uint64_t values[PREC_TIME_CONV_FIELDS] = { 0 };
	char text[PREC_TIME_CONV_FIELDS * 21];

	for (size_t i = 0; i < 3; i++)
		values[i] = prec_cursor_u64(c);
	if (prec_cursor_left(c)) {
		values[3] = prec_cursor_u64(c);
		values[4] = prec_cursor_u64(c);
		prec_cursor_take(c, 1); /* cap_user_time_zero */
		values[5] = prec_cursor_u8(c);
	}
	/* With no multiplier, the kernel offered no conversion. */
	if (c->failed || !values[1])
		return 0;
	snprintf(text, sizeof(text),
		 "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, values[0],
		 values[1], values[2], values[3], values[4], values[5]);
	return prec_pd_fact(s, PREC_FACT_TIME_CONV, text);
}

static int read_split(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_bytes part = prec_cursor_bytes(c, prec_cursor_left(c));

	if (s->split.size + part.size > PREC_PD_MAX_SECTION_BYTES)
		return prec_fail(s->err, PREC_ERROR_LIMIT,
				 "a split record passes the limit of %d MiB",
				 PREC_PD_MAX_SECTION_BYTES >> 20);
	prec_buf_put(&s->split, part.data, part.size);
	return s->split.failed ? prec_fail_memory(s->err) : 0;
}

static int read_split_end(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_pd_raw_record whole = { .bytes = { s->split.data, s->split.size },
					    .offset = PREC_PD_NOWHERE };

	s->split.size = 0;
	if (whole.bytes.size >= PREC_HEADER_BYTES)
		whole.header = prec_header_load(whole.bytes.data, s->big_endian);
	/* Only simpleperf's own records can be that large, and the parts do not nest. */
	c->failed = whole.header.type < PREC_PD_RECORD_KERNEL_SYMBOL ||
		    whole.header.type == PREC_PD_RECORD_SPLIT ||
		    whole.header.type == PREC_PD_RECORD_SPLIT_END;
	return c->failed ? 0 : prec_pd_record(s, NULL, &whole);
}

static const struct record_kind kinds[] = {
	{ PREC_PD_RECORD_FINISHED_ROUND, "FINISHED_ROUND", NULL, NULL },
	{ PREC_PD_RECORD_ATTR, "ATTR", read_attr, NULL },
	{ PREC_PD_RECORD_EVENT_TYPE, "EVENT_TYPE", read_event_type, NULL },
	{ PREC_PD_RECORD_TRACING_DATA, "TRACING_DATA", read_tracing_data, NULL },
	{ PREC_PD_RECORD_BUILD_ID, "BUILD_ID", NULL, NULL },
	{ PREC_PD_RECORD_ID_INDEX, "ID_INDEX", read_id_index, NULL },
	{ PREC_PD_RECORD_AUXTRACE_INFO, "AUXTRACE_INFO", prec_pd_tracer, NULL },
	{ PREC_PD_RECORD_AUXTRACE, "AUXTRACE", NULL, NULL },
	{ PREC_PD_RECORD_AUXTRACE_ERROR, "AUXTRACE_ERROR", NULL, "errors in decoding a trace" },
	{ PREC_PD_RECORD_THREAD_MAP, "THREAD_MAP", prec_pd_stat_threads, NULL },
	{ PREC_PD_RECORD_CPU_MAP, "CPU_MAP", prec_pd_stat_cpus, NULL },
	{ PREC_PD_RECORD_STAT_CONFIG, "STAT_CONFIG", NULL, NULL },
	{ PREC_PD_RECORD_STAT, "STAT", prec_pd_stat_reading, NULL },
	{ PREC_PD_RECORD_STAT_ROUND, "STAT_ROUND", prec_pd_stat_round, NULL },
	{ PREC_PD_RECORD_EVENT_UPDATE, "EVENT_UPDATE", read_event_update, NULL },
	{ PREC_PD_RECORD_TIME_CONV, "TIME_CONV", read_time_conv, NULL },
	{ PREC_PD_RECORD_FEATURE, "FEATURE", NULL, NULL },
	{ PREC_PD_RECORD_FINISHED_INIT, "FINISHED_INIT", NULL, NULL },
	{ PREC_PD_RECORD_BPF_METADATA, "BPF_METADATA", NULL, "BPF programs' metadata" },
	{ PREC_PD_RECORD_SCHEDSTAT_CPU, "SCHEDSTAT_CPU", NULL, "scheduler statistics" },
	{ PREC_PD_RECORD_SCHEDSTAT_DOMAIN, "SCHEDSTAT_DOMAIN", NULL, "scheduler statistics" },
	{ PREC_PD_RECORD_KERNEL_SYMBOL, "KERNEL_SYMBOL", prec_pd_simpleperf_kallsyms, NULL },
	{ PREC_PD_RECORD_DSO, "DSO", prec_pd_simpleperf_dso, NULL },
	{ PREC_PD_RECORD_SYMBOL, "SYMBOL", prec_pd_simpleperf_symbol, NULL },
	{ PREC_PD_RECORD_SPLIT, "SPLIT", read_split, NULL },
	{ PREC_PD_RECORD_SPLIT_END, "SPLIT_END", read_split_end, NULL },
	{ PREC_PD_RECORD_EVENT_ID, "EVENT_ID", prec_pd_simpleperf_ids, NULL },
	{ PREC_PD_RECORD_CALLCHAIN, "CALLCHAIN", NULL, "simpleperf's notes on joining stacks" },
	{ PREC_PD_RECORD_UNWINDING_RESULT, "UNWINDING_RESULT", NULL,
	  "simpleperf's notes on unwinding" },
	{ PREC_PD_RECORD_INLINE_TRACING_DATA, "TRACING_DATA", read_tracing_data, NULL },
	{ PREC_PD_RECORD_DEBUG, "DEBUG", NULL, "simpleperf's debugging messages" },
};

static const struct record_kind *find_kind(uint32_t type)
{
	for (size_t i = 0; i < PREC_COUNT_OF(kinds); i++) {
		if (kinds[i].type == type)
			return &kinds[i];
	}
	return NULL;
}

static int count_unknown(struct prec_pd_survey *s, uint32_t type)
{
	char subject[24] = "type above 65535";

	/* These are most likely noise, which must not make a row each. */
	if (type <= UINT16_MAX)
		snprintf(subject, sizeof(subject), "type %" PRIu32, type);
	return prec_recording_problem(
		s->recording, s->err, PREC_KIND(unknown_record), subject, 1,
		"records of an unknown type were skipped; a newer version may read them");
}

/* Note where a pipe's feature lies. perf ends the list with an empty one that means nothing. */
static int locate_feature(struct prec_pd_survey *s, const struct prec_pd_raw_record *record,
			  struct prec_cursor *c)
{
	uint64_t number = prec_cursor_u64(c);

	if (!prec_cursor_left(c))
		return 0;
	if (number >= PREC_PD_FEATURE_COUNT)
		return prec_recording_problem(s->recording, s->err, PREC_KIND(unknown_feature),
					      "feature above 255", 1,
					      "sections of an unknown kind were skipped");
	s->features[number] =
		(struct prec_pd_section){ record->offset + c->pos, prec_cursor_left(c), true };
	return 0;
}

int prec_pd_malformed_record(struct prec_pd_survey *s, const char *name)
{
	return prec_recording_problem(
		s->recording, s->err, PREC_KIND(malformed_record), name, 1,
		"records that do not hold what their type calls for were skipped");
}

static int act_on(struct prec_pd_survey *s, const struct prec_pd_input *input,
		  const struct prec_pd_raw_record *record)
{
	const struct record_kind *kind = find_kind(record->header.type);
	struct prec_cursor c = prec_pd_body(s, record);
	int result = 0;

	if (!kind)
		return count_unknown(s, record->header.type);
	if (kind->skipped)
		return prec_recording_problem(s->recording, s->err, PREC_KIND(skipped_record),
					      kind->name, 1, "records that hold %s were skipped",
					      kind->skipped);
	if (kind->type == PREC_PD_RECORD_FEATURE) {
		c.failed = input != &s->main || record->offset == PREC_PD_NOWHERE;
		result = locate_feature(s, record, &c);
	} else if (kind->type == PREC_PD_RECORD_BUILD_ID) {
		result = prec_pd_build_id_record(s, record->header.misc, &c);
	} else if (kind->read) {
		result = kind->read(s, &c);
	}
	return result || !c.failed ? result : prec_pd_malformed_record(s, kind->name);
}

bool prec_pd_rewrites_samples(const struct prec_pd_survey *s)
{
	return s->is_hiperf || s->off_cpu.possible || s->has_pruned;
}

static int keep_pruned(struct prec_pd_survey *s, const struct prec_pd_input *input,
		       const struct prec_pd_raw_record *record)
{
	struct prec_record parsed;

	s->stack.big_endian = s->big_endian;
	if (prec_record_parse(s->events, record->bytes.data, &parsed) == PREC_PARSED &&
	    s->events->items[parsed.event].flags & PREC_EVENT_PRUNED &&
	    prec_pd_write_pruned(&parsed.sample, parsed.misc, &s->stack, &s->rewritten))
		return prec_pd_keep_rewritten(s);
	return s->rewritten.failed ? prec_fail_memory(s->err) : prec_pd_keep(s, input, record);
}

static int keep_or_unmark(struct prec_pd_survey *s, const struct prec_pd_input *input,
			  const struct prec_pd_raw_record *record)
{
	struct prec_sideband body;
	struct prec_record parsed;
	uint32_t type;

	if (prec_record_parse(s->events, record->bytes.data, &parsed) != PREC_PARSED ||
	    !prec_pd_read_mark(&parsed, &type, &body))
		return prec_pd_keep(s, input, record);
	if (type == PREC_PD_MARK_STATUS)
		return prec_recording_flaw(
			s->recording, s->err,
			body.flags == PREC_TRUNCATED ? PREC_TRUNCATED : PREC_DAMAGED,
			"records were missing from the recording that this file was exported from");
	if (type < PREC_PD_MARK_FACT + PREC_PD_MARKED_FACTS)
		return prec_pd_number_fact(s, prec_pd_marked_facts[type - PREC_PD_MARK_FACT],
					   body.flags);
	prec_sideband_write(type, 0, &body, NULL, NULL, &s->rewritten);
	return prec_pd_keep_rewritten(s);
}

int prec_pd_record(struct prec_pd_survey *s, const struct prec_pd_input *input,
		   const struct prec_pd_raw_record *record)
{
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_SAMPLE && s->has_pruned)
		return keep_pruned(s, input, record);
	if (type == PERF_RECORD_SAMPLE && prec_pd_rewrites_samples(s))
		return s->is_hiperf ? prec_pd_hiperf_sample(s, input, record)
				    : prec_pd_off_cpu_sample(s, input, record);
	if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	    type == PERF_RECORD_FORK)
		return prec_pd_keep_with_trailer(s, input, record);
	if (type == PERF_RECORD_UNTHROTTLE)
		return keep_or_unmark(s, input, record);
	if (type == PERF_RECORD_EXIT && s->off_cpu.possible && prec_pd_off_cpu_exit(s, record))
		return -1;
	if (type >= PREC_RECORD_USER_START && act_on(s, input, record))
		return -1;
	/* Higher types never reach the reader, which would take some for the container's own. */
	return type <= PREC_RECORD_LAST_OF_PERF ? prec_pd_keep(s, input, record) : 0;
}
