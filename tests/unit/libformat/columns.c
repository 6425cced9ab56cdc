/* The column encoding gives back the records that went in, and survives any other input. */
#include "libformat/container/columns.h"
#include "libformat/container/block.h"
#include "tests/unit/libformat/random_records.h"

#include <stdlib.h>

#define X86_REGISTERS ((struct prec_frame_registers){ .sp = 7, .ip = 8, .fp = 6 })

/* One block, in both encodings. */
struct block {
	struct prec_encoder *encoder;
	struct prec_buf plain, columns;
	size_t run;
};

static void start_run(struct block *block, int32_t ring)
{
	prec_encoder_run(block->encoder, ring);
	prec_buf_u32(&block->plain, ring);
	prec_buf_u32(&block->plain, 0);
	block->run = block->plain.size;
}

/* The record is the end of `plain`, from @start. */
static void encode(struct block *block, size_t start, int owner, const struct prec_attr *attr)
{
	prec_store(block->plain.data + block->run - 4, 4, block->plain.size - block->run, false);
	prec_encoder_add(block->encoder, block->plain.data + start, owner, attr, X86_REGISTERS);
}

static void add_sample(struct block *block, int owner, const struct prec_attr *attr,
		       const struct prec_sample *sample, uint16_t misc)
{
	size_t start = block->plain.size;

	ck_assert(prec_sample_write(sample, misc, &block->plain));
	encode(block, start, owner, attr);
}

static void finish(struct block *block)
{
	const struct prec_bytes *pieces;
	size_t count = prec_encoder_finish(block->encoder, &pieces);

	ck_assert_uint_gt(count, 0);
	for (size_t i = 0; i < count; i++)
		prec_buf_put(&block->columns, pieces[i].data, pieces[i].size);
	prec_encoder_reset(block->encoder);
}

static int decode(const struct block *block, size_t size, uint8_t *out)
{
	struct prec_error err;
	int result = prec_columns_decode((struct prec_bytes){ block->columns.data, size }, out,
					 block->plain.size, &err);

	ck_assert(!result || err.code == PREC_ERROR_MALFORMED);
	return result;
}

static void check_and_clear(struct block *block)
{
	uint8_t *decoded = malloc(block->plain.size);

	ck_assert_int_eq(decode(block, block->columns.size, decoded), 0);
	ck_assert(memcmp(decoded, block->plain.data, block->plain.size) == 0);
	free(decoded);
	prec_buf_free(&block->plain);
	prec_buf_free(&block->columns);
}

static void fill_at_random(struct block *block, size_t count, uint64_t *seed)
{
	struct prec_attr attrs[3];
	struct sample_storage storage;

	for (size_t i = 0; i < PREC_COUNT_OF(attrs); i++)
		attrs[i] = random_attr(seed);
	for (size_t i = 0; i < count; i++) {
		int owner = (int)random_below(seed, PREC_COUNT_OF(attrs));
		struct prec_sample sample = random_sample(&attrs[owner], &storage, seed);

		if (!i || !random_below(seed, 20))
			start_run(block, (int32_t)random_below(seed, 300) - 1);
		size_t start = block->plain.size;

		if (random_below(seed, 10)) {
			add_sample(block, owner, &attrs[owner], &sample, random_below(seed, 2));
		} else if (random_below(seed, 2)) {
			/* It does not fit the attr that it is said to have. */
			add_sample(block, (owner + 1) % 3, &attrs[(owner + 1) % 3],
				   &(struct prec_sample){ PERF_SAMPLE_IP, .ip = 5 }, 0);
		} else {
			prec_sideband_write(PERF_RECORD_COMM, 0,
					    &(struct prec_sideband){ .name = "x" }, &attrs[owner],
					    &sample, &block->plain);
			encode(block, start, owner, NULL);
		}
	}
	finish(block);
}

TEST_LOOP(decoding_gives_the_same_records, 20)
{
	struct block block = { .encoder = prec_encoder_create() };
	uint64_t seed = _i;

	for (int i = 0; i < 20; i++) {
		fill_at_random(&block, 1 + random_below(&seed, 400), &seed);
		check_and_clear(&block);
	}
	prec_encoder_destroy(block.encoder);
}

TEST(an_address_costs_the_same_after_a_stray_word)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	struct block block = { .encoder = prec_encoder_create() };
	size_t sizes[2];

	for (size_t stray = 0; stray < 2; stray++) {
		uint64_t seed = 1;

		start_run(&block, 0);
		for (int i = 0; i < 1000; i++) {
			const uint64_t chain[] = { 0x400000 + random_below(&seed, 1 << 22),
						   (stray ? 0x7fbefc000000 : 0x800000) +
							   random_below(&seed, 1 << 22) };
			const struct prec_sample sample = {
				attr.sample_type,
				.callchain = { (const uint8_t *)chain, 2, PREC_HOST_BIG_ENDIAN }
			};

			add_sample(&block, 0, &attr, &sample, 0);
		}
		finish(&block);
		sizes[stray] = block.columns.size;
		check_and_clear(&block);
	}
	ck_assert_uint_lt(sizes[1], sizes[0] + 8);
	prec_encoder_destroy(block.encoder);
}

