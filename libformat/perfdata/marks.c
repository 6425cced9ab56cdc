#include "libformat/perfdata/marks.h"

#define TAG UINT64_C(0x5032535100000000) /* "P2SQ" */

void prec_pd_write_mark(const struct prec_events *events, uint32_t type, uint64_t time,
			uint64_t flags, struct prec_buf *out)
{
	struct prec_sideband body = { .time = time, .id = flags, .stream_id = TAG | type };

	prec_sideband_write(PERF_RECORD_UNTHROTTLE, 0, &body, prec_events_trailer_attr(events, -1),
			    &(struct prec_sample){ .time = time }, out);
}

bool prec_pd_read_mark(const struct prec_record *record, uint32_t *type, struct prec_sideband *body)
{
	*type = (uint32_t)record->sideband.stream_id;
	*body = (struct prec_sideband){ .time = record->sideband.time,
					.flags = record->sideband.id };
	return record->sideband.stream_id == (TAG | *type) &&
	       (*type == PREC_PD_MARK_STATUS ||
		(*type >= PREC_RECORD_GAP_BEGIN && *type <= PREC_RECORD_DAMAGE));
}
