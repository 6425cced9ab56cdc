/*
 * What no event tells: the files of system calls, and command lines. BPF programs write them as
 * samples of one event on each CPU, so they go through the rings, and share the others' fate.
 */
#pragma once

#include "recorder/bpf/object.h"
#include "recorder/open/counters.h"
#include "recorder/target/synthesize.h"

/* Call it before the events are opened. If system calls must do without files, the plan says so. */
int notes_load(struct bpf_object *object, struct event_plan *plan, struct prec_error *err);

/* Have the programs write to the counters from number @first on. */
int notes_connect(const struct bpf_object *object, const struct counters *counters, size_t first,
		  struct prec_error *err);

/* With --argv, append the notes of a process that is running already. */
int notes_describe(const struct counters *counters, struct synthesizer *synth, pid_t pid,
		   struct prec_error *err);
