/*
 * A small recording, cut at every byte and with every bit flipped. Its one mapping is replaced
 * again and again, and each sample's ip is the number of the mapping that it belongs to.
 */
#include "tests/unit/libformat/drafts.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	ROUNDS = 3,
	SAMPLES_PER_ROUND = 4,
	SAMPLES = ROUNDS * SAMPLES_PER_ROUND,
};

static struct memory_file specimen(void)
{
	struct draft draft = draft_begin((struct prec_writer_opts){ 0 }, PERF_SAMPLE_CALLCHAIN);
	uint64_t time = 0;

	for (uint64_t round = 1; round <= ROUNDS; round++) {
		draft_sideband(&draft, ++time, PERF_RECORD_MMAP2, 0,
			       (struct prec_sideband){
				       .pid = 7, .length = 4096, .inode = round, .name = "file" });
		draft_flush(&draft, time);
		for (int i = 0; i < SAMPLES_PER_ROUND; i++)
			draft_sample(&draft, 0, ++time, round);
		draft_flush(&draft, time);
	}
	return draft_end(&draft);
}

struct outcome {
	bool refused;
	enum prec_status status;
	size_t samples, named, problems;
};

/* Read it as a converter would, and fail on any sample that is false or gets a false name. */
static struct outcome read_truly(const struct memory_file *file)
{
	struct outcome outcome = { 0 };
	struct prec_reader *reader;
	struct prec_error err;
	uint64_t mapping = 0, time = 0;
	bool in_hole = false;

	if (prec_reader_open(file->path, NULL, &reader, &err))
		return (struct outcome){ .refused = true };
	for (const struct prec_record *record; (record = next_record(reader));) {
		const struct prec_sample *sample = &record->sample;

		if (record->type == PREC_RECORD_GAP_BEGIN || record->type == PREC_RECORD_GAP_END) {
			in_hole = record->type == PREC_RECORD_GAP_BEGIN;
			mapping = 0;
		} else if (record->type == PERF_RECORD_MMAP2 && !in_hole) {
			mapping = record->sideband.inode;
		} else if (record->type == PERF_RECORD_SAMPLE) {
			if (sample->time <= time || (mapping && mapping != sample->ip) ||
			    sample->ip !=
				    (sample->time + SAMPLES_PER_ROUND) / (SAMPLES_PER_ROUND + 1))
				ck_abort_msg("the sample at %d is false", (int)sample->time);
			time = sample->time;
			outcome.samples++;
			outcome.named += mapping != 0;
		}
	}
	outcome.status = prec_reader_status(reader);
	outcome.problems = prec_reader_recording(reader)->defs.problem_count;
	prec_reader_destroy(reader);
	return outcome;
}

TEST(a_cut_keeps_all_that_came_before_it)
{
	const struct memory_file file = specimen();
	const off_t first_block_end = PREC_MAGIC_BYTES + PREC_BLOCK_HEADER_BYTES + 24;
	size_t samples = SAMPLES;

	ck_assert_uint_eq(read_truly(&file).named, SAMPLES);
	for (off_t size = lseek(file.fd, 0, SEEK_END) - 1; size >= 0; size--) {
		ck_assert(!ftruncate(file.fd, size));
		struct outcome outcome = read_truly(&file);

		ck_assert_int_eq(outcome.refused, size < first_block_end);
		ck_assert(outcome.refused ||
			  (outcome.status == PREC_TRUNCATED && outcome.problems));
		ck_assert_uint_eq(outcome.named, outcome.samples);
		ck_assert(outcome.samples == samples ||
			  outcome.samples == samples - SAMPLES_PER_ROUND);
		samples = outcome.samples;
	}
	ck_assert_uint_eq(samples, 0);
}

TEST_LOOP(a_flipped_bit_is_noticed_and_costs_at_most_one_block, 8)
{
	const struct memory_file file = specimen();
	struct prec_buf bytes = memory_file_contents(&file);

	for (size_t at = 0; at < bytes.size; at++) {
		ck_assert(pwrite(file.fd, &(uint8_t){ bytes.data[at] ^ 1 << _i }, 1, (off_t)at) ==
			  1);
		struct outcome outcome = read_truly(&file);

		ck_assert_msg(outcome.status != PREC_COMPLETE && outcome.problems &&
				      outcome.named >= SAMPLES - SAMPLES_PER_ROUND,
			      "byte %zu: %zu samples are named", at, outcome.named);
		ck_assert(pwrite(file.fd, bytes.data + at, 1, (off_t)at) == 1);
	}
	prec_buf_free(&bytes);
}

/* As after a power cut, or on a bad disk. */
TEST_LOOP(a_run_of_zeros_gives_nothing_false, 200)
{
	const struct memory_file whole = specimen();
	struct prec_buf bytes = memory_file_contents(&whole);
	uint64_t seed = _i;

	for (int runs = 0; runs < 2; runs++) {
		size_t at = unit_random(&seed) % (bytes.size - 500);

		memset(bytes.data + at, 0, 100 + unit_random(&seed) % 400);
	}
	const struct memory_file file = memory_file_create(bytes.data, bytes.size);
	struct outcome outcome = read_truly(&file);

	ck_assert(!outcome.refused && outcome.status != PREC_COMPLETE);
	prec_buf_free(&bytes);
}
