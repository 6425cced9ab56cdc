/* One event to open: its attr, where it opens, and what a reader needs to know about it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libformat/record/events.h"
#include "libformat/recording/definitions.h"
#include "libformat/recording/hardware_trace.h"
#include "recorder/options/options.h"
#include "recorder/system/cpumap.h"

/* The bit `retprobe` of a probe's config. */
#define PROBE_ON_RETURN UINT64_C(1)

/* Events that rec measures itself, when counting. They are never opened. */
enum tool_event {
	TOOL_NONE,
	TOOL_DURATION_TIME,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
};

/*
 * An event that watches where the others do not, and that a run can do without. The first two tell
 * when a thread goes there: see ring/lookouts.h.
 */
enum lookout {
	LOOKOUT_NONE,
	LOOKOUT_CPUS = PREC_LOOKOUT_CPUS,
	LOOKOUT_CGROUPS = PREC_LOOKOUT_CGROUPS,
	LOOKOUT_KERNEL_CODE = 4, /* For a trace of the kernel: its changes, whoever makes them. */
};

/* Whether samples have a copy of the user's stack, and who chooses its size. */
enum stack_copies {
	COPIES_NONE,
	COPIES_FIXED,  /* The user, or the mode dwarf. */
	COPIES_FITTED, /* rec, from the rate and the ring. */
	COPIES_APART,  /* rec, and a second descriptor takes them: see ring/copies.h. */
};

/* What the event's own terms and modifiers ask for. These override the options. */
struct event_overrides {
	uint64_t period, frequency, max_events; /* 0: not given. */
	struct call_graph call_graph;
	uint64_t branch_sample_type;
	bool has_call_graph, has_branch_type;
	bool user_chain_only;
	bool sees_all; /* Whatever --all-user and --all-kernel say. */
	bool has_inherit, inherit;
	bool has_overwrite, overwrite;
	bool has_privilege; /* u, k or h */
	bool has_guest;	    /* G or H */
	bool precise_max;   /* P */
	bool sample_read;   /* S */
	bool weak;	    /* W */
	bool percore;
};

/* All texts are owned, and NULL where they do not apply. */
struct event {
	struct prec_attr attr; /* Once open, as it opened, but for probes and COPIES_APART. */

	char *name; /* As typed, or as a fallback made it. Never NULL. */
	char *pmu;
	char *group_name;
	char *cgroup;
	char *filter;
	char *unit;
	double scale;	  /* 1 if the PMU gives none. */
	char *tracepoint; /* "system:name" */
	char *format;	  /* The tracepoint's format text. */
	char *probe;	  /* What a probe's config1 points to: a path or a kernel function. */
	char *places; /* Of a probe in a program, unless config2 says all: see probe/places.h. */
	size_t tail_calls_at; /* If it `is_at_exits`: where those begin in that text. */
	char *defined_filter; /* What the next needs. */
	uint64_t defined_id;  /* The tracepoint that is opened in place of a probe; or 0. */

	int program; /* A BPF program that is to run at each sample; or 0. Borrowed. */
	enum stack_copies copies;
	uint64_t asked_registers; /* By --user-regs. The attr's others serve unwinding. */

	size_t leader; /* Its group's leader in the list; its own index if it is in no group. */
	enum tool_event tool;
	bool is_tracer; /* It writes a hardware trace into an AUX ring, and takes no samples. */
	enum prec_tracer tracer;  /* If so, of which kind. */
	unsigned address_filters; /* How many its `filter` holds, and where they are. */
	bool filters_files, filters_kernel;
	struct event_overrides overrides;
	bool per_package, snapshot;
	bool is_probe, is_at_exits, is_kernel_return_probe;
	bool has_no_registers; /* Whatever the options ask for. */
	bool one_core_type;    /* Its PMU covers only some of a hybrid machine's CPUs. */
	bool only_counts;      /* It takes no samples, though others of its group may. */
	enum lookout lookout;
	bool traces_calls, takes_notes;	   /* See libformat/record/hits.h. */
	uint64_t begins_spans, ends_spans; /* A bit for each --trace. */
	unsigned unread_arguments;	   /* Of a static probe: a bit for each. */