static void add_chain(struct block *block, uint64_t time, const uint64_t *chain, size_t count)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN };
	const struct prec_sample sample = { attr.sample_type, .time = time,
					    .callchain = { (const uint8_t *)chain, count,
							   PREC_HOST_BIG_ENDIAN } };

	add_sample(block, 0, &attr, &sample, 0);
}

/* Past the lists of areas and regions, and past the encoder's table of words. */
TEST(addresses_at_every_distance_from_earlier_ones_come_back)
{
	static uint64_t words[120000] = { UINT64_MAX };
	struct block block = { .encoder = prec_encoder_create() };
	uint64_t seed = 1;

	for (size_t i = 1; i < PREC_COUNT_OF(words); i++) {
		size_t back = random_below(&seed, i % 3 && i > 500 ? 500 : i);

		words[i] = words[i - 1 - back] ^ unit_random(&seed) >> random_below(&seed, 64);
	}
	start_run(&block, 0);
	for (size_t i = 0; i < 2 * PREC_COUNT_OF(words); i += 4)
		add_chain(&block, 0, &words[i % PREC_COUNT_OF(words)], 4);
	finish(&block);
	check_and_clear(&block);
	prec_encoder_destroy(block.encoder);
}

TEST(a_pause_costs_only_the_sample_after_it)
{
	struct block block = { .encoder = prec_encoder_create() };
	size_t sizes[2];

	for (size_t pauses = 0; pauses < 2; pauses++) {
		uint64_t time = 0;

		start_run(&block, 0);
		for (size_t i = 1; i <= 1000; i++)
			add_chain(&block, time += i % 100 || !pauses ? 100000 : 50000000, NULL, 0);
		finish(&block);
		sizes[pauses] = block.columns.size;
		check_and_clear(&block);
	}
	ck_assert_uint_eq(sizes[1] - sizes[0], 20);
	prec_encoder_destroy(block.encoder);
}

TEST(times_are_predicted_again_soon_after_a_jump_back)
{
	struct block block = { .encoder = prec_encoder_create() };
	size_t sizes[2];

	for (size_t jump = 0; jump < 2; jump++) {
		start_run(&block, 0);
		add_chain(&block, jump ? 250000000 : 0, NULL, 0);
		for (size_t i = 1; i <= 1000; i++)
			add_chain(&block, 10000 * i, NULL, 0);
		finish(&block);
		sizes[jump] = block.columns.size;
		check_and_clear(&block);
	}
	ck_assert_uint_lt(sizes[1], sizes[0] + 10);
	prec_encoder_destroy(block.encoder);
}

TEST(other_records_of_any_type_and_size_come_back)
{
	const uint32_t types[] = { 0, PERF_RECORD_MMAP2, PERF_RECORD_SAMPLE, 63, 64, 0x10000 };
	struct block block = { .encoder = prec_encoder_create() };
	uint64_t seed = 1;

	start_run(&block, 0);
	for (size_t i = 0; i < 4000; i++) {
		size_t start = block.plain.size, size = 4 * random_below(&seed, 24);
		const struct prec_header header = { types[i % PREC_COUNT_OF(types)],
						    random_below(&seed, 3),
						    PREC_HEADER_BYTES + size };

		prec_header_store(prec_buf_extend(&block.plain, PREC_HEADER_BYTES), header, false);
		while (size--)
			prec_buf_u8(&block.plain, !random_below(&seed, 16));
		encode(&block, start, -1, NULL);
	}
	finish(&block);
	check_and_clear(&block);
	prec_encoder_destroy(block.encoder);
}

TEST(a_stack_copy_costs_only_the_words_that_changed)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER |
						       PERF_SAMPLE_STACK_USER,
					.sample_regs_user = 1 << 7 };
	static uint64_t memory[2][4096];
	struct block block = { .encoder = prec_encoder_create() };
	uint64_t seed = 1;

	for (size_t i = 0; i < sizeof(memory) / 8; i++)
		memory[i % 2][i / 2] = unit_random(&seed);
	start_run(&block, 0);
	for (int i = 0; i < 1000; i++) {
		size_t thread = i % 2, top = random_below(&seed, 100);
		/* The stacks slide over the whole image, so that some copies wrap around it. */
		uint64_t sp = 0x7ffc0000 + 8 * (top + 3000 * (size_t)(i / 40));
		const struct prec_sample sample = {
			.fields = attr.sample_type,
			.tid = (int32_t)thread,
			.regs_user = { .abi = 2,
				       .mask = 1 << 7,
				       .values = { (uint8_t *)&sp, 1, PREC_HOST_BIG_ENDIAN } },
			.stack = { 32768,
				   .used = { (uint8_t *)&memory[thread][top], 8 * (4096 - top) } }
		};

		memory[thread][top + random_below(&seed, 1000)]++;
		add_sample(&block, 0, &attr, &sample, 0);
	}
	finish(&block);
	ck_assert_uint_lt(block.columns.size, block.plain.size / 40);
	check_and_clear(&block);
	prec_encoder_destroy(block.encoder);
}

