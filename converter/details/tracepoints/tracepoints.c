/*
 * Fills the tp_* tables. Formats come from the recording alone. Whatever cannot be decoded goes to
 * `payloads` whole, and is a problem if it leaves fields of a tracepoint unknown.
 */
#include "converter/details/tracepoints/tracepoints.h"

#include <stdlib.h>

#include "converter/details/tracepoints/trace_format.h"
#include "converter/tables/detail_tracepoints.h"

struct tracepoint {
	struct trace_format format;
	struct tracepoint_column *columns; /* One for each field. */
	char *table_name;		   /* NULL if there is no usable format. */
	struct table_sink *table;
	struct value *row; /* Columns of other kernels' fields stay NULL in it. */
	size_t row_size;
	uint64_t undecoded;
};

struct tracepoints {
	struct prec_buf arrays[TRACE_MAX_FIELDS]; /* The JSON of the row in hand, by field. */
	size_t count;
	struct tracepoint items[];
};

static const char *const column_types[] = {
	[TRACE_INTEGER] = "INTEGER",
	[TRACE_STRING] = "TEXT",
	[TRACE_ARRAY] = "TEXT",
	[TRACE_BYTES] = "BLOB",
};

static int prepare_table(struct tracepoint *tp, struct detail_context *ctx, size_t index,
			 struct prec_error *err)
{
	const struct trace_format *format = &tp->format;

	tp->columns = calloc(format->count + 1, sizeof(*tp->columns));
	if (!tp->columns)
		return prec_fail_memory(err);
	for (size_t i = 0; i < format->count; i++) {
		tp->columns[i].name = format->fields[i].name;
		tp->columns[i].type = column_types[format->fields[i].type];
	}
	int made = tracepoint_table_prepare(ctx->db, ctx->events->items[index].tracepoint,
					    tp->columns, format->count, &tp->table_name, err);

	if (made <= 0)
		return made;
	tp->row_size = 1;
	for (size_t i = 0; i < format->count; i++)
		if (tp->columns[i].position >= tp->row_size)
			tp->row_size = tp->columns[i].position + 1;
	tp->row = calloc(tp->row_size, sizeof(*tp->row));
	if (!tp->row)
		return prec_fail_memory(err);
	ctx->traits[index].format = format;
	return conversion_set_table_name(ctx->conversion, index, tp->table_name, err);
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct tracepoints *t = state;
	size_t long_size = ctx->arch == ARCH_I386 || ctx->arch == ARCH_ARM ? 4 : 8;

	t->count = ctx->events->count;
	for (size_t i = 0; i < t->count; i++) {
		const struct prec_event *event = &ctx->events->items[i];

		if (!event->format || !event->tracepoint ||
		    !conversion_event_id(ctx->conversion, i) ||
		    !(event->attr.sample_type & PERF_SAMPLE_RAW))
			continue;
		int usable = trace_format_init(&t->items[i].format, event->format,
					       ctx->events->big_endian, long_size, err);

		if (usable < 0 || (usable && prepare_table(&t->items[i], ctx, i, err)))
			return -1;
	}
	return 0;
}

/* Returns 1, 0 if a field lay outside the payload, or -1. */
static int add_row(struct tracepoints *t, struct tracepoint *tp, struct detail_context *ctx,
		   int64_t sample_id, struct prec_bytes payload, struct prec_error *err)
{
	bool whole = true;

	/* Not earlier, as another event's format may yet have widened the table. */
	if (!tp->table)
		tp->table = table_open(ctx->db, tp->table_name, err);
	if (!tp->table)
		return -1;

	tp->row[0] = value_id(sample_id);
	for (size_t i = 0; i < tp->format.count; i++) {
		const struct trace_field *field = &tp->format.fields[i];
		struct value value = trace_field_value(field, payload);

		whole &= value.type != VALUE_NULL;
		if (field->type == TRACE_ARRAY && value.type != VALUE_NULL)
			value = trace_array_json(field, value, &t->arrays[i]);
		if (t->arrays[i].failed)
			return prec_fail_memory(err);
		tp->row[tp->columns[i].position] = value;
	}
	return table_add(tp->table, tp->row, tp->row_size, err) ? -1 : whole;
}

/* What the kernel writes for an event that has no raw data. */
static bool is_only_padding(struct prec_bytes payload)
{
	return !payload.size || (payload.size == 4 && !prec_load32(payload.data, false));
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct tracepoints *t = state;
	struct tracepoint *tp = &t->items[record->event];
	struct prec_bytes payload = record->sample.raw;

	if (tp->table_name) {
		int whole = add_row(t, tp, ctx, keys->id, payload, err);

		if (whole < 0)
			return -1;
		if (whole && !trace_has_undeclared_data(&tp->format, payload))
			return 0;
		tp->undecoded += !whole;
	} else if (is_only_padding(payload) ||
		   prec_event_is_of_sleepers(&ctx->events->items[record->event])) {
		return 0;
	} else {
		tp->undecoded++;
	}
	return detail_add_payload(ctx, keys->id, "raw", payload, err);
}

static const char *why_undecoded(const struct tracepoint *tp, const struct prec_event *event)
{
	if (tp->table_name)
		return "do not fit the tracepoint's format, so some of their fields are NULL";
	if (event->format)
		return "have a tracepoint format that cannot be used (it is malformed, or has more "
		       "than 256 fields)";
	return "have no tracepoint format in the recording (perf writes it when it exits)";
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	const struct tracepoints *t = state;

	for (size_t i = 0; i < t->count; i++) {
		const struct prec_event *event = &ctx->events->items[i];
		const struct tracepoint *tp = &t->items[i];

		if (event->attr.type == PERF_TYPE_TRACEPOINT &&
		    DETAIL_PROBLEM(
			    ctx, err, PROBLEM_WARNING, undecoded_payload, event->name,
			    tp->undecoded, "%llu samples of %s %s; their bytes are in `payloads`",
			    (unsigned long long)tp->undecoded,
			    event->name ? event->name : "a tracepoint", why_undecoded(tp, event)))
			return -1;
	}
	return 0;
}

static void deinit(void *state)
{
	struct tracepoints *t = state;

	for (size_t i = 0; i < t->count; i++) {
		trace_format_deinit(&t->items[i].format);
		free(t->items[i].columns);
		free(t->items[i].table_name);
		free(t->items[i].row);
	}
	for (size_t i = 0; i < TRACE_MAX_FIELDS; i++)
		prec_buf_free(&t->arrays[i]);
}

const struct detail_handler tracepoints_handler = {
	.state_size = sizeof(struct tracepoints),
	.event_size = sizeof(struct tracepoint),
	.begin = begin,
	.fields = PERF_SAMPLE_RAW,
	.sample = take_sample,
	.end = end,
	.deinit = deinit,
};
