/*
 * The detail tables: what only some recordings have, such as tracepoint fields, off-CPU time,
 * branch stacks, counts and losses. The commit hands over every record in time order. The machine
 * is further on by then, so what it knew at the time comes from the conversion's `origin`. What is
 * neither stored here nor used there is counted in `problems`.
 */
#pragma once

#include "converter/ids/conversion.h"

struct details;

/* Call once the recording's events have their rows. Makes the tracepoints' tables. */
int details_begin(struct conversion *conversion, struct details **ret, struct prec_error *err);

/* Whether details_sample() does nothing with the samples of event number @event. */
bool details_ignore(const struct details *d, size_t event);

/* Costs next to nothing for a sample that has no details. */
int details_sample(struct details *details, const struct prec_record *record,
		   const struct sample_keys *keys, struct prec_error *err);

/* The innermost span around the last sample; or 0. */
int64_t details_span_id(const struct details *details);

/* Any record but a sample. */
int details_record(struct details *details, const struct prec_record *record,
		   struct prec_error *err);

/* The CPU time that losses and throttling stand for, at one sample in @interval_ns. */
double details_lost_time(const struct details *details, double interval_ns);

/* Call with the conversion's time at the recording's end. Writes the pairs and the problems. */
int details_end(struct details *details, struct prec_error *err);

void details_destroy(struct details *details);
