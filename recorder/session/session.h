/* One run of rec, from opening the events to the exit status. */
#pragma once

#include "recorder/bpf/notes.h"
#include "recorder/capture/sleepers.h"
#include "recorder/open/probes.h"
#include "recorder/output/store.h"
#include "recorder/ring/drain.h"
#include "recorder/session/control.h"
#include "recorder/session/signals.h"
#include "recorder/stat/stat.h"
#include "recorder/target/targets.h"
#include "recorder/target/workload.h"

/* Record or count as @plan says, print what became of it, and return rec's exit status. */
int session_run(struct event_plan *plan, char **argv);

/* The exit status when rec itself fails. With a command, the small numbers are the command's. */
int session_failure_status(const struct rec_options *options);

/* The rest is shared by the files of this folder. */

/* Time enough for the kernel to finish making a thread. */
#define BIRTH_US 1000

/* The rings are drained between this many tasks that are looked up. */
#define TASKS_A_ROUND 64

enum ending {
	STILL_RECORDING,
	COMMAND_ENDED,
	/* The time is up, the targets have gone, or --control said so. The command is ended. */
	ENOUGH,
	/* The command gets the signal too. */
	SIGNALLED,
	/* The output failed or is full. The command runs on. */
	CUT_SHORT,
};

struct rec_session {
	struct event_plan *plan;
	const struct rec_options *options;
	struct signal_fd signals;
	struct control_channel control;
	struct target_tasks targets;
	struct pid_set elders; /* The processes from before rec attached to tasks, sorted. */
	struct workload workload;
	struct defined_probes probes;
	struct bpf_object notes;
	struct interpreters interpreters;
	struct counters counters;
	struct rings rings;
	struct record_filter filter;
	struct drain drain;
	struct store_thread store;
	struct stat_collector *stat;
	struct sleeper_reader sleepers;
	struct prec_map cpus; /* Each that has been online: see hotplug.c. */

	size_t notices_told;
	size_t runs_done; /* With -r, before the present one. */
	enum ending ending;
	bool was_paused, was_resumed, was_switched;
	/* The CPU time that the targets had used at the start, if `knows_cpu_time`. */
	uint64_t user_ns, system_ns;
	bool knows_cpu_time;
	/* Children from before the start may not be sampled, and /proc adds them all together. */
	bool counts_children;
};

/* attach.c: open the counters and their rings, and turn the sideband on. */
int session_attach(struct rec_session *session, struct prec_error *err);

/* attach.c: resume or pause the counters. */
int session_set_enabled(struct rec_session *session, bool enabled, struct prec_error *err);

/* attach.c: append the threads that the events follow now, or all if they watch whole CPUs. */
int session_list_threads(const struct rec_session *session, bool at_start, struct pid_set *out,
			 struct prec_error *err);

/* attach.c: send records for the kernel and the tasks that exist, stamped with @time. */
int session_describe(struct rec_session *session, uint64_t time, struct prec_error *err);

/* attach.c: if sideband has been lost, mark the hole and describe everything afresh. */
int session_mark_hole(struct rec_session *session, struct prec_error *err);

/* asleep.c: begin a wait at @since for each thread that has been blocked from then on. */
int session_find_sleepers(struct rec_session *session, uint64_t since, struct prec_error *err);

/* With --argv, send the command lines of the processes, which may have begun during a pause. */
int session_describe_arguments(struct rec_session *session, struct prec_error *err);

/* hotplug.c: watch the CPUs that have come online since the last call. */
int session_follow_cpus(struct rec_session *session, struct prec_error *err);

/* loop.c: drain the rings and obey signals, commands and timers, until there is an `ending`. */
int session_loop(struct rec_session *session, struct prec_error *err);

/* repeats.c: with --stat, counting starts at @time, after a delay or for another run. */
int session_count_from(struct rec_session *session, uint64_t time, struct prec_error *err);

/* repeats.c: after the first run, make the others. The last is left for the caller to end. */
int session_repeat(struct rec_session *session, struct prec_error *err);

/* session.c: fork the command, if there is one. */
int session_hold_command(struct rec_session *session, struct prec_error *err);

/* session.c: print the plan's new notices, and keep them in the recording. */
int session_tell_notices(struct rec_session *session, struct prec_error *err);

/* no_samples.c: say why the run is likely to have taken none. */
void session_explain_no_samples(const struct rec_session *session);

/* summary.c: the last line. */
void session_summarize(const struct rec_session *session);