/* Samples that mostly share their outer words, with now and then a word that is like no other. */
static void fill_with_pruned(struct block *block, size_t count, uint64_t *seed)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						       PERF_SAMPLE_CALLCHAIN |
						       PERF_SAMPLE_REGS_USER |
						       PERF_SAMPLE_STACK_USER,
					.sample_regs_user = 7 << 6 };
	const uint64_t top = 0x7ffc0000, code = 0x401000;
	uint64_t values[32];
	uint16_t offsets[32];

	start_run(block, 0);
	while (count--) {
		size_t depth = random_below(seed, PREC_COUNT_OF(values));
		uint64_t sp = top - 24 * depth, ip = code + random_below(seed, 50);
		const uint64_t registers[] = { sp + 8 * random_below(seed, 3), sp, ip };
		const uint64_t chain[] = { PERF_CONTEXT_USER, ip, code + 64 * depth };

		for (size_t i = 0; i < depth; i++) {
			offsets[i] = (uint16_t)(24 * i);
			values[i] = (depth - i) % 3 ? code + 64 * (depth - i) : sp + 24 * (i + 1);
			if (!random_below(seed, 200))
				values[i] = unit_random(seed) >> random_below(seed, 64);
		}
		const struct prec_sample sample = {
			.fields = attr.sample_type,
			.ip = ip,
			.tid = (int32_t)random_below(seed, 2),
			.callchain = { (const uint8_t *)chain, random_below(seed, 4),
				       PREC_HOST_BIG_ENDIAN },
			.regs_user = { .abi = 2,
				       .mask = attr.sample_regs_user,
				       .values = { (const uint8_t *)registers, 3,
						   PREC_HOST_BIG_ENDIAN } },
			.stack = { .size = 8192,
				   .pruned = { 8, PREC_HOST_BIG_ENDIAN, 24 * depth + 8, depth,
					       (const uint8_t *)offsets, (const uint8_t *)values } }
		};

		add_sample(block, 0, &attr, &sample, 0);
	}
	finish(block);
}

TEST_LOOP(pruned_samples_come_back_and_cost_little, 5)
{
	struct block block = { .encoder = prec_encoder_create() };
	uint64_t seed = _i;

	for (int i = 0; i < 2; i++) {
		fill_with_pruned(&block, 3000, &seed);
		ck_assert_uint_lt(block.columns.size, block.plain.size / 10);
		check_and_clear(&block);
	}
	prec_encoder_destroy(block.encoder);
}

TEST(the_unused_end_of_a_stack_copy_is_not_kept)
{
	const struct prec_attr attr = { .sample_type = PERF_SAMPLE_STACK_USER };
	const struct prec_sample sample = {
		attr.sample_type, .stack = { 64, .used = { (const uint8_t *)"abc", 3 } }
	};
	struct block block = { .encoder = prec_encoder_create() };

	start_run(&block, 0);
	prec_sample_write(&sample, 0, &block.plain);
	uint8_t *unused = block.plain.data + block.run + 16 + 3;

	memset(unused, 0xee, 61);
	encode(&block, block.run, 0, &attr);
	finish(&block);
	memset(unused, 0, 61);
	check_and_clear(&block);
	prec_encoder_destroy(block.encoder);
}

TEST_LOOP(damaged_columns_never_write_outside_the_block, 10)
{
	struct block block = { .encoder = prec_encoder_create() };
	uint64_t seed = 100 + _i;
	size_t refused = 0;

	(_i < 8 ? fill_at_random : fill_with_pruned)(&block, 6, &seed);
	uint8_t *decoded = malloc(block.plain.size);

	for (size_t i = 0; i < block.columns.size; i++) {
		const uint8_t original = block.columns.data[i];
		const uint8_t others[] = { original + 1, original ^ 0x80, 0, 0x7f };

		ck_assert_int_eq(decode(&block, i, decoded), -1);
		for (size_t j = 0; j < PREC_COUNT_OF(others); j++) {
			block.columns.data[i] = others[j];
			refused += decode(&block, block.columns.size, decoded) < 0;
		}
		block.columns.data[i] = original;
	}
	ck_assert_uint_gt(refused, block.columns.size / 2);
	free(decoded);
	check_and_clear(&block);
	prec_encoder_destroy(block.encoder);
}
