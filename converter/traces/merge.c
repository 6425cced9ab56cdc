/*
 * Advances the streams in step with the records. At equal times the record comes first.
 *
 * A trace without timestamps has only the AUX records to go by. Each announces a stretch of a
 * stream, which is then decoded with the mappings of that moment. A snapshot is decoded at the time
 * when it was read, and the rest at the end. A stretch that spans an exec or a hole is doubtful.
 */
#include "converter/traces/traces.h"

#include <sys/param.h>

/* After every record. */
#define AT_END (TRACE_ENDED - 1)

static struct prec_heap_key key_of(const struct traces *traces, const struct trace_lane *lane,
				   uint64_t time)
{
	return (struct prec_heap_key){ time, (uint64_t)(lane - traces->lanes) };
}

/* When an untimed stream is next decoded without an AUX record. */
static uint64_t time_of_next_read(const struct trace_cursor *cursor)
{
	if (cursor->limit_piece == cursor->piece_count)
		return TRACE_ENDED;
	const struct prec_trace_head *head =
		&cursor->recording->trace[cursor->pieces[cursor->limit_piece]].head;

	return head->flags & PREC_TRACE_SNAPSHOT || cursor->is_in_snapshot ? MIN(head->time, AT_END)
									   : AT_END;
}

int traces_start(struct traces *traces, trace_sink *sink, void *context, struct prec_error *err)
{
	struct trace_context *ctx = &traces->ctx;
	const struct prec_definitions *defs = &ctx->conversion->recording->defs;
	bool is_midway = prec_definitions_fact(defs, PREC_FACT_MIDWAY);

	ctx->sink = sink;
	ctx->sink_context = context;
	ctx->trusted_to = UINT64_MAX;
	if (is_midway)
		prec_definitions_number(defs, PREC_FACT_START_NS, &ctx->trusted_from);
	traces->awaits_exec = ctx->attr.enable_on_exec && !is_midway;
	for (struct trace_lane *lane = traces->lanes; lane < traces->lanes + traces->lane_count;
	     lane++) {
		struct trace_cursor *cursor = &lane->stream.cursor;

		lane->is_doubtful = is_midway;
		cursor->limit_piece = ctx->is_timed ? cursor->piece_count : 0;
		if (!prec_heap_push(
			    &traces->due,
			    key_of(traces, lane, ctx->is_timed ? 0 : time_of_next_read(cursor)),
			    lane))
			return prec_fail_memory(err);
	}
	return 0;
}

static void set_thread(struct trace_lane *lane, int32_t pid, int32_t tid)
{
	if (lane->stream.cpu < 0)
		return;
	lane->stream.pid = pid;
	lane->stream.tid = tid;
}

static int advance(struct traces *traces, struct trace_stream *stream, uint64_t until,
		   struct prec_error *err)
{
	if (stream->cpu < 0) {
		const struct task *task =
			machine_find_thread(&traces->ctx.conversion->machine, stream->tid);

		stream->pid = task ? task->pid : stream->tid;
	}
	return traces->decoder->advance(&traces->ctx, stream, until, err);
}

/* Forget the thread if switches may have been lost. Returns how far that answer holds. */
static uint64_t pass_losses(struct trace_lane *lane, uint64_t until)
{
	for (; lane->next_loss < lane->losses.count; lane->next_loss++) {
		uint64_t lost_after = lane->losses.at[lane->next_loss];

		if (lost_after >= lane->stream.next_ns)
			return lost_after < until ? lost_after + 1 : until;
		if (lost_after >= lane->switched_ns)
			set_thread(lane, -1, -1);
	}
	return until;
}

/* Advance the first lane that is due, until @until or another's turn. */
static int advance_timed(struct traces *traces, struct trace_lane *lane, uint64_t until,
			 struct prec_error *err)
{
	for (size_t child = 1; child <= 2 && child < traces->due.count; child++)
		if (traces->due.items[child].key.time < until)
			until = traces->due.items[child].key.time + 1;
	until = pass_losses(lane, until);
	if (advance(traces, &lane->stream, until, err))
		return -1;
	lane->stream.next_ns = MAX(lane->stream.next_ns, until);
	return 0;
}

/* Decode up to the cursor's limit. */
static int advance_untimed(struct traces *traces, struct trace_lane *lane, struct prec_error *err)
{
	traces->ctx.is_doubtful = lane->is_doubtful;
	return advance(traces, &lane->stream, TRACE_ENDED, err);
}

/* Take a piece and those that were read with it. */
static int advance_unannounced(struct traces *traces, struct trace_lane *lane,
			       struct prec_error *err)
{
	struct trace_cursor *cursor = &lane->stream.cursor;

