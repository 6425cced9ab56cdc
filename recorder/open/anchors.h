/*
 * Keeps inherited uprobes in the processes that they follow.
 *
 * The kernel keeps a uprobe in a process for as long as an event names one of its threads. But at a
 * switch between related threads it may swap their events, and the one that then exits takes the
 * other's along: the process loses the probe, with no sign. From Linux 6.12 on, an inherited event
 * that reads its count with each sample forbids such swaps. Before that, each process gets an
 * anchor as soon as rec learns of it: an idle event on the probe, which is not inherited, and so
 * not swapped.
 */
#pragma once

#include "libformat/base/map.h"
#include "libformat/record/record.h"
#include "recorder/plan/plan.h"

/* A zeroed set is empty. */
struct probe_anchors {
	struct prec_map descriptors; /* By thread and event. */
	struct prec_map times;	     /* By thread: when it got its anchors. */
	bool follows_forks;	     /* The kernel is older, so anchors_follow() is needed. */
};

/* The most descriptors that a thread takes. */
size_t anchors_per_thread(const struct event_plan *plan);

/* Call it before the events of one of the target's threads are opened. */
int anchors_add(struct probe_anchors *anchors, struct event_plan *plan, pid_t tid,
		struct prec_error *err);

/* Take note of any record. */
int anchors_follow(struct probe_anchors *anchors, struct event_plan *plan,
		   const struct prec_record *record, struct prec_error *err);

void anchors_deinit(struct probe_anchors *anchors);
