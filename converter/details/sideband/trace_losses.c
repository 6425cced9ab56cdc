/*
 * The rows of `losses` for stretches of a hardware trace, decoded or not. They are no holes, since
 * no record is missing.
 */
#include "converter/details/sideband/sideband.h"

#include <sys/param.h>

enum trace_loss {
	LOSS_TRUNCATED,
	LOSS_PARTIAL,
	LOSS_COLLISION,
	LOSS_MISSING,
	LOSS_OVERWRITTEN,
	LOSS_KINDS
};

static const struct {
	const char *name;
	uint64_t aux_flag;
	enum problem_level level;
	const char *message;
} kinds[LOSS_KINDS] = {
	[LOSS_TRUNCATED] = { "trace_truncated", PERF_AUX_FLAG_TRUNCATED, PROBLEM_WARNING,
			     "where the AUX ring was full; record with a larger one (-m PAGES,AUX_PAGES), or trace less" },
	[LOSS_PARTIAL] = { "trace_partial", PERF_AUX_FLAG_PARTIAL, PROBLEM_WARNING,
			   "where the PMU could not write all of it" },
	[LOSS_COLLISION] = { "trace_collision", PERF_AUX_FLAG_COLLISION, PROBLEM_WARNING,
			     "where samples were dropped because an earlier one was still in flight; record with a longer period (-c)" },
	[LOSS_MISSING] = { "trace_missing", 0, PROBLEM_WARNING,
			   "where bytes of it are not in the file" },
	[LOSS_OVERWRITTEN] = { "trace_overwritten", 0, PROBLEM_NOTE,
			       "where it was overwritten before a snapshot was taken" },
};

struct trace_losses {
	uint64_t counts[LOSS_KINDS];
	struct prec_map ends; /* By stream: the offset after its last piece. */
	/* By thread, and by CPU: the offset up to which the kernel has announced trace. */
	struct prec_map announced[2];
};

static int add_loss(struct trace_losses *l, struct detail_context *ctx, enum trace_loss kind,
		    struct db_losses *row, struct prec_error *err)
{
	l->counts[kind]++;
	row->recording_id = value_id(ctx->recording_id);
	row->kind = value_string(kinds[kind].name);
	row->count = value_int(1);
	return ROW_ADD(ctx->db, row, err);
}

static bool raise_to(struct prec_map *map, int32_t key, uint64_t offset)
{
	uint64_t *highest = prec_map_insert(map, (uint32_t)key);

	if (highest)
		*highest = MAX(*highest, offset);
	return highest;
}

static bool note_announced(struct trace_losses *l, const struct prec_record *record)
{
	uint64_t end = record->sideband.address + record->sideband.length;
	struct value cpu = detail_cpu(record);

	if (record->sideband.flags & PERF_AUX_FLAG_OVERWRITE)
		return true;
	return raise_to(&l->announced[false], record->sample.tid, end) &&
	       (cpu.type == VALUE_NULL || raise_to(&l->announced[true], (int32_t)cpu.integer, end));
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct db_losses row = { .event_id = detail_event_id(ctx, record->event),
				 .time_ns = detail_time(record),
				 .cpu = detail_cpu(record) };

	for (enum trace_loss kind = 0; kind < LOSS_KINDS; kind++)
		if (record->sideband.flags & kinds[kind].aux_flag &&
		    add_loss(state, ctx, kind, &row, err))
			return -1;
	return note_announced(state, record) ? 0 : prec_fail_memory(err);
}

static int take_piece(struct trace_losses *l, struct detail_context *ctx,
		      const struct prec_trace_piece *piece, struct prec_error *err)
{
	const struct prec_trace_head *head = &piece->head;
	bool is_first = !prec_map_find(&l->ends, head->stream);
	uint64_t *end = prec_map_insert(&l->ends, head->stream);

	if (!end)
		return prec_fail_memory(err);
	/* What comes before a stream's first piece may be in an earlier file. */
	bool is_measured = !is_first || !prec_definitions_fact(ctx->defs, PREC_FACT_MIDWAY);
	uint64_t skipped = is_measured && head->offset > *end ? head->offset - *end : 0;
	struct db_losses row = {
		.event_id = detail_event_id(ctx, conversion_tracer(ctx->conversion)),
		.time_ns = value_int_if(head->time, head->time),
		.cpu = value_int_if(head->cpu >= 0, head->cpu),
		.bytes = value_int_if(skipped, skipped),
	};

	*end = head->offset + piece->extent.raw_size;
	if (head->flags & PREC_TRACE_OVERWRITTEN)
		return add_loss(l, ctx, LOSS_OVERWRITTEN, &row, err);
	if (!skipped || head->flags & PREC_TRACE_SNAPSHOT ||
	    (is_first && ctx->recording->status != PREC_DAMAGED))
		return 0;
	return add_loss(l, ctx, LOSS_MISSING, &row, err);
}

/* What was announced after a stream's last piece. All of a stream may be in an earlier file. */
static int take_tails(struct trace_losses *l, struct detail_context *ctx, struct prec_error *err)
{
	const struct prec_recording *recording = ctx->recording;
	bool by_cpu =
		recording->trace_count ? recording->trace->head.cpu >= 0 : l->announced[true].count;
	bool is_midway = prec_definitions_fact(ctx->defs, PREC_FACT_MIDWAY);
	struct prec_map stored = { 0 };
	const struct prec_map_slot *slot;
	int result = 0;

	for (size_t i = 0; !result && i < recording->trace_count; i++) {
		const struct prec_trace_piece *piece = &recording->trace[i];
		/* A snapshot does not mean to keep all that was announced. */
		uint64_t end = piece->head.flags & PREC_TRACE_SNAPSHOT
				       ? UINT64_MAX
				       : piece->head.offset + piece->extent.raw_size;

		if (!raise_to(&stored, by_cpu ? piece->head.cpu : piece->head.tid, end))
			result = prec_fail_memory(err);
	}
	for (size_t at = 0; !result && (slot = prec_map_next(&l->announced[by_cpu], &at));) {
		const uint64_t *found = prec_map_find(&stored, slot->key);
		uint64_t last = found ? *found : is_midway ? slot->value : 0;
		struct db_losses row = {
			.event_id = detail_event_id(ctx, conversion_tracer(ctx->conversion)),
			.cpu = value_int_if(by_cpu, (int64_t)slot->key),
			.bytes = value_int((int64_t)(slot->value - last)),
		};

		if (slot->value > last)
			result = add_loss(l, ctx, LOSS_MISSING, &row, err);
	}
	prec_map_free(&stored);
	return result;
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct trace_losses *l = state;

	for (size_t i = 0; i < ctx->recording->trace_count; i++)
		if (take_piece(l, ctx, &ctx->recording->trace[i], err))
			return -1;
	if (take_tails(l, ctx, err))
		return -1;
	for (enum trace_loss kind = 0; kind < LOSS_KINDS; kind++)
		if (DETAIL_PROBLEM(ctx, err, kinds[kind].level, lost_trace, kinds[kind].name,
				   l->counts[kind], "the hardware trace has %llu gap%s %s",
				   (unsigned long long)l->counts[kind],
				   l->counts[kind] == 1 ? "" : "s", kinds[kind].message))
			return -1;
	return 0;
}

static void deinit(void *state)
{
	struct trace_losses *l = state;

	prec_map_free(&l->ends);
	prec_map_free(&l->announced[false]);
	prec_map_free(&l->announced[true]);
}

const struct detail_handler trace_losses_handler = {
	.state_size = sizeof(struct trace_losses),
	.types = { PERF_RECORD_AUX },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};
