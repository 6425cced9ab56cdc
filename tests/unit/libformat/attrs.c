/* Attrs of any size, and telling events apart by the ids in their records. */
#include "libformat/base/limits.h"
#include "tests/unit/libformat/random_records.h"

TEST(an_attr_decodes_as_the_kernels_header_lays_it_out)
{
	const struct perf_event_attr theirs = {
		.type = 4,
		.size = sizeof(theirs),
		.config = 0x1122334455,
		.sample_freq = 999,
		.freq = 1,
		.precise_ip = 2,
		.exclude_kernel = 1,
		.sample_id_all = 1,
		.cgroup = 1,
		.config2 = 9,
		.clockid = -3,
		.sample_max_stack = 127,
		.aux_sample_size = 64,
	};
	struct perf_event_attr again;
	struct prec_attr ours;

	prec_attr_decode(&ours, &theirs, sizeof(theirs), PREC_HOST_BIG_ENDIAN);
	ck_assert(ours.type == 4 && ours.config == 0x1122334455 && ours.sample_freq == 999);
	ck_assert(ours.freq && ours.precise_ip == 2 && ours.exclude_kernel && !ours.exclude_user);
	ck_assert(ours.sample_id_all && ours.cgroup && ours.config2 == 9 && ours.clockid == -3);
	ck_assert(ours.sample_max_stack == 127 && ours.aux_sample_size == 64);
	prec_attr_encode(&ours, &again, sizeof(again), PREC_HOST_BIG_ENDIAN);
	ck_assert(memcmp(&again, &theirs, sizeof(theirs)) == 0);
}

TEST(fields_beyond_a_short_attr_are_zero_and_a_long_ones_tail_is_ignored)
{
	const struct prec_attr full = { .config1 = 1, .config2 = 2, .config4 = 4 };
	uint8_t bytes[200];
	struct prec_attr attr;

	prec_attr_encode(&full, bytes, sizeof(bytes), true);
	memset(bytes + PREC_ATTR_KNOWN_BYTES, 0xff, sizeof(bytes) - PREC_ATTR_KNOWN_BYTES);
	prec_attr_decode(&attr, bytes, 64, true);
	ck_assert(attr.config1 == 1 && attr.config2 == 0 && attr.config4 == 0);
	prec_attr_decode(&attr, bytes, sizeof(bytes), true);
	ck_assert(attr.size == 200 && attr.config2 == 2 && attr.config4 == 4);
}

TEST(the_needed_size_is_one_that_the_abi_has_had)
{
	ck_assert_uint_eq(prec_attr_needed_size(&(struct prec_attr){ .config1 = 1 }), 64);
	ck_assert_uint_eq(prec_attr_needed_size(&(struct prec_attr){ .config2 = 1 }), 72);
	ck_assert_uint_eq(prec_attr_needed_size(&(struct prec_attr){ .sample_regs_user = 1 }), 96);
	ck_assert_uint_eq(prec_attr_needed_size(&(struct prec_attr){ .sample_max_stack = 1 }), 112);
	ck_assert_uint_eq(prec_attr_needed_size(&(struct prec_attr){ .config3 = 1 }), 136);
}

static void add_event(struct prec_events *events, struct prec_attr attr, uint64_t id)
{
	const struct prec_id known = { id, events->count, -1, -1 };
	struct prec_error err;

	ck_assert(!prec_events_set(events, events->count, &(struct prec_event){ .attr = attr },
				   &err));
	ck_assert(!prec_events_add_id(events, known, &err));
}

/* Even seeds find the id by IDENTIFIER, and odd ones by ID among equal leading fields. */
TEST_LOOP(every_record_finds_its_event_and_time, 200)
{
	const uint64_t around_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR |
				   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	uint64_t seed = _i, shared = unit_random(&seed) & around_id & ~PERF_SAMPLE_IDENTIFIER;
	struct prec_events events = { .big_endian = _i / 2 % 2 };
	struct prec_error err;

	for (int i = 0; i < 4; i++) {
		struct prec_attr attr = random_attr(&seed);

		attr.sample_id_all = true;
		attr.sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER;
		if (_i % 2)
			attr.sample_type =
				(attr.sample_type & ~around_id) | shared | PERF_SAMPLE_ID;
		add_event(&events, attr, 500 + i);
	}
	ck_assert_int_eq(prec_events_check(&events, &err), 0);
	for (int i = 0; i < 4; i++) {
		const struct prec_attr *attr = &events.items[i].attr;
		struct sample_storage storage;
		struct prec_sample sample = random_sample(attr, &storage, &seed);
		struct prec_buf out = { .big_endian = events.big_endian };
		size_t starts[3];

		sample.identifier = sample.id = 500 + i;
		sample.time = 77;
		starts[0] = 0;
		prec_sample_write(&sample, 0, &out);
		starts[1] = out.size;
		prec_sideband_write(PERF_RECORD_COMM, 0, &(struct prec_sideband){ 0 }, attr,
				    &sample, &out);
		starts[2] = out.size;
		prec_sideband_write(PERF_RECORD_KSYMBOL, 0, &(struct prec_sideband){ 0 }, attr,
				    &sample, &out);
		for (size_t j = 0; j < PREC_COUNT_OF(starts); j++) {
			uint64_t time = 0;

			ck_assert_int_eq(prec_events_owner(&events, out.data + starts[j]), i);
			ck_assert(prec_events_time(&events, i, out.data + starts[j], &time));
			ck_assert_uint_eq(time, 77);
		}
		prec_buf_free(&out);
	}
	prec_events_free(&events);
}

