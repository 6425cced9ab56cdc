#include "recorder/prune/prune.h"

#include <stdlib.h>

int pruner_create(const struct prec_events *events, uint64_t asked_registers, struct pruner **ret,
		  struct prec_error *err)
{
	uint32_t flags = 0;

	*ret = NULL;
	for (size_t i = 0; i < events->count; i++)
		flags |= events->items[i].flags;
	if (!(flags & PREC_EVENT_PRUNED))
		return 0;
	struct pruner *pruner = calloc(1, sizeof(*pruner));

	if (!pruner)
		return prec_fail_memory(err);
	pruner->events = events;
	pruner->asked_registers = asked_registers;
	pruner->arch = prune_arch_of_host();
	*ret = pruner;
	return 0;
}

void pruner_destroy(struct pruner *pruner)
{
	if (!pruner)
		return;
	images_deinit(&pruner->images);
	untouched_deinit(&pruner->untouched);
	free(pruner);
}

/* Counters that are not inherited tell of a child's birth, but not of its samples or its end. */
static bool is_unfollowed_birth(const struct prec_events *events, const struct prec_record *record)
{
	const struct prec_id *id = prec_events_find_id(events, record->sample.identifier);

	return record->type == PERF_RECORD_FORK && id && id->tid >= 0 &&
	       !events->items[id->event].attr.inherit;
}

int pruner_follow(struct pruner *pruner, const uint8_t *record, struct prec_error *err)
{
	struct prec_record parsed;

	if (prec_header_load(record, PREC_HOST_BIG_ENDIAN).type == PERF_RECORD_SAMPLE ||
	    prec_record_parse(pruner->events, record, &parsed) != PREC_PARSED ||
	    is_unfollowed_birth(pruner->events, &parsed))
		return 0;
	return images_follow(&pruner->images, &parsed, err);
}

static void write_loss(const struct pruner *pruner, int owner, const uint8_t *record,
		       struct prec_buf *out)
{
	struct prec_sample trailer = { .pid = -1, .tid = -1 };

	if (prec_events_time(pruner->events, owner, record, &trailer.time))
		trailer.identifier = prec_load64(record + PREC_HEADER_BYTES, PREC_HOST_BIG_ENDIAN);
	prec_sideband_write(PERF_RECORD_LOST_SAMPLES, 0, &(struct prec_sideband){ .lost = 1 },
			    prec_events_trailer_attr(pruner->events, owner), &trailer, out);
}

int pruner_write(struct pruner *pruner, int owner, uint16_t misc, struct prec_sample *sample,
		 struct prec_buf *out, struct prec_error *err)
{
	bool only_unwinds = pruner->events->items[owner].flags & PREC_EVENT_UNWIND_REGS;
	struct known_code code;
	uint64_t sp;

	if (images_find(&pruner->images, sample->pid, sample->time, &code, err))
		return -1;
	if (pruner->most_bytes && (sample->fields & PERF_SAMPLE_STACK_USER) &&
	    sample->stack.used.size > pruner->most_bytes)
		sample->stack.size = sample->stack.used.size = pruner->most_bytes;
	prune_words(&pruner->arch, code, only_unwinds ? 0 : pruner->asked_registers, sample,
		    &pruner->kept);
	if (sample->fields & PERF_SAMPLE_STACK_USER &&
	    prec_regs_get(&sample->regs_user, pruner->arch.sp, &sp))
		untouched_note(&pruner->untouched, sample, sp);
	prec_sample_write(sample, misc, out);
	return out->failed ? prec_fail_memory(err) : 0;
}

static int write_pruned(struct pruner *pruner, int owner, const uint8_t *record,
			struct prec_buf *out, struct prec_error *err)
{
	const struct prec_event *event = owner < 0 ? NULL : &pruner->events->items[owner];
	struct prec_header header = prec_header_load(record, PREC_HOST_BIG_ENDIAN);
	struct prec_sample sample;

	if (!event ||
	    prec_sample_parse(&event->attr, record + PREC_HEADER_BYTES,
			      header.size - PREC_HEADER_BYTES, PREC_HOST_BIG_ENDIAN, &sample)) {
		write_loss(pruner, owner, record, out);
		return 0;
	}
	return pruner_write(pruner, owner, header.misc, &sample, out, err);
}

int pruner_copy(struct pruner *pruner, const uint8_t *record, struct prec_buf *out,
		struct prec_error *err)
{
	struct prec_header header = prec_header_load(record, PREC_HOST_BIG_ENDIAN);
	bool is_sample = header.type == PERF_RECORD_SAMPLE;
	int owner = is_sample ? prec_events_owner(pruner->events, record) : -1;

	if (!is_sample || (owner >= 0 && !(pruner->events->items[owner].flags & PREC_EVENT_PRUNED)))
		prec_buf_put(out, record, header.size);
	else if (write_pruned(pruner, owner, record, out, err))
		return -1;
	return out->failed ? prec_fail_memory(err) : 0;
}
