#include "libformat/perfdata/marks.h"

#include "libformat/recording/definitions.h"

#define TAG UINT64_C(0x5032535100000000) /* "P2SQ" */
#define FLAGS_SHIFT 24

const char *const prec_pd_marked_facts[] = { PREC_FACT_RUN_NS, PREC_FACT_START_NS, PREC_FACT_END_NS,
					     PREC_FACT_MIDWAY, PREC_FACT_LOOKOUTS };

void prec_pd_write_mark(const struct prec_events *events, uint32_t type,
			const struct prec_sideband *body, struct prec_buf *out)
{
	struct prec_sample trailer = { .time = body->time, .pid = body->pid, .tid = body->tid };
	struct prec_sideband mark = { .time = body->time,
				      .id = body->flags,
				      .stream_id = TAG | type };

	if (type == PREC_RECORD_WAITING) {
		mark.id = body->value;
		mark.stream_id |= (uint32_t)body->flags << FLAGS_SHIFT;
	}
	prec_sideband_write(PERF_RECORD_UNTHROTTLE, 0, &mark, prec_events_trailer_attr(events, -1),
			    &trailer, out);
}

bool prec_pd_read_mark(const struct prec_record *record, uint32_t *type, struct prec_sideband *body)
{
	const struct prec_sideband *mark = &record->sideband;
	uint32_t low = (uint32_t)mark->stream_id;

	*type = low % (1 << FLAGS_SHIFT);
	*body = (struct prec_sideband){ .time = mark->time,
					.pid = record->sample.pid,
					.tid = record->sample.tid,
					.value = mark->id,
					.flags = *type == PREC_RECORD_WAITING ? low >> FLAGS_SHIFT
									      : mark->id };
	return mark->stream_id == (TAG | low) &&
	       (*type < PREC_PD_MARK_FACT + PREC_PD_MARKED_FACTS ||
		(*type >= PREC_RECORD_GAP_BEGIN && *type <= PREC_RECORD_LAST_OF_CONTAINER));
}
