/*
 * The records that announce threads and mappings. Some writers, hiperf among them, make these up
 * without the trailer that the attr promises. They get one, with the time of the record before.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/record/record.h"

/* Whether the record's body, with its padding, takes all of it. */
static bool lacks_trailer(const struct prec_pd_raw_record *record, bool big_endian,
			  struct prec_sideband *body)
{
	const uint8_t *end = record->bytes.data + record->bytes.size;
	struct prec_sample none;

	if (prec_sideband_parse(NULL, record->bytes.data, big_endian, body, &none))
		return false;
	if (!body->name)
		return record->bytes.size == PREC_PD_FORK_BYTES;
	return end - (const uint8_t *)strchr(body->name, '\0') <= 8;
}

int prec_pd_keep_with_trailer(struct prec_pd_survey *s, const struct prec_pd_input *input,
			      const struct prec_pd_raw_record *record)
{
	const struct prec_attr *attr = prec_events_trailer_attr(s->events, -1);
	struct prec_pd_raw_record mended;
	struct prec_sideband body;

	if (prec_trailer_size(attr) && lacks_trailer(record, s->big_endian, &body)) {
		s->mended.size = 0;
		if (!prec_sideband_write(record->header.type, record->header.misc, &body, attr,
					 &(struct prec_sample){ .time = s->chunker.last_time },
					 &s->mended))
			return prec_pd_keep(s, input, record);
		if (s->mended.failed)
			return prec_fail_memory(s->err);
		mended = prec_pd_record_in(&s->mended);
		record = &mended;
	}
	if (record->header.type == PERF_RECORD_MMAP || record->header.type == PERF_RECORD_MMAP2)
		return prec_pd_mapping(s, input, record);
	return prec_pd_keep(s, input, record);
}
