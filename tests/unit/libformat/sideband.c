/* Records other than samples, and their trailers. */
#include "tests/unit/libformat/random_records.h"

#include <stdio.h>
#include <stdlib.h>

#define BYTES(text) ((struct prec_bytes){ (const uint8_t *)(text), sizeof(text) - 1 })

static const uint64_t four_words[] = { 31, 32, 33, 34 };

/* Every member differs, so that the text shows which each type uses. */
static struct prec_sideband full_body(void)
{
	const struct prec_words words = { (const uint8_t *)four_words, 4, PREC_HOST_BIG_ENDIAN };

	/* clang-format off */
	return (struct prec_sideband){
		.pid = 1, .tid = -1, .ppid = 3, .ptid = 4, .time = 5, .id = 6, .stream_id = 7,
		.lost = 8, .address = 9, .length = 10, .pgoff = 11, .major = 12, .minor = 13,
		.inode = 14, .generation = 15, .prot = 16, .flags = 17, .kind = 18, .cpu = 19,
		.value = 20, .enabled = 21, .running = 22, .old_length = 3, .new_length = 5,
		.name = "eight by", .build_id = BYTES("\xab\xcd"), .bytes = BYTES("01234567"),
		.words = words, .read = { .count = 1, .values = { words.data, 1, words.big_endian } },
	};
	/* clang-format on */
}

static const struct {
	uint32_t type;
	uint16_t misc, size; /* The kernel's, before the trailer. */
	const char *text;
} cases[] = {
	{ 1, 0, 56, "MMAP pid=1 tid=-1 address=9 length=10 pgoff=11 filename=eight by " },
	{ 2, 0, 24, "LOST id=6 lost=8 " },
	{ 3, 0, 32, "COMM pid=1 tid=-1 comm=eight by " },
	{ 4, 0, 32, "EXIT pid=1 ppid=3 tid=-1 ptid=4 time=5 " },
	{ 5, 0, 32, "THROTTLE time=5 id=6 stream_id=7 " },
	{ 6, 0, 32, "UNTHROTTLE time=5 id=6 stream_id=7 " },
	{ 7, 0, 32, "FORK pid=1 ppid=3 tid=-1 ptid=4 time=5 " },
	{ 8, 0, 24, "READ pid=1 tid=-1 read={ values={ { value=31 } } } " },
	{ 10, 0, 88,
	  "MMAP2 pid=1 tid=-1 address=9 length=10 pgoff=11 major=12 minor=13 inode=14 "
	  "generation=15 prot=16 flags=17 filename=eight by " },
	{ 10, PREC_MISC_MMAP_BUILD_ID, 88,
	  "MMAP2 pid=1 tid=-1 address=9 length=10 pgoff=11 build_id=abcd prot=16 flags=17 "
	  "filename=eight by " },
	{ 11, 0, 32, "AUX offset=9 size=10 flags=17 " },
	{ 12, 0, 16, "ITRACE_START pid=1 tid=-1 " },
	{ 13, 0, 16, "LOST_SAMPLES lost=8 " },
	{ 14, 0, 8, "SWITCH " },
	{ 15, 0, 16, "SWITCH_CPU_WIDE next_prev_pid=1 next_prev_tid=-1 " },
	{ 16, 0, 56, "NAMESPACES pid=1 tid=-1 namespaces={ 31 32 33 34 } " },
	{ 17, 0, 40, "KSYMBOL address=9 length=10 ksym_type=18 flags=17 name=eight by " },
	{ 18, 0, 24, "BPF_EVENT bpf_type=18 flags=17 id=6 tag=3031323334353637 " },
	{ 19, 0, 32, "CGROUP id=6 path=eight by " },
	{ 20, 0, 32, "TEXT_POKE address=9 old_length=3 new_length=5 bytes=3031323334353637 " },
	{ 21, 0, 16, "AUX_OUTPUT_HW_ID hw_id=6 " },
	{ 22, 0, 56, "CALLCHAIN_DEFERRED cookie=6 callchain={ 31 32 33 34 } " },
	{ 0x10000, 0, 64,
	  "COUNT time=5 event=0 cpu=19 pid=1 tid=-1 value=20 enabled=21 running=22 flags=17 " },
	{ 0x10001, 0, 16, "GAP_BEGIN time=5 " },
	{ 0x10002, 0, 16, "GAP_END time=5 " },
	{ 0x10003, 0, 24, "PAUSE time=5 flags=17 " },
	{ 0x10004, 0, 24, "RESUME time=5 flags=17 " },
	{ 0x10005, 0, 24, "DAMAGE time=5 flags=17 " },
	{ 0x10006, 0, 40, "WAITING time=5 pid=1 tid=-1 since=20 flags=17 " },
	{ 0x10007, 0, 24, "UNSEEN time=5 tid=-1 flags=17 " },
};