TEST(events_that_cannot_be_told_apart_are_refused_with_the_reason)
{
	static const struct {
		struct prec_attr first, second;
		const char *reason;
	} cases[] = {
		{ { .sample_type = PERF_SAMPLE_IP }, { .sample_type = PERF_SAMPLE_ID }, "no id" },
		{ { .sample_type = PERF_SAMPLE_ID }, { .sample_type = PERF_SAMPLE_IP }, "no id" },
		{ { .sample_type = PERF_SAMPLE_ID },
		  { .sample_type = PERF_SAMPLE_ID | PERF_SAMPLE_IP },
		  "different places" },
		{ { .sample_type = PERF_SAMPLE_ID, .sample_id_all = true },
		  { .sample_type = PERF_SAMPLE_ID | PERF_SAMPLE_CPU, .sample_id_all = true },
		  "different places" },
		{ { .sample_type = PERF_SAMPLE_ID, .sample_id_all = true },
		  { .sample_type = PERF_SAMPLE_ID },
		  "sample_id_all" },
	};

	for (size_t i = 0; i < PREC_COUNT_OF(cases); i++) {
		struct prec_events events = { 0 };
		struct prec_error err;

		add_event(&events, cases[i].first, 1);
		add_event(&events, cases[i].second, 2);
		ck_assert_int_eq(prec_events_check(&events, &err), -1);
		ck_assert_msg(strstr(err.cause, cases[i].reason), "%s", err.cause);
		prec_events_free(&events);
	}
}

static enum prec_parse_result parse_sample_of(const struct prec_events *events, uint64_t id,
					      int *event)
{
	struct prec_buf out = { 0 };
	struct prec_record record;

	prec_sample_write(
		&(struct prec_sample){ .fields = PERF_SAMPLE_IDENTIFIER, .identifier = id }, 0,
		&out);
	enum prec_parse_result result = prec_record_parse(events, out.data, &record);

	*event = record.event;
	prec_buf_free(&out);
	return result;
}

TEST(an_unknown_id_is_nobodys_unless_there_is_surely_one_event)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_IDENTIFIER };
	struct prec_events events = { 0 };
	int event;

	ck_assert_int_eq(parse_sample_of(&events, 9, &event), PREC_UNKNOWN_EVENT);
	add_event(&events, attr, 1);
	ck_assert_int_eq(parse_sample_of(&events, 9, &event), PREC_PARSED);
	events.incomplete = true;
	ck_assert_int_eq(parse_sample_of(&events, 9, &event), PREC_UNKNOWN_EVENT);
	add_event(&events, attr, 2);
	ck_assert_int_eq(parse_sample_of(&events, 9, &event), PREC_UNKNOWN_EVENT);
	ck_assert_int_eq(parse_sample_of(&events, 0, &event), PREC_PARSED);
	ck_assert_int_eq(event, 0);
	prec_events_free(&events);
}

TEST(an_id_given_again_keeps_what_is_known_of_it)
{
	struct prec_events events = { 0 };
	struct prec_error err;

	ck_assert(!prec_events_add_id(&events, (struct prec_id){ 7, 0, 3, 40 }, &err));
	ck_assert(!prec_events_add_id(&events, (struct prec_id){ 7, 1, -1, 41 }, &err));
	ck_assert(!prec_events_add_id(&events, (struct prec_id){ 7, 1, -1, -1 }, &err));
	const struct prec_id *id = prec_events_find_id(&events, 7);

	ck_assert(events.id_count == 1 && id->event == 1 && id->cpu == 3 && id->tid == 41);
	prec_events_free(&events);
}

TEST(events_past_a_limit_are_refused)
{
	static char huge[PREC_MAX_TEXT_BYTES + 2];
	const struct prec_event long_attr = { .stored_attr = { (uint8_t *)huge,
							       PREC_MAX_ATTR_BYTES + 1 } };
	struct prec_events events = { 0 };
	struct prec_error err[3];

	memset(huge, 'x', sizeof(huge) - 1);
	ck_assert(prec_events_set(&events, PREC_MAX_EVENTS, &(struct prec_event){ 0 }, &err[0]));
	ck_assert(prec_events_set(&events, 0, &long_attr, &err[1]));
	ck_assert(prec_events_set(&events, 0, &(struct prec_event){ .format = huge }, &err[2]));
	for (size_t i = 0; i < PREC_COUNT_OF(err); i++)
		ck_assert_int_eq(err[i].code, PREC_ERROR_LIMIT);
	ck_assert_uint_eq(events.count, 0);
	prec_events_free(&events);
}
