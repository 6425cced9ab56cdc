/* perfrec.h, as a program outside the project uses it. */
#include "tests/unit/libformat/drafts.h"

#include <errno.h>

static struct prec_error err;

static struct memory_file specimen(void)
{
	struct draft draft = draft_begin((struct prec_writer_opts){ 0 }, PERF_SAMPLE_CALLCHAIN);

	draft_sideband(&draft, 5, PERF_RECORD_COMM, 0,
		       (struct prec_sideband){ .pid = 7, .tid = 8, .name = "app" });
	draft_sample(&draft, 0, 10, 0x123);
	return draft_end(&draft);
}

static int64_t number(const struct prec_record *record, const char *field)
{
	uint64_t value = 0;

	return prec_record_number(record, field, &value) ? (int64_t)value : -1;
}

TEST(fields_are_found_by_name)
{
	const struct memory_file file = specimen();
	struct prec_reader *reader = open_reader(&file, (struct prec_reader_opts){ 0 });
	const struct prec_record *record = next_record(reader);
	uint64_t chain[2] = { 0 };

	ck_assert_str_eq(prec_version(), PREC_VERSION);
	ck_assert_str_eq(prec_reader_event_name(reader, 0), "cycles");
	ck_assert_ptr_null(prec_reader_event_name(reader, 1));
	ck_assert_ptr_null(prec_reader_fact(reader, "hostname"));

	ck_assert_uint_eq(prec_record_type(record), PERF_RECORD_COMM);
	ck_assert_str_eq(prec_record_text(record, "comm"), "app");
	ck_assert(number(record, "tid") == 8 && number(record, "time") == 5);
	ck_assert(number(record, "comm") == -1 && !prec_record_text(record, "tid"));
	ck_assert_uint_eq(prec_record_callchain(record, chain, 2), 0);

	record = next_record(reader);
	ck_assert_int_eq(prec_record_event(record), 0);
	ck_assert(number(record, "ip") == 0x123 && number(record, "addr") == -1);
	ck_assert_uint_eq(prec_record_callchain(record, chain, 1), 2);
	ck_assert(chain[0] == 0x123 && chain[1] == 0);
	prec_reader_destroy(reader);
	prec_reader_destroy(NULL);
}

TEST(options_of_older_and_newer_callers_are_understood)
{
	const struct memory_file file = specimen();
	struct {
		struct prec_reader_opts known;
		size_t newer;
	} opts = { 0 };
	struct prec_reader *reader = NULL;

	ck_assert(prec_reader_open(file.path, &opts.known, &reader, &err));
	ck_assert(err.code == PREC_ERROR_ARGUMENT && !reader);
	for (opts.known.size = sizeof(size_t); opts.known.size < sizeof(opts);) {
		ASSERT_OK(prec_reader_open(file.path, &opts.known, &reader, &err));
		prec_reader_destroy(reader);
		opts.known.size += sizeof(size_t);
	}
	ASSERT_OK(prec_reader_open(file.path, &opts.known, &reader, &err));
	prec_reader_destroy(reader);
	opts.newer = 1;
	ck_assert(prec_reader_open(file.path, &opts.known, &reader, &err));
	ck_assert_int_eq(err.code, PREC_ERROR_TOO_NEW);
}

TEST(other_files_are_called_by_their_names)
{
	static const char *const cases[][2] = {
		{ "", "it is empty" },
		{ "SQLite format 3", "an SQLite database" },
		{ "\x1f\x8b\x08", "gzip" },
		{ "some notes of mine\n", "not a recording" },
	};
	struct prec_reader *reader;

	for (size_t i = 0; i < PREC_COUNT_OF(cases); i++) {
		struct memory_file file = memory_file_create(cases[i][0], strlen(cases[i][0]));

		ck_assert(prec_reader_open(file.path, NULL, &reader, &err));
		ck_assert_int_eq(err.code, PREC_ERROR_NOT_RECORDING);
		ck_assert(strstr(err.cause, file.path) && strstr(err.cause, cases[i][1]));
	}
	ck_assert(prec_reader_open("/no/such/file", NULL, &reader, &err));
	ck_assert(err.code == PREC_ERROR_SYSTEM && err.os_errno == ENOENT);
}