	do
		cursor->limit_piece++;
	while (cursor->limit_piece < cursor->piece_count &&
	       cursor->recording->trace[cursor->pieces[cursor->limit_piece]].head.flags &
		       PREC_TRACE_JOINED);
	set_thread(lane, -1, -1);
	if (advance_untimed(traces, lane, err))
		return -1;
	lane->stream.next_ns = time_of_next_read(cursor);
	if (cursor->is_in_snapshot && traces->ctx.trusted_to == UINT64_MAX)
		lane->is_doubtful = traces->ctx.conversion->machine.open_holes;
	return 0;
}

static int advance_all(struct traces *traces, uint64_t until, struct prec_error *err)
{
	while (traces->due.items[0].key.time < until) {
		struct trace_lane *lane = traces->due.items[0].value;

		if (traces->ctx.is_timed ? advance_timed(traces, lane, until, err)
					 : advance_unannounced(traces, lane, err))
			return -1;
		prec_heap_postpone(&traces->due, key_of(traces, lane, lane->stream.next_ns));
	}
	return 0;
}

static bool is_exec(const struct prec_record *record)
{
	return record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
	       !record->restated;
}

/* A thread that leaves its CPU, or exits, runs on in the kernel until another is said to come. */
static int follow_switches(struct traces *traces, const struct prec_record *record,
			   struct prec_error *err)
{
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool is_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	bool is_in_body =
		record->type == PERF_RECORD_ITRACE_START || is_exec(record) || (is_wide && is_out);
	bool is_in_trailer = (is_wide || record->type == PERF_RECORD_SWITCH) && !is_out &&
			     record->sample.fields & PERF_SAMPLE_TID;
	struct trace_lane *lane = is_in_body || is_in_trailer ? lanes_find(traces, record) : NULL;

	if (!lane)
		return 0;
	lane->switched_ns = record->time;
	if (is_in_body)
		set_thread(lane, record->sideband.pid, record->sideband.tid);
	else
		set_thread(lane, record->sample.pid, record->sample.tid);
	return traces->decoder->switched
		       ? traces->decoder->switched(&traces->ctx, &lane->stream, err)
		       : 0;
}

static void doubt_all(struct traces *traces)
{
	for (size_t i = 0; i < traces->lane_count; i++)
		traces->lanes[i].is_doubtful = true;
}

/* A tracer that follows tasks ends a stretch whenever one leaves the CPU. */
static int take_announcement(struct traces *traces, struct trace_lane *lane,
			     const struct prec_record *record, struct prec_error *err)
{
	bool has_thread = traces->follows_tasks && record->sample.fields & PERF_SAMPLE_TID;

	if (record->sideband.flags & PERF_AUX_FLAG_OVERWRITE)
		return 0;
	set_thread(lane, has_thread ? record->sample.pid : -1,
		   has_thread ? record->sample.tid : -1);
	lane->stream.cursor.limit = record->sideband.address + record->sideband.length;
	if (advance_untimed(traces, lane, err))
		return -1;
	lane->is_doubtful = traces->ctx.conversion->machine.open_holes;
	return 0;
}

static int follow_stretches(struct traces *traces, const struct prec_record *record,
			    struct prec_error *err)
{
	if (record->type == PREC_RECORD_GAP_BEGIN)
		doubt_all(traces);
	if (record->type != PERF_RECORD_AUX && !is_exec(record))
		return 0;
	struct trace_lane *lane = lanes_find(traces, record);

	if (record->type == PERF_RECORD_AUX)
		return lane ? take_announcement(traces, lane, record, err) : 0;
	const struct task *before =
		machine_find_thread(&traces->ctx.conversion->machine, record->sideband.tid);

	if (lane && before && before->process->space && !traces->awaits_exec)
		lane->is_doubtful = true;
	traces->awaits_exec = false;
	return 0;
}

int traces_reach(struct traces *traces, const struct prec_record *record, struct prec_error *err)
{
	if (advance_all(traces, MIN(record->time, AT_END), err))
		return -1;
	traces->ctx.now_ns = record->time;
	if (!traces->ctx.is_timed)
		return follow_stretches(traces, record, err);
	return follow_switches(traces, record, err);
}

int traces_finish(struct traces *traces, struct prec_error *err)
{
	struct trace_context *ctx = &traces->ctx;

	if (ctx->conversion->recording->status != PREC_COMPLETE) {
		ctx->trusted_to = ctx->now_ns;
		doubt_all(traces);
	}
	if (advance_all(traces, TRACE_ENDED, err))
		return -1;
	return traces->decoder->end ? traces->decoder->end(ctx, err) : 0;
}
