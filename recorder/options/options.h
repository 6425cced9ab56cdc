/*
 * rec's command line, parsed and checked. Texts point into argv unless said otherwise. Nothing
 * here looks at the machine: whether a process, CPU or event exists is found out later.
 */
#pragma once

#include <stdio.h>

#include "libformat/cli/options.h"
#include "recorder/system/proc.h"

#define DEFAULT_FREQUENCY 999
#define DEFAULT_STACK_BYTES 32768

/* In the environment of a rec that perfq has started. */
#define SERVES_PERFQ_VARIABLE "REC_SERVES_PERFQ"

/* With `-D -1`, events stay off until --control enables them. */
#define DELAY_UNTIL_ENABLED (-1)

enum call_graph_mode {
	CALL_GRAPH_DEFAULT, /* Pruned, but for where that would cost what the user asked for. */
	CALL_GRAPH_NONE,
	CALL_GRAPH_PRUNED,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
};

struct call_graph {
	enum call_graph_mode mode;
	uint32_t stack_bytes; /* To copy, in the modes pruned and dwarf. 0: not given. */
	uint16_t max_stack;   /* 0: the kernel's limit. */
	bool defer;	      /* The user's part is taken on the way back from the kernel. */
};

/* The options whose order matters, since each applies to the events before it. */
struct event_option {
	enum event_option_kind {
		EVENT_OPTION_EVENTS,
		EVENT_OPTION_PFM_EVENTS,
		EVENT_OPTION_FILTER,
		EVENT_OPTION_EXCLUDE_PERF,
		EVENT_OPTION_CGROUPS,
	} kind;
	const char *text;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered by subject. */
struct rec_options {
	/* What to do. Unless the line asks for help or the version, or this is set, record. */
	struct cli_line line;
	bool list;
	const char *list_pattern; /* NULL: everything. */
	bool dry_run, stat, verbose;
	bool serves_perfq; /* Which goes on with the files, so that the user need not be told how
			      to. */
	const char *sysfs; /* Stands in for /sys. */

	/* What to watch. The command is the target, or beside another only sets the time. */
	char **command;		   /* NULL-terminated, or NULL. */
	struct pid_set pids, tids; /* In the order given. */
	const char *user;	   /* -u: a name or a number. */
	bool all_cpus;
	const char *cpus; /* -C */
	bool has_cgroups; /* -G or --for-each-cgroup */
	const char *for_each_cgroup;
	bool no_inherit; /* Also set by -t, when sampling. */
	bool per_thread;
	int64_t delay_ms;     /* 0: none; or DELAY_UNTIL_ENABLED. */
	uint64_t duration_ns; /* 0: no limit. */

	/* Events, and what their samples hold. */
	struct event_option *events;
	size_t event_count;
	uint64_t frequency, period; /* 0: not given. UINT64_MAX is `-F max`. */
	bool strict_frequency;
	struct call_graph call_graph;
	bool kernel_callchains, user_callchains;
	bool data, phys_data, data_page_size, code_page_size, weight, transaction;
	bool raw_samples, no_buffering;
	uint64_t branch_sample_type;
	uint64_t user_regs, intr_regs;
	int clockid; /* CLOCK_MONOTONIC unless -k was given. */
	bool has_clock;
	bool switch_events, namespaces, all_cgroups, no_bpf_event;
	bool all_user, all_kernel, group, off_cpu;
	struct cli_words traces;
	bool syscalls, locks, argv;

	/* Rings and output. */
	const char *output;	 /* "perf.rec" by default; "-" is stdout. */
	uint64_t ring_pages;	 /* -m, rounded up to a power of two. 0: not given. */
	uint64_t aux_pages;	 /* The same for each AUX ring, after the comma. */
	bool snapshot;		 /* -S: AUX rings are overwritten, and read only on request. */
	bool snapshot_at_exit;	 /* -Se */
	uint64_t snapshot_bytes; /* The most to take of a ring. 0: all of it. */
	int compression_level;	 /* 1 by default; 0: none. */
	int realtime_priority;	 /* -r. 0: not given. */
	bool embed, no_jit, no_python;
	bool overwrite;
	bool switch_output;	       /* Given in any form; SIGUSR2 then always rotates. */
	uint64_t switch_output_ns;     /* 0: not by time. */
	uint64_t switch_output_bytes;  /* 0: not by size. */
	uint64_t switch_max_files;     /* 0: keep all. */
	uint64_t max_bytes;	       /* 0: no limit. */
	char *control_fifo, *ack_fifo; /* Owned; NULL if not given. */
	int control_fd, ack_fd;	       /* `--control fd:`; -1 if not given. */

	/* Counting. */
	uint64_t interval_ms;	 /* 0: one reading at the end. */
	uint64_t interval_count; /* Stop after this many intervals. 0: no limit. */
	uint64_t repeats;	 /* -r. 0: not given. */
	bool no_aggregation, no_scale;
	unsigned detail;       /* How many times -d was given. */
	const char *separator; /* -x */
};

/* Call options_deinit() whatever the result. */
int options_parse(struct rec_options *options, int argc, char **argv, struct prec_error *err);
void options_deinit(struct rec_options *options);

/* Whether -p, -t or -u was given. */
bool options_name_tasks(const struct rec_options *options);

/* Whether the events follow the command, as opposed to -p, -t, -u, -a, -C or -G. */
bool options_target_is_command(const struct rec_options *options);

/* Whether the events follow tasks (the command, -p, -t, -u), as opposed to whole CPUs. */
bool options_target_is_tasks(const struct rec_options *options);

/* Whether the processes that already descend from those of -p are targets too. */
static inline bool options_take_descendants(const struct rec_options *options)
{
	return options->pids.count && !options->no_inherit;
}

static inline bool options_have_control(const struct rec_options *options)
{
	return options->control_fifo || options->control_fd >= 0;
}

/* Spans need them to tell their time on the CPU from the rest, and locks to follow sleepers. */
static inline bool options_want_switches(const struct rec_options *options)
{
	return options->switch_events || options->off_cpu || options->traces.count ||
	       options->locks;
}

/* Whether the events can be off for a part of the run. */
static inline bool options_may_pause(const struct rec_options *options)
{
	return options->delay_ms || options_have_control(options);
}
