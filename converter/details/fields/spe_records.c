/* The `spe_records` table: what a record of Arm SPE has beyond the fields of a sample. */
#include "converter/details/fields/fields.h"
#include "converter/traces/spe/record.h"
#include "converter/traces/spe/spe.h"

static const struct flag_word event_words[] = {
	{ 1 << 0, "exception" },
	{ 1 << 1, "retired" },
	{ SPE_L1D_ACCESS, "l1d_access" },
	{ SPE_L1D_REFILL, "l1d_refill" },
	{ SPE_TLB_ACCESS, "tlb_access" },
	{ SPE_TLB_WALK, "tlb_walk" },
	{ SPE_NOT_TAKEN, "not_taken" },
	{ SPE_MISPREDICTED, "mispredicted" },
	{ SPE_LLC_ACCESS, "llc_access" },
	{ SPE_LLC_MISS, "llc_miss" },
	{ SPE_REMOTE, "remote" },
	{ 1 << 11, "misaligned" },
	{ SPE_TRANSACTIONAL, "transactional" },
	{ 1 << 17, "partial_predicate" },
	{ 1 << 18, "empty_predicate" },
	{ SPE_L2D_ACCESS, "l2d_access" },
	{ SPE_L2D_MISS, "l2d_miss" },
	{ SPE_MODIFIED, "modified" },
	{ 1 << 22, "recently_fetched" },
	{ SPE_SNOOPED, "snooped" },
	{ 1 << 24, "streaming" },
	{ 1 << 25, "shared_unit" },
	{ 0 },
};

/* Each applies to the subclasses of its class that have `value` under `mask`. */
static const struct trait {
	enum spe_class class;
	uint8_t mask, value;
	const char *word;
} traits[] = {
	{ SPE_CLASS_OTHER, 0xf9, 0x01, "conditional" },
	{ SPE_CLASS_OTHER, 0xfc, 0x04, "simd" },
	{ SPE_CLASS_OTHER, 0x89, 0x08, "sve" },
	{ SPE_CLASS_OTHER, 0x89, 0x88, "sme" },
	{ SPE_CLASS_OTHER, 0x02, 0x02, "float" },
	{ SPE_CLASS_OTHER, 0x8d, 0x0c, "predicated" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x04, "simd" },
	{ SPE_CLASS_MEMORY, 0xe6, 0x06, "atomic" },
	{ SPE_CLASS_MEMORY, 0xea, 0x0a, "exclusive" },
	{ SPE_CLASS_MEMORY, 0xf2, 0x12, "acquire_release" },
	{ SPE_CLASS_MEMORY, 0x0a, 0x08, "sve" },
	{ SPE_CLASS_MEMORY, 0x0e, 0x0c, "predicated" },
	{ SPE_CLASS_MEMORY, 0x8a, 0x88, "gather_scatter" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x14, "tag" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x20, "memcpy" },
	{ SPE_CLASS_MEMORY, 0xff, 0x25, "memset" },
	{ SPE_CLASS_MEMORY, 0xfe, 0x30, "system_register" },
	{ SPE_CLASS_MEMORY, 0xfa, 0x40, "guarded_stack" },
	{ SPE_CLASS_BRANCH, SPE_IS_CONDITIONAL, SPE_IS_CONDITIONAL, "conditional" },
	{ SPE_CLASS_BRANCH, SPE_IS_INDIRECT, SPE_IS_INDIRECT, "indirect" },
	{ SPE_CLASS_BRANCH, SPE_LINK_MASK, SPE_LINK_CALL, "call" },
	{ SPE_CLASS_BRANCH, SPE_LINK_MASK, SPE_LINK_RETURN, "return" },
	{ SPE_CLASS_BRANCH, 0x04, 0x04, "guarded_stack" },
};

/* The packets that have no column. */
static const struct rest {
	const char *name;
	enum spe_field base, first, end;
} rests[] = {
	{ "address", SPE_ADDRESSES, SPE_PREVIOUS_TARGET + 1, SPE_COUNTERS },
	{ "counter", SPE_COUNTERS, SPE_TRANSLATION_LATENCY + 1, SPE_CONTEXTS },
	{ "context", SPE_CONTEXTS, SPE_CONTEXT_EL2 + 1, SPE_OPERATION },
};

struct spe_texts {
	struct prec_buf traits, others;
};

