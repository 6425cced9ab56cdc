/* The `sample_details` table. The kernel writes 0 for a size or weight that it does not know. */
#include "converter/details/fields/sample_fields.h"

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

int rare_fields_sample(struct detail_context *ctx, const struct prec_sample *sample,
		       int64_t sample_id, struct prec_error *err)
{
	uint64_t weights = sample->fields & PREC_SAMPLE_WEIGHT_STRUCT ? sample->weight : 0;
	bool indexed = (sample->fields & PERF_SAMPLE_BRANCH_STACK) && sample->branches.has_hw_index;
	struct word_list flags;
	struct db_sample_details row = {
		.sample_id = value_id(sample_id),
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

	for (size_t i = 1; i < sizeof(row) / sizeof(*values); i++)
		if (values[i].type != VALUE_NULL)
			return ROW_ADD(ctx->db, &row, err);
	return 0;
}
