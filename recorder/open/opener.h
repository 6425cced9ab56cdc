/* What the files of this folder share while events are being opened. */
#pragma once

#include "libformat/base/map.h"
#include "recorder/open/counters.h"

/* One for each event of the plan. */
struct event_open_state {
	bool settled; /* It has opened, so its attr may no longer change. */
	bool stopped; /* For good. */
	bool is_off;  /* By --control, while others run. */
	int cgroup_fd;

	uint8_t asked_precision;
	bool guest_flipped; /* exclude_guest is the opposite of what was asked. */
	bool left_kernel;   /* It was limited to user space for want of privilege. */
	bool left_copies;   /* It was refused with copies of the stack. */
};

struct counter_opener {
	struct event_open_state *states;
	size_t state_count;
	uint32_t probed, missing; /* A bit for each of the features in features.c. */
	size_t per_thread;	  /* Descriptors that a thread takes. */
	bool has_copiers;	  /* There are descriptors enough for those too. */
};

/* A failed attempt to open an event. */
struct open_refusal {
	size_t event;
	pid_t tid;
	struct cpu cpu;
	int error;
};

/* What to do after a refusal. */
enum remedy {
	REMEDY_FAIL = -1, /* The error is set. */
	REMEDY_NONE,	  /* Nothing was changed. */
	REMEDY_RETRY,
};

/* Do without one thing that the attr asks for and this kernel is too old for. */
enum remedy drop_missing_feature(struct counters *counters, struct event *event,
				 struct prec_error *err);

/* Change an event that has not settled so that it may open, or mark it as unsupported. */
enum remedy fall_back(struct counters *counters, const struct open_refusal *refusal,
		      struct prec_error *err);

/* Tell the user what the fallbacks of an event that has now opened came to. */
int report_settled(struct counters *counters, size_t event, struct prec_error *err);

/* Set @err to the cause of a refusal and the way out. Returns -1. */
int explain_refusal(const struct counters *counters, const struct open_refusal *refusal,
		    struct prec_error *err);

int explain_probe(const struct event *event, int error, struct prec_error *err);
int explain_filter(const struct event *event, int error, struct prec_error *err);

/* Make sure that @extra more descriptors can be opened. */
int reserve_descriptors(const struct counters *counters, size_t extra, struct prec_error *err);
