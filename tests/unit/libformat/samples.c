/* Samples: parsing, sizing and synthesizing. */
#include "tests/unit/libformat/random_records.h"

#include <stdlib.h>

static const char *parse_words(const struct prec_attr *attr, const uint64_t *words, size_t count,
			       struct prec_sample *ret)
{
	return prec_sample_parse(attr, words, 8 * count, PREC_HOST_BIG_ENDIAN, ret);
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	return prec_load64((uint32_t[]){ first, second }, PREC_HOST_BIG_ENDIAN);
}

TEST(fields_are_in_the_kernels_order)
{
	const struct prec_attr attr = { .sample_type = PREC_SAMPLE_KNOWN & ~PERF_SAMPLE_WEIGHT,
					.read_format = PERF_FORMAT_ID,
					.sample_regs_user = 5,
					.sample_regs_intr = 1 };
	/* clang-format off */
	const uint64_t words[] = {
		1, 2, pair(3, 4), 5, 6, 7, 8, pair(9, 0), 10, /* identifier to period */
		11, 12, /* read */
		2, 13, 14, /* callchain */
		pair(4, 0x0f0f0f0f), /* raw */
		0, /* branches */
		2, 16, 17, /* user registers */
		8, 0x1212121212121212, 3, /* stack */
		19, 20, 21, /* weight, data_src, transaction */
		1, 22, /* registers at the interrupt */
		23, 24, 25, 26, /* phys_addr, cgroup, page sizes */
		8, 0x1b1b1b1b1b1b1b1b, /* aux */
	};
	/* clang-format on */
	struct prec_sample sample;

	ck_assert_pstr_eq(parse_words(&attr, words, PREC_COUNT_OF(words), &sample), NULL);
	char *text = spell_sample(&sample);

	ck_assert_str_eq(
		text,
		"identifier=1 ip=2 pid=3 tid=4 time=5 addr=6 id=7 stream_id=8 cpu=9 period=10 "
		"read={ values={ { value=11 id=12 } } } callchain={ 13 14 } raw=0f0f0f0f "
		"branches={ } regs_user={ abi=2 values={ 16 17 } } stack_size=8 stack=121212 "
		"weight=19 data_src=20 transaction=21 regs_intr={ abi=1 values={ 22 } } "
		"phys_addr=23 cgroup=24 data_page_size=25 code_page_size=26 aux=1b1b1b1b1b1b1b1b ");
	free(text);

	uint64_t value = 0;

	ck_assert(prec_regs_get(&sample.regs_user, 2, &value));
	ck_assert_uint_eq(value, 17);
	ck_assert(!prec_regs_get(&sample.regs_user, 1, &value));
	ck_assert(!prec_regs_get(&sample.regs_user, 64, &value));
}

TEST(both_read_layouts_place_times_ids_and_losses)
{
	const uint64_t single[] = { 1, 2, 3, 4, 5 }, group[] = { 2, 2, 3, 1, 4, 5, 6, 7, 8 };
	struct prec_attr attr = { .sample_type = PERF_SAMPLE_READ, .read_format = 23 };
	struct prec_sample sample;

	ck_assert_pstr_eq(parse_words(&attr, single, PREC_COUNT_OF(single), &sample), NULL);
	char *text = spell_sample(&sample);

	ck_assert_str_eq(text, "read={ enabled=2 running=3 values={ { value=1 id=4 lost=5 } } } ");
	free(text);
	attr.read_format |= PERF_FORMAT_GROUP;
	ck_assert_pstr_eq(parse_words(&attr, group, PREC_COUNT_OF(group), &sample), NULL);
	text = spell_sample(&sample);
	ck_assert_str_eq(text, "read={ enabled=2 running=3 values={ { value=1 id=4 lost=5 } "
			       "{ value=6 id=7 lost=8 } } } ");
	free(text);
}

TEST_LOOP(parsing_undoes_synthesizing_in_either_byte_order, 2)
{
	for (uint64_t run = 0, seed = 1; run < 5000; run++) {
		const struct prec_attr attr = random_attr(&seed);
		struct sample_storage storage;
		struct prec_sample made = random_sample(&attr, &storage, &seed), parsed;
		struct prec_buf out = { .big_endian = _i };

		ck_assert(prec_sample_write(&made, 2, &out));
		ck_assert_uint_eq(out.size, prec_sample_size(&made));
		ck_assert_uint_eq(prec_header_load(out.data, _i).size, out.size);
		ck_assert_pstr_eq(prec_sample_parse(&attr, out.data + 8, out.size - 8, _i, &parsed),
				  NULL);
		ck_assert_uint_eq(parsed.unparsed, 0);
		char *expected = spell_sample(&made), *actual = spell_sample(&parsed);

		ck_assert_str_eq(actual, expected);
		free(expected);
		free(actual);
		prec_buf_free(&out);
	}
}

