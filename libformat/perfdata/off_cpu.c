/*
 * `perf record --off-cpu`, whose samples a BPF program makes. Their period is time off the CPU.
 *
 * Newer versions put the real sample inside the raw data of one that belongs to another thread. It
 * is unwrapped, and its event gets the attr that older versions give it.
 *
 * At exit perf adds totals, with a time near the end of the clock. By then their threads are gone,
 * and so are their names and mappings; each total gets its thread's last moment instead.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/record/record.h"

#define OFF_CPU_NAME "offcpu-time"
#define TIME_OF_TOTALS (UINT64_MAX << 32)

bool prec_pd_may_be_off_cpu(const struct prec_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
}

/* Only its name tells the event from other BPF output. */
static int find_event(struct prec_pd_survey *s)
{
	s->off_cpu.searched = true;
	if (prec_pd_read_feature(s, PREC_PD_EVENT_DESC))
		return -1;
	for (size_t i = 0; i < s->events->count; i++) {
		struct prec_event event = s->events->items[i];

		if (!prec_pd_may_be_off_cpu(&event.attr) || !event.name ||
		    !prec_starts_with(event.name, OFF_CPU_NAME))
			continue;
		s->off_cpu.event = (int)i;
		s->off_cpu.attr = event.attr;
		if (!(event.attr.sample_type & PERF_SAMPLE_RAW))
			return 0;
		event.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
		event.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		event.stored_attr.size = 0;
		return prec_events_set(s->events, i, &event, s->err);
	}
	s->off_cpu.possible = false;
	return 0;
}

/* The raw data is a pid and tid, the time off the CPU, a call chain and a cgroup. */
static bool unwrap(struct prec_sample *sample, bool big_endian)
{
	struct prec_cursor c = prec_cursor_over(sample->raw.data, sample->raw.size, big_endian);

	sample->pid = (int32_t)prec_cursor_u32(&c);
	sample->tid = (int32_t)prec_cursor_u32(&c);
	sample->period = prec_cursor_u64(&c);
	sample->callchain = prec_cursor_words(&c, prec_cursor_u64(&c), 1);
	sample->cgroup = prec_cursor_u64(&c);
	/* The chain starts with the marker of user mode. */
	sample->ip = sample->callchain.count > 1 ? prec_word(sample->callchain, 1) : 0;
	sample->fields = (sample->fields & ~(uint64_t)PERF_SAMPLE_RAW) | PERF_SAMPLE_CALLCHAIN;
	return !c.failed;
}

static uint64_t last_moment(const struct prec_pd_survey *s, int32_t tid)
{
	const uint64_t *exit_time = prec_map_find(&s->off_cpu.exits, (uint32_t)tid);

	return exit_time ? *exit_time - 1 : s->chunker.latest_time;
}

int prec_pd_off_cpu_sample(struct prec_pd_survey *s, const struct prec_pd_input *input,
			   const struct prec_pd_raw_record *record)
{
	struct prec_sample sample;

	if (!s->off_cpu.searched && find_event(s))
		return -1;
	if (!s->off_cpu.possible ||
	    prec_events_owner(s->events, record->bytes.data) != s->off_cpu.event)
		return prec_pd_keep(s, input, record);
	if (prec_sample_parse(&s->off_cpu.attr, record->bytes.data + PREC_HEADER_BYTES,
			      record->bytes.size - PREC_HEADER_BYTES, s->big_endian, &sample) ||
	    (sample.fields & PERF_SAMPLE_RAW && !unwrap(&sample, s->big_endian)))
		return prec_recording_problem(
			s->recording, s->err, PREC_KIND(malformed_record), OFF_CPU_NAME, 1,
			"samples that lack a thread, a time or a call chain were skipped");
	if (sample.time >= TIME_OF_TOTALS)
		sample.time = last_moment(s, sample.tid);
	/* It has not grown, so it fits. */
	prec_sample_write(&sample, PERF_RECORD_MISC_USER, &s->rewritten);
	return prec_pd_keep_rewritten(s);
}

int prec_pd_off_cpu_exit(struct prec_pd_survey *s, const struct prec_pd_raw_record *record)
{
	struct prec_record parsed;

	if (prec_record_parse(s->events, record->bytes.data, &parsed) != PREC_PARSED ||
	    !parsed.sample.time)
		return 0;
	uint64_t *time = prec_map_insert(&s->off_cpu.exits, (uint32_t)parsed.sideband.tid);

	if (!time)
		return prec_fail_memory(s->err);
	*time = parsed.sample.time;
	return 0;
}
