/* A hardware trace in a perf.data: its description, and its bytes, which stay where they are. */
#include "libformat/perfdata/survey.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
	BTS_IS_SNAPSHOT = 5,
	CORESIGHT_TYPE_AND_CPUS = 1,
	CORESIGHT_IS_SNAPSHOT = 2,
	/* Arm SPE's first form has the type and one more word. The second begins with a version. */
	SPE_FIRST_FORM_WORDS = 2,
	SPE_SECOND_FORM_TYPE = 2,
};

static uint32_t pmu_type(const struct prec_tracer_info *info)
{
	if (info->kind == PREC_TRACER_CORESIGHT)
		return prec_tracer_word(info, CORESIGHT_TYPE_AND_CPUS) >> 32;
	if (info->kind == PREC_TRACER_ARM_SPE && info->count > SPE_FIRST_FORM_WORDS)
		return prec_tracer_word(info, SPE_SECOND_FORM_TYPE);
	return prec_tracer_word(info, 0);
}

static bool is_snapshot(const struct prec_tracer_info *info)
{
	switch (info->kind) {
	case PREC_TRACER_INTEL_PT:
		return prec_tracer_word(info, PREC_PT_IS_SNAPSHOT);
	case PREC_TRACER_INTEL_BTS:
		return prec_tracer_word(info, BTS_IS_SNAPSHOT);
	case PREC_TRACER_CORESIGHT:
		return prec_tracer_word(info, CORESIGHT_IS_SNAPSHOT);
	default:
		return false;
	}
}

int prec_pd_tracer(struct prec_pd_survey *s, struct prec_cursor *c)
{
	struct prec_tracer_info info = { .kind = prec_cursor_u32(c) };

	prec_cursor_take(c, 4);
	info.count = prec_cursor_left(c) / 8;
	if (c->failed)
		return 0;
	if (!(info.words = calloc(info.count + 1, sizeof(*info.words))))
		return prec_fail_memory(s->err);
	for (size_t i = 0; i < info.count; i++)
		info.words[i] = prec_cursor_u64(c);
	s->tracer = (struct prec_pd_tracer){ info.kind, pmu_type(&info), is_snapshot(&info) };
	char *text = prec_tracer_text(&info);
	int result = text ? prec_pd_fact(s, PREC_FACT_TRACER, text) : prec_fail_memory(s->err);

	free(text);
	free(info.words);
	return result;
}

bool prec_pd_is_tracer(const struct prec_pd_survey *s, const struct prec_event *event)
{
	/* Each kind of core has an SPE of its own, and only the first is described. */
	if (s->tracer.kind == PREC_TRACER_ARM_SPE && event->pmu &&
	    prec_starts_with(event->pmu, "arm_spe"))
		return true;
	return s->tracer.pmu_type >= PERF_TYPE_MAX && event->attr.type == s->tracer.pmu_type;
}

int prec_pd_trace(struct prec_pd_survey *s, const struct prec_pd_input *input,
		  const struct prec_pd_raw_record *record, struct prec_pd_section payload)
{
	struct prec_cursor c = prec_pd_body(s, record);
	struct prec_trace_piece piece = {
		.head = { .flags = s->tracer.is_snapshot ? PREC_TRACE_SNAPSHOT : 0,
			  .time = s->chunker.latest_time },
		.extent = { .fd = input->fd, .offset = input->start + payload.offset },
	};

	prec_cursor_take(&c, 8); /* The payload's size. */
	piece.head.offset = prec_cursor_u64(&c);
	piece.head.reference = prec_cursor_u64(&c);
	piece.head.stream = prec_cursor_u32(&c);
	piece.head.tid = (int32_t)prec_cursor_u32(&c);
	piece.head.cpu = (int32_t)prec_cursor_u32(&c);
	if (c.failed)
		return prec_pd_malformed_record(s, "AUXTRACE");
	uint32_t mark = prec_cursor_u32(&c);

	if (mark >> 16 == PREC_PD_SNAPSHOT_MARK >> 16) {
		piece.head.flags = mark & (PREC_TRACE_SNAPSHOT | PREC_TRACE_OVERWRITTEN);
		payload.size -= MIN(payload.size, mark >> 8 & 7);
	}
	for (uint64_t left = payload.size; left;) {
		uint32_t size = MIN(left, PREC_TRACE_PIECE_BYTES);

		piece.extent.stored_size = piece.extent.raw_size = size;
		if (prec_recording_add_trace(s->recording, &piece, s->err))
			return -1;
		piece.head.flags = PREC_TRACE_JOINED;
		piece.head.offset += size;
		piece.extent.offset += size;
		left -= size;
	}
	return 0;
}