static const struct prec_event event = {
	.attr = { .sample_id_all = true,
		  .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				 PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD },
};
static const struct prec_sample trailer = {
	.pid = 41, .tid = 42, .time = 43, .id = 44, .stream_id = 45, .cpu = 46, .identifier = 47
};

TEST_LOOP(each_type_parses_as_it_was_written, 2 * PREC_COUNT_OF(cases))
{
	const size_t n = _i / 2;
	const bool is_kernels = cases[n].type < PREC_RECORD_USER_START;
	const struct prec_sideband body = full_body();
	struct prec_events events = { .big_endian = _i % 2 };
	struct prec_buf out = { .big_endian = _i % 2 };
	struct prec_record record;
	struct prec_error err;
	char actual[400], expected[400];
	uint64_t time = 0;

	ck_assert_int_eq(prec_events_set(&events, 0, &event, &err), 0);
	ck_assert(prec_sideband_write(cases[n].type, cases[n].misc, &body, &event.attr, &trailer,
				      &out));
	ck_assert_uint_eq(out.size, cases[n].size + (is_kernels ? 48 : 0));
	ck_assert_int_eq(prec_record_parse(&events, out.data, &record), PREC_PARSED);
	char *text = spell_record(&record);

	snprintf(actual, sizeof(actual), "%s %s", prec_record_type_name(record.type), text);
	snprintf(expected, sizeof(expected), "%s%s", cases[n].text,
		 is_kernels ? "sample_id={ identifier=47 pid=41 tid=42 time=43 id=44 stream_id=45 "
			      "cpu=46 } "
			    : "");
	ck_assert_str_eq(actual, expected);
	ck_assert(prec_events_time(&events, record.event, out.data, &time));
	ck_assert_uint_eq(time, is_kernels ? 43 : 5);

	/* With a word less, either a field or the trailer does not fit. */
	for (size_t size = out.size - 8; size >= PREC_HEADER_BYTES; size -= 8) {
		uint8_t *cut = memcpy(malloc(size), out.data, size);

		prec_store(cut + 6, 2, size, out.big_endian);
		ck_assert_int_eq(prec_record_parse(&events, cut, &record), PREC_MALFORMED);
		ck_assert(!prec_events_time(&events, 0, cut, &time) || size >= 16);
		free(cut);
	}
	free(text);
	prec_buf_free(&out);
	prec_events_free(&events);
}

TEST(a_trailer_is_found_where_the_kernel_overstates_the_size)
{
	const uint32_t types[] = { PERF_RECORD_KSYMBOL, PERF_RECORD_BPF_EVENT,
				   PERF_RECORD_TEXT_POKE };

	for (size_t i = 0; i < PREC_COUNT_OF(types); i++) {
		struct prec_sideband body = full_body();
		struct prec_buf out = { 0 };
		struct prec_sample parsed;

		prec_sideband_write(types[i], 0, &body, &event.attr, &trailer, &out);
		memset(prec_buf_extend(&out, 48), 0xee, 48);
		prec_store(out.data + 6, 2, out.size, false);
		ck_assert_pstr_eq(prec_sideband_parse(&event.attr, out.data, false, &body, &parsed),
				  NULL);
		ck_assert_uint_eq(parsed.time, 43);
		ck_assert_uint_eq(parsed.identifier, 47);
		prec_buf_free(&out);
	}
}

TEST(a_name_too_long_for_a_record_is_not_written)
{
	static char name[70000];
	struct prec_buf out = { 0 };

	memset(name, 'x', sizeof(name) - 1);
	ck_assert(!prec_sideband_write(PERF_RECORD_COMM, 0, &(struct prec_sideband){ .name = name },
				       NULL, NULL, &out));
	ck_assert_uint_eq(out.size, 0);
	prec_buf_free(&out);
}

TEST(a_sample_that_is_shorter_than_its_header_is_malformed)
{
	const struct prec_event only_ip = { .attr.sample_type = PERF_SAMPLE_IP };
	struct prec_events events = { 0 };
	struct prec_record record;
	struct prec_error err;
	uint8_t sample[16] = { 0 };

	ck_assert_int_eq(prec_events_set(&events, 0, &only_ip, &err), 0);
	prec_store(sample, 4, PERF_RECORD_SAMPLE, false);
	for (size_t size = 0; size <= sizeof(sample); size++) {
		prec_store(sample + 6, 2, size, false);
		ck_assert_int_eq(prec_record_parse(&events, sample, &record),
				 size == sizeof(sample) ? PREC_PARSED : PREC_MALFORMED);
	}
	prec_events_free(&events);
}
