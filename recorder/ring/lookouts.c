#include "recorder/ring/lookouts.h"

#include <stdlib.h>

#define PID_FIELD " pid;\toffset:"

void lookouts_init(struct lookouts *lookouts, const struct event_list *events)
{
	*lookouts = (struct lookouts){ .events = events, .made.big_endian = PREC_HOST_BIG_ENDIAN };
	for (size_t i = 0; i < events->count; i++) {
		const struct event *event = &events->items[i];
		const char *field =
			event->lookout == LOOKOUT_CGROUPS ? strstr(event->format, PID_FIELD) : NULL;

		lookouts->kinds |= event->lookout;
		if (field && proc_sees_every_task())
			lookouts->pid_offset = strtoul(field + strlen(PID_FIELD), NULL, 10);
	}
}

int lookouts_rewrite(struct lookouts *lookouts, const struct prec_record *record,
		     struct prec_bytes *bytes, struct prec_error *err)
{
	const struct prec_sample *hit = &record->sample;

	if (record->type != PERF_RECORD_SAMPLE || !lookouts->events->items[record->event].lookout)
		return 0;
	struct prec_sideband body = { .time = hit->time };

	if (lookouts->events->items[record->event].lookout == LOOKOUT_CPUS) {
		body.tid = hit->tid;
		body.flags = PREC_UNSEEN_RUNS;
	} else if (lookouts->pid_offset &&
		   lookouts->pid_offset + sizeof(body.tid) <= hit->raw.size) {
		memcpy(&body.tid, hit->raw.data + lookouts->pid_offset, sizeof(body.tid));
	}
	/* A thread outside rec's pid namespace has no waits or calls of its own. */
	if (body.flags && body.tid <= 0) {
		bytes->size = 0;
		return 0;
	}
	lookouts->made.size = 0;
	prec_sideband_write(PREC_RECORD_UNSEEN, 0, &body, NULL, NULL, &lookouts->made);
	if (lookouts->made.failed)
		return prec_fail_memory(err);
	*bytes = prec_buf_bytes(&lookouts->made);
	return 0;
}