/* Each length has an allocation of its own, so that the sanitizer sees any read past it. */
TEST_LOOP(a_cut_sample_names_the_field_that_does_not_fit, 40)
{
	uint64_t seed = _i;
	struct prec_attr attr = random_attr(&seed);
	struct sample_storage storage;
	struct prec_buf out = { .big_endian = _i % 2 };

	/* With optional parts in it, a shorter sample can be a valid one. */
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	struct prec_sample sample = random_sample(&attr, &storage, &seed);

	ck_assert(prec_sample_write(&sample, 0, &out));
	for (size_t size = 1; size < out.size - 8; size++) {
		void *body = memcpy(malloc(size), out.data + 8, size);

		ck_assert_ptr_nonnull(prec_sample_parse(&attr, body, size, _i % 2, &sample));
		free(body);
	}
	prec_buf_free(&out);
}

TEST(counts_that_would_wrap_are_refused)
{
	static const struct {
		uint64_t sample_type, words[5];
		const char *field;
	} cases[] = {
		{ PERF_SAMPLE_CALLCHAIN, { 1ull << 61 }, "callchain" },
		{ PERF_SAMPLE_BRANCH_STACK, { UINT64_MAX / 24 + 1 }, "branches" },
		{ PERF_SAMPLE_READ, { 1ull << 61 }, "read" },
		{ PERF_SAMPLE_STACK_USER, { UINT64_MAX }, "stack" },
		{ PERF_SAMPLE_STACK_USER, { 8, 0, 9 }, "stack" },
		{ PERF_SAMPLE_REGS_USER, { 6, 1ull << 32, 1ull << 32 }, "regs_user" },
		{ PERF_SAMPLE_REGS_USER, { 6, 0, 0, 1, 1ull << 61 }, "regs_user" },
		{ PERF_SAMPLE_AUX, { -8ull }, "aux" },
	};
	struct prec_sample sample;

	for (size_t i = 0; i < PREC_COUNT_OF(cases); i++) {
		const struct prec_attr attr = { .sample_type = cases[i].sample_type,
						.read_format = PERF_FORMAT_GROUP };

		ck_assert_pstr_eq(parse_words(&attr, cases[i].words, 5, &sample), cases[i].field);
	}
}

TEST(the_size_tells_which_parts_a_branch_stack_has)
{
	struct prec_attr attr = { .sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT,
				  .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX };
	const uint64_t empty[] = { 0, 77 }, counted[] = { 1, 5, 10, 20, 0, 3, 77 };
	struct prec_sample sample;

	ck_assert_pstr_eq(parse_words(&attr, empty, 2, &sample), NULL);
	ck_assert(!sample.branches.has_hw_index);
	ck_assert_uint_eq(sample.weight, 77);
	ck_assert_pstr_eq(parse_words(&attr, counted, 7, &sample), NULL);
	ck_assert_uint_eq(prec_word(sample.branches.counters, 0), 3);
	ck_assert_uint_eq(sample.weight, 77);
}

TEST(branch_flags_lie_where_the_compiler_puts_them)
{
	const struct perf_branch_entry entry = {
		.from = 1, .to = 2, .predicted = 1, .abort = 1, .cycles = 0x1234, .type = 9
	};
	const struct prec_branch_stack stack = {
		.count = 1, .entries = { (const uint8_t *)&entry, 3, PREC_HOST_BIG_ENDIAN }
	};
	struct prec_branch branch = prec_branch(&stack, 0);

	ck_assert(!branch.mispredicted && branch.predicted && !branch.in_tx && branch.abort);
	ck_assert_uint_eq(branch.cycles, 0x1234);
	ck_assert_uint_eq(branch.type, 9);
}

TEST(bytes_after_the_known_fields_are_counted)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_IP | 1ull << 40 };
	struct prec_sample sample;

	ck_assert_pstr_eq(parse_words(&attr, (uint64_t[]){ 7, 8, 9 }, 3, &sample), NULL);
	ck_assert_uint_eq(sample.ip, 7);
	ck_assert_uint_eq(sample.unparsed, 16);
}

TEST(a_sample_too_large_for_a_record_is_not_written)
{
	const struct prec_sample sample = { PERF_SAMPLE_STACK_USER, .stack.size = 65528 };
	struct prec_buf out = { 0 };

	ck_assert(!prec_sample_write(&sample, 0, &out));
	ck_assert_uint_eq(out.size, 0);
}
