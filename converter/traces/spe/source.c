#include "converter/traces/spe/source.h"

#define MEM(part, value) PERF_MEM_S(part, value)
#define LEVEL(flag, number) (MEM(LVL, flag) | MEM(LVLNUM, number))
#define HIT(flag, number) (LEVEL(flag, number) | MEM(LVL, HIT))
#define FROM_PEER (1ull << 39)

/* The tracer's words in their second form: a header, and then a part for each CPU. */
enum {
	FIRST_FORM_WORDS = 2,
	HEADER_SIZE = 1,
	HEADER_CPUS = 3,
	PART_CPU = 1,
	PART_MORE_WORDS = 2,
	PART_MIDR = 3,
};

static const uint64_t neoverse_sources[] = {
	[0x0] = HIT(L1, L1) | MEM(SNOOP, NONE),
	[0x8] = HIT(L2, L2) | MEM(SNOOP, NONE),
	[0x9] = HIT(L2, L2) | FROM_PEER,       /* Another core */
	[0xa] = HIT(L3, L3) | FROM_PEER,       /* This cluster */
	[0xb] = HIT(L3, L3) | MEM(SNOOP, HIT), /* The system cache */
	[0xc] = HIT(L3, L3) | FROM_PEER,       /* Another cluster */
	[0xd] = MEM(REMOTE, REMOTE),	       /* Another chip, at any level */
	[0xe] = HIT(LOC_RAM, RAM) | MEM(SNOOP, NONE),
};

/* The deepest first. */
static const struct cache {
	uint64_t access, miss, level;
} caches[] = {
	{ SPE_LLC_ACCESS, SPE_LLC_MISS, LEVEL(L3, L3) },
	{ SPE_L2D_ACCESS, SPE_L2D_MISS, LEVEL(L2, L2) },
	{ SPE_L1D_ACCESS, SPE_L1D_REFILL, LEVEL(L1, L1) },
};

static bool has_neoverse_sources(uint64_t midr)
{
	/* Arm's Neoverse N1, N2, V1, V2 and V3; and Cortex-A720, A725, X1C, X3 and X925. */
	static const uint16_t parts[] = { 0xd0c, 0xd49, 0xd40, 0xd4f, 0xd84,
					  0xd81, 0xd87, 0xd4c, 0xd4e, 0xd85 };

	for (size_t i = 0; i < PREC_COUNT_OF(parts); i++)
		if ((midr >> 24 & 0xff) == 'A' && (midr >> 4 & 0xfff) == parts[i])
			return true;
	return false;
}

bool spe_knows_sources(const struct trace_context *ctx, int32_t cpu)
{
	const struct prec_tracer_info *info = &ctx->info;
	uint64_t at = prec_tracer_word(info, HEADER_SIZE);
	uint64_t left = info->count > FIRST_FORM_WORDS ? prec_tracer_word(info, HEADER_CPUS) : 0;
	bool is_listed = false;

	for (;
	     left && at < info->count && prec_tracer_word(info, at + PART_MORE_WORDS) < info->count;
	     left--, at += PART_MIDR + prec_tracer_word(info, at + PART_MORE_WORDS)) {
		if (cpu >= 0 && prec_tracer_word(info, at + PART_CPU) != (uint64_t)cpu)
			continue;
		if (!has_neoverse_sources(prec_tracer_word(info, at + PART_MIDR)))
			return false;
		is_listed = true;
	}
	const char *id = prec_definitions_fact(&ctx->conversion->recording->defs, PREC_FACT_CPU_ID);

	return is_listed || (id && has_neoverse_sources(strtoull(id, NULL, 16)));
}

static uint64_t level_by_events(uint64_t events)
{
	for (const struct cache *c = caches; c < caches + PREC_COUNT_OF(caches); c++)
		if (events & (c->access | c->miss))
			return c->level | (events & c->miss ? MEM(LVL, MISS) : MEM(LVL, HIT));
	return MEM(LVL, NA) | MEM(LVLNUM, NA);
}

static uint64_t snoop_by_events(uint64_t events)
{
	if (!(events & SPE_SNOOPED))
		return MEM(SNOOP, NA);
	return events & SPE_MODIFIED ? MEM(SNOOP, HITM) : MEM(SNOOP, HIT);
}

static uint64_t tlb_by_events(uint64_t events)
{
	if (events & SPE_TLB_WALK)
		return MEM(TLB, MISS) | MEM(TLB, WK);
	return events & SPE_TLB_ACCESS ? MEM(TLB, HIT) : MEM(TLB, NA);
}

uint64_t spe_data_source(const struct spe_record *record, bool knows_sources)
{
	uint64_t events = spe_value(record, SPE_EVENTS), code = spe_value(record, SPE_SOURCE);
	bool is_store = spe_value(record, SPE_OPERATION) & SPE_IS_STORE;
	/* Only a load has a source. */
	bool is_told = knows_sources && !is_store && record->has[SPE_SOURCE] &&
		       code < PREC_COUNT_OF(neoverse_sources);
	uint64_t source = is_told ? neoverse_sources[code] : 0;

	if (!(source & MEM(LVL, HIT)))
		source |= level_by_events(events) | snoop_by_events(events);
	return source | (is_store ? MEM(OP, STORE) : MEM(OP, LOAD)) | MEM(LOCK, NA) |
	       tlb_by_events(events) | (events & SPE_REMOTE ? MEM(REMOTE, REMOTE) : 0);
}
