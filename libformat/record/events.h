/* A recording's events, and finding which of them wrote a record. A zeroed set is empty. */
#pragma once

#include "libformat/base/map.h"
#include "libformat/record/sample.h"

enum {
	/* Counted once for each package; the value is a level rather than a sum. */
	PREC_EVENT_PER_PKG = 1 << 0,
	PREC_EVENT_SNAPSHOT = 1 << 1,
	/* Measured by the recorder (duration_time and the like): the attr was never opened. */
	PREC_EVENT_TOOL = 1 << 2,
	/* Added by the recorder for sideband records, and not asked for by the user. */
	PREC_EVENT_TRACKER = 1 << 3,
	/* The user registers serve unwinding alone: the user did not ask to see them. */
	PREC_EVENT_UNWIND_REGS = 1 << 4,
	/* Added by the recorder to take a stack at each switch off the CPU. */
	PREC_EVENT_OFF_CPU = 1 << 5,
	/* Callers' addresses in its chains already point into the call, as simpleperf's do. */
	PREC_EVENT_ADJUSTED_CALLERS = 1 << 6,
	/*
	 * The recorder kept only addresses of code and of the stack. In the user registers and the
	 * stack copy a 0 stands for any other value, and a user chain ends before the first.
	 */
	PREC_EVENT_PRUNED = 1 << 7,
	/* Its samples are the ends of traced calls; are notes. hits.h has both. */
	PREC_EVENT_CALLS = 1 << 8,
	PREC_EVENT_NOTES = 1 << 9,
	/* It writes a hardware trace into AUX rings, and no samples. */
	PREC_EVENT_TRACER = 1 << 10,
};

/* Texts are NULL where absent. In a set they live as long as the set. */
struct prec_event {
	struct prec_attr attr;
	/*
	 * The attr verbatim, in the recording's byte order. Give either: if this is empty when an
	 * event is added, it is made from `attr`, and otherwise `attr` is made from it.
	 */
	struct prec_bytes stored_attr;
	const char *name; /* As typed or stored. */
	const char *pmu;
	const char *group_name;
	const char *cgroup;
	const char *unit;
	const char *tracepoint; /* "system:name" */
	const char *format;	/* The tracepoint's format text. */
	const char *filter;
	double scale; /* 0 for none. */
	uint32_t
		leader; /* 1 + the number of its group's leader (itself, even); 0 if in no group. */
	uint32_t flags; /* PREC_EVENT_* */
};

/*
 * The event whose samples the recorder makes itself, one for each thread that it finds asleep.
 * Their raw data is the number of the thread's system call, as an i32; negative if that is not
 * known.
 */
static inline bool prec_event_is_of_sleepers(const struct prec_event *event)
{
	return (event->flags & PREC_EVENT_OFF_CPU) && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Whether its samples stand for something else, as hits.h says. */
static inline bool prec_event_has_hits(const struct prec_event *event)
{
	return event->flags & (PREC_EVENT_CALLS | PREC_EVENT_NOTES);
}

/* Pointers to an event's texts, for an initializer, in the order in which a container has them. */
#define PREC_EVENT_TEXTS(e)                                                                  \
	&(e)->name, &(e)->pmu, &(e)->group_name, &(e)->cgroup, &(e)->unit, &(e)->tracepoint, \
		&(e)->format, &(e)->filter

/* One opened descriptor. `cpu` and `tid` are -1 for any, or if unknown. */
struct prec_id {
	uint64_t id;
	uint32_t event;
	int32_t cpu, tid;
};

struct prec_events {
	bool big_endian; /* Of the recording. Set it before adding events. */
	/*
	 * Adding an event can move the array. In a damaged recording an event can be undefined:
	 * its `stored_attr` is empty, and no record is attributed to it.
	 */
	struct prec_event *items;
	size_t count, capacity;
	size_t decoded; /* The last so many are no part of the file: a decoder of its trace made
			   them. */
	struct prec_id *ids;
	size_t id_count, id_capacity;

	struct prec_map by_id; /* To the index in `ids`. */
	struct prec_intern texts;
	/* Of the first event that was defined; the others must agree. */
	int id_pos, is_pos;
	size_t defined, first;
	bool trailers_differ; /* In size. */
	bool incomplete; /* Damage may have taken events, so even a lone one must match by id. */
};

static inline bool prec_events_is_decoded(const struct prec_events *events, size_t index)
{
	return index >= events->count - events->decoded;
}

/* Define event @index as a copy of @event, texts included. To append, pass `count`. */
int prec_events_set(struct prec_events *events, size_t index, const struct prec_event *event,
		    struct prec_error *err);

/* An id that is known already gets the new values, but keeps a CPU or tid in place of -1. */
int prec_events_add_id(struct prec_events *events, struct prec_id id, struct prec_error *err);

/* A copy of @text that lives as long as the set, to assign to an event; NULL if out of memory. */
const char *prec_events_text(struct prec_events *events, const char *text);

const struct prec_id *prec_events_find_id(const struct prec_events *events, uint64_t id);

/* The kernel counts ids up from its start, so this tells a machine's recordings apart. */
static inline uint64_t prec_events_first_id(const struct prec_events *events)
{
	return events->id_count ? events->ids[0].id : 0;
}

/* Whether any event has a period. Those that only count need no ids, and may have none. */
bool prec_events_can_sample(const struct prec_events *events);

/* Whether the samples of any event have this PERF_SAMPLE_* field. */
bool prec_events_have_field(const struct prec_events *events, uint64_t field);

/* Fail, saying why, unless the events' records can be told apart. */
int prec_events_check(const struct prec_events *events, struct prec_error *err);

/*
 * The number of the event that wrote the whole record at @record, or -1 if it cannot be told.
 * Records that carry no id, or id 0, belong to the first event.
 */
int prec_events_owner(const struct prec_events *events, const uint8_t *record);

/* The attr by which to read the trailer of a record of event @owner (or -1); NULL if none is. */
const struct prec_attr *prec_events_trailer_attr(const struct prec_events *events, int owner);

/* The time in a record of event @owner (or -1), without parsing the rest. False if it has none. */
bool prec_events_time(const struct prec_events *events, int owner, const uint8_t *record,
		      uint64_t *ret);

void prec_events_free(struct prec_events *events);
