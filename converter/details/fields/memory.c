/*
 * The `memory_accesses` table: union perf_mem_data_src in words. Its parts are at the same shifts
 * in either byte order. Those that older headers lack are given by number.
 */
#include "converter/details/fields/fields.h"

#define MEM(part, value) PERF_MEM_S(part, value)

enum {
	LEVEL_NUMBER_UNAVAILABLE = 0xf,
	BLOCKED_SHIFT = 40,
	HOPS_SHIFT = 43,
};

#define UNAVAILABLE_BITS                                                              \
	(MEM(OP, NA) | MEM(LVL, NA) | MEM(SNOOP, NA) | MEM(LOCK, NA) | MEM(TLB, NA) | \
	 1ull << BLOCKED_SHIFT)
#define REMOTE_RAM (MEM(LVL, REM_RAM1) | MEM(LVL, REM_RAM2))
#define REMOTE_CACHE (MEM(LVL, REM_CCE1) | MEM(LVL, REM_CCE2))

static const struct flag_word operations[] = {
	{ MEM(OP, LOAD), "load" },
	{ MEM(OP, STORE), "store" },
	{ MEM(OP, PFETCH), "prefetch" },
	{ MEM(OP, EXEC), "exec" },
	{ 0 },
};

/* The newer way to give the level. */
static const char *const numbered_levels[] = {
	[1] = "L1",	[2] = "L2",   [3] = "L3",	[4] = "L4",    [5] = "L2_MHB",
	[6] = "MSC",	[7] = "L0",   [8] = "uncached", [9] = "CXL",   [10] = "IO",
	[11] = "cache", [12] = "LFB", [13] = "RAM",	[14] = "PMEM",
};

static const struct flag_word flagged_levels[] = {
	{ MEM(LVL, L1), "L1" },
	{ MEM(LVL, LFB), "LFB" },
	{ MEM(LVL, L2), "L2" },
	{ MEM(LVL, L3), "L3" },
	{ REMOTE_CACHE, "cache" },
	{ MEM(LVL, LOC_RAM) | REMOTE_RAM, "RAM" },
	{ MEM(LVL, IO), "IO" },
	{ MEM(LVL, UNC), "uncached" },
	{ 0 },
};

static const char *const hop_counts[] = {
	[1] = "core", [2] = "node", [3] = "socket", [4] = "board"
};

static const struct flag_word snoops[] = {
	{ MEM(SNOOP, NONE), "none" },
	{ MEM(SNOOP, HIT), "hit" },
	{ MEM(SNOOP, MISS), "miss" },
	{ MEM(SNOOP, HITM), "hit_modified" },
	{ 1ull << 38, "forward" },
	{ 1ull << 39, "peer" },
	{ 0 },
};

static const struct flag_word tlb_accesses[] = {
	{ MEM(TLB, HIT), "hit" },
	{ MEM(TLB, MISS), "miss" },
	{ MEM(TLB, L1), "L1" },
	{ MEM(TLB, L2), "L2" },
	{ MEM(TLB, WK), "walker" },
	{ MEM(TLB, OS), "fault" },
	{ 0 },
};

static const struct flag_word blocks[] = {
	{ 2ull << BLOCKED_SHIFT, "data" },
	{ 4ull << BLOCKED_SHIFT, "address" },
	{ 0 },
};

static unsigned level_number(uint64_t source)
{
	return source >> PERF_MEM_LVLNUM_SHIFT & 0xf;
}

/* An event that knows nothing of memory says so in every part. */
static bool says_anything(uint64_t source)
{
	if (level_number(source) == LEVEL_NUMBER_UNAVAILABLE)
		source &= ~MEM(LVLNUM, NA);
	return source & ~UNAVAILABLE_BITS;
}

static struct value level_of(struct word_list *room, uint64_t source)
{
	const char *name = DETAIL_NAME(numbered_levels, level_number(source));

	return name ? value_string(name) : detail_words(room, flagged_levels, source);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	uint64_t source = sample->data_src;
	uint64_t weight = sample->fields & PREC_SAMPLE_WEIGHT_STRUCT ? (uint32_t)sample->weight
								     : sample->weight;
	bool weighed = sample->fields & (PERF_SAMPLE_WEIGHT | PREC_SAMPLE_WEIGHT_STRUCT);
	bool remote = source & (MEM(REMOTE, REMOTE) | REMOTE_RAM | REMOTE_CACHE);
	struct word_list op, levels, snoop, tlb, blocked;

	(void)state;
	/* The kernel writes 0 for an address that it does not have. */
	if (!sample->addr && !sample->phys_addr && !says_anything(source))
		return 0;
	int64_t mapping_id =
		sample->addr ? conversion_mapping_id(ctx->conversion, sample->addr) : 0;
	struct value level = level_of(&levels, source);
	struct db_memory_accesses row = {
		.sample_id = value_id(keys->id),
		.addr = value_int_if(sample->addr, sample->addr),
		.phys_addr = value_int_if(sample->phys_addr, sample->phys_addr),
		.mapping_id = value_id(mapping_id),
		.op = detail_words(&op, operations, source),
		.level = level,
		.hw_weight = value_int_if(weighed, weight),
		.hit = value_int_if(source & (MEM(LVL, HIT) | MEM(LVL, MISS)),
				    !!(source & MEM(LVL, HIT))),
		.remote = value_int_if(remote || level.type != VALUE_NULL, remote),
		.hops = value_string(DETAIL_NAME(hop_counts, source >> HOPS_SHIFT & 7)),
		.snoop = detail_words(&snoop, snoops, source),
		.tlb = detail_words(&tlb, tlb_accesses, source),
		.locked = value_int_if(says_anything(source) && !(source & MEM(LOCK, NA)),
				       !!(source & MEM(LOCK, LOCKED))),
		.blocked = detail_words(&blocked, blocks, source),
		.page_size = value_int_if(sample->data_page_size, sample->data_page_size),
		.data_src = value_int_if(sample->fields & PERF_SAMPLE_DATA_SRC, source),
	};

	return ROW_ADD(ctx->db, &row, err);
}

const struct detail_handler memory_handler = {
	.fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_SRC,
	.sample = take_sample,
};
