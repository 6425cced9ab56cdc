/* `sample_details` and AUX data. The kernel writes 0 for a size or weight that it lacks. */
#include "converter/details/fields/fields.h"

static const struct flag_word transaction_flags[] = {
	{ PERF_TXN_ELISION, "elision" },
	{ PERF_TXN_TRANSACTION, "transaction" },
	{ PERF_TXN_SYNC, "sync" },
	{ PERF_TXN_ASYNC, "async" },
	{ PERF_TXN_RETRY, "retry" },
	{ PERF_TXN_CONFLICT, "conflict" },
	{ PERF_TXN_CAPACITY_WRITE, "capacity_write" },
	{ PERF_TXN_CAPACITY_READ, "capacity_read" },
	{ 0 },
};

static struct value unless_zero(uint64_t number)
{
	return value_int_if(number, number);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	uint64_t weights = sample->fields & PREC_SAMPLE_WEIGHT_STRUCT ? sample->weight : 0;
	bool indexed = (sample->fields & PERF_SAMPLE_BRANCH_STACK) && sample->branches.has_hw_index;
	struct word_list flags;
	struct db_sample_details row = {
		.sample_id = value_id(keys->id),
		.stream_id =
			value_int_if(sample->fields & PERF_SAMPLE_STREAM_ID, sample->stream_id),
		.code_page_size = unless_zero(sample->code_page_size),
		.data_page_size = unless_zero(sample->data_page_size),
		.hw_weight2 = unless_zero(weights >> 32 & 0xffff),
		.hw_weight3 = unless_zero(weights >> 48),
		.transaction_flags = detail_words(&flags, transaction_flags, sample->transaction),
		.abort_code = unless_zero(sample->transaction >> 32),
		.branch_hw_index = value_int_if(indexed && sample->branches.hw_index != UINT64_MAX,
						sample->branches.hw_index),
	};
	const struct value *values = (const void *)&row;

	(void)state;
	if ((sample->fields & PERF_SAMPLE_AUX) &&
	    detail_add_payload(ctx, keys->id, "aux", sample->aux, err))
		return -1;
	for (size_t i = 1; i < sizeof(row) / sizeof(*values); i++)
		if (values[i].type != VALUE_NULL)
			return ROW_ADD(ctx->db, &row, err);
	return 0;
}

const struct detail_handler rare_fields_handler = {
	.fields = PERF_SAMPLE_STREAM_ID | PREC_SAMPLE_CODE_PAGE_SIZE | PREC_SAMPLE_DATA_PAGE_SIZE |
		  PREC_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_BRANCH_STACK |
		  PERF_SAMPLE_AUX,
	.sample = take_sample,
};