static const char *operation_of(const struct spe_record *record)
{
	static const char *const classes[] = {
		[SPE_CLASS_OTHER] = "other", [SPE_CLASS_BRANCH] = "branch"
	};

	if (spe_class(record) == SPE_CLASS_MEMORY)
		return record->values[SPE_OPERATION] & SPE_IS_STORE ? "store" : "load";
	return DETAIL_NAME(classes, spe_class(record));
}

static struct value traits_of(struct prec_buf *text, const struct spe_record *record)
{
	text->size = 0;
	for (const struct trait *t = traits; t < traits + PREC_COUNT_OF(traits); t++) {
		if (t->class != spe_class(record) ||
		    (record->values[SPE_OPERATION] & t->mask) != t->value)
			continue;
		prec_buf_text(text, text->size ? "," : "");
		prec_buf_text(text, t->word);
	}
	return value_string(text->size ? prec_buf_cstr(text) : NULL);
}

static struct value others_of(struct prec_buf *text, const struct spe_record *record)
{
	text->size = 0;
	for (const struct rest *rest = rests; rest < rests + PREC_COUNT_OF(rests); rest++)
		for (enum spe_field field = rest->first; field < rest->end; field++)
			if (record->has[field])
				prec_buf_printf(text, "%c\"%s%u\":%lld", text->size ? ',' : '{',
						rest->name, field - rest->base,
						(long long)record->values[field]);
	if (!text->size)
		return value_null();
	prec_buf_text(text, "}");
	return value_string(prec_buf_cstr(text));
}

static struct value field_of(const struct spe_record *record, enum spe_field field)
{
	return value_int_if(record->has[field], spe_value(record, field));
}

static struct value address_of(const struct spe_record *record, enum spe_field field)
{
	return value_int_if(record->has[field], spe_address(record, field));
}

static struct value top_byte_of(const struct spe_record *record, enum spe_field field)
{
	return value_int_if(record->has[field], spe_value(record, field) >> 56);
}

static bool takes_event(const struct prec_events *all, const struct prec_event *event)
{
	return prec_events_is_decoded(all, (size_t)(event - all->items)) && event->pmu &&
	       !strcmp(event->pmu, SPE_PMU);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *sample,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct spe_texts *texts = state;
	struct spe_record record;
	struct word_list events;

	memcpy(&record, sample->sample.raw.data, sizeof(record));
	struct db_spe_records row = {
		.sample_id = value_id(keys->id),
		.op = value_string(operation_of(&record)),
		.traits = traits_of(&texts->traits, &record),
		.events = detail_words(&events, event_words, spe_value(&record, SPE_EVENTS)),
		.total_latency = field_of(&record, SPE_TOTAL_LATENCY),
		.issue_latency = field_of(&record, SPE_ISSUE_LATENCY),
		.translation_latency = field_of(&record, SPE_TRANSLATION_LATENCY),
		.exception_level = value_int(spe_level(&record, SPE_PC)),
		.non_secure = value_int(record.values[SPE_PC] >> 63),
		.target = address_of(&record, SPE_TARGET),
		.target_level =
			value_int_if(record.has[SPE_TARGET], spe_level(&record, SPE_TARGET)),
		.previous_target = address_of(&record, SPE_PREVIOUS_TARGET),
		.addr_tag = top_byte_of(&record, SPE_VIRTUAL),
		.phys_flags = top_byte_of(&record, SPE_PHYSICAL),
		.context_el1 = field_of(&record, SPE_CONTEXT_EL1),
		.context_el2 = field_of(&record, SPE_CONTEXT_EL2),
		.op_bits = field_of(&record, SPE_OPERATION),
		.event_bits = field_of(&record, SPE_EVENTS),
		.source = field_of(&record, SPE_SOURCE),
		.others = others_of(&texts->others, &record),
	};

	if (texts->traits.failed || texts->others.failed)
		return prec_fail_memory(err);
	return ROW_ADD(ctx->db, &row, err);
}

static void deinit(void *state)
{
	struct spe_texts *texts = state;

	prec_buf_free(&texts->traits);
	prec_buf_free(&texts->others);
}

const struct detail_handler spe_records_handler = {
	.state_size = sizeof(struct spe_texts),
	.takes_event = takes_event,
	.sample = take_sample,
	.deinit = deinit,
};