	struct cpu_map cpus;	/* Just CPU_ANY for an event that follows a task anywhere. */
	struct cpu_map reach;	/* The CPUs of its PMU, if it is on CPU_ANY and of one core type. */
	bool cpu_wide;		/* Opened once per CPU, not once per CPU and thread. */
	bool is_uncore;		/* Its group counts for a part of the machine, through one CPU. */
	bool target_only;	/* CPU-wide for a target of tasks, whose samples alone are kept. */
	bool sideband_only;	/* The tracker or a lookout. It is never paused. */
	bool is_stopwatch;	/* Its time running is that which the target spent on each CPU. */
	bool is_default;	/* Not named by the user, so it may be replaced or left out. */
	bool excludes_recorder; /* --exclude-perf. Its filter knows only rec's first thread. */
	bool off_cpu;		/* Takes the stack at each switch-out, for --off-cpu. */
	bool pruned;		/* Of its stacks and registers, only addresses are written. */
	bool unsupported;	/* Did not open, and the run goes on without it. */
};

/* The members of a group are consecutive, leader first. */
struct event_list {
	struct event *items;
	size_t count, capacity;
};

/* The definition of an event, for a recording. It borrows the event's texts. */
struct prec_event event_list_describe(const struct event_list *list, size_t index);

/* Replace one of an event's texts. The arguments may include its old value. */
PREC_PRINTF(3, 4) int event_set_text(char **text, struct prec_error *err, const char *format, ...);

/* Have its samples hold these user registers, beside those asked for, and so much of the stack. */
void event_ask_for_unwinding(struct event *event, uint64_t registers, enum stack_copies copies,
			     uint32_t stack_bytes);

/* What is opened for the event's samples; and with COPIES_APART, for their copies. */
struct prec_attr event_counter_attr(const struct event *event);
struct prec_attr event_copier_attr(const struct event *event);

bool event_samples_every_hit(const struct event *event);
bool event_is_software(const struct event *event, uint64_t config);
bool event_is_clock(const struct event *event);
bool event_is_generic_hardware(const struct event *event);
bool event_follows_tasks(const struct event *event); /* New threads and children inherit it. */
bool event_is_helper(const struct event *event);     /* rec's own, and not shown as an event. */
bool event_is_overwritten(const struct event *event, const struct rec_options *options);
bool event_is_uprobe(const struct event *event);
bool event_is_function_tracer(const struct event *event);

/* One of the event's attrs, as the kernel is to get it: that differs for a probe. */
struct prec_attr event_attr_to_open(const struct event *event, struct prec_attr attr);

/* A NULL @cgroup is none. */
bool event_is_in_cgroup(const struct event *event, const char *cgroup);

/* Whether the kernel counts it without a PMU's counter, so that it never waits its turn. */
bool event_is_in_software(const struct event *event);

/* Whether it follows tasks on only some CPUs, and stands still while they are on the others. */
bool event_waits_for_its_cpus(const struct event *event, const struct rec_options *options);

/* Append an empty event that leads itself. The pointer lasts until the next append. */
struct event *event_list_add(struct event_list *list, struct prec_error *err);

/* Append a deep copy of @from, which is in another list, that leads itself and has no CPUs. */
struct event *event_list_add_copy(struct event_list *list, const struct event *from,
				  struct prec_error *err);

/* Have the event at @leader lead the last one. */
void event_join_group(struct event_list *list, size_t leader);

/* Remove an event. If it led a group, the next member leads it. */
void event_list_remove(struct event_list *list, size_t index);

/* The first event of the group at @leader that takes samples, or else the leader. */
const struct event *event_list_sampler(const struct event_list *list, size_t leader);

/* The number of events that the one at @leader leads, itself included. */
size_t event_list_group_size(const struct event_list *list, size_t leader);

/* The first event that writes a hardware trace; or NULL. */
const struct event *event_list_tracer(const struct event_list *list);
bool event_list_has_copies(const struct event_list *list, enum stack_copies copies);
void event_list_deinit(struct event_list *list);
