/* Facts about the machine and the run. */
#pragma once

#include "libformat/container/writer.h"
#include "recorder/plan/plan.h"

int host_note_facts(struct prec_writer *writer, const struct event_plan *plan, char **argv,
		    struct prec_error *err);

/* Pair the recording's clock with the wall's. They drift, so each file has a pair of its own. */
int host_note_clocks(struct prec_writer *writer, struct prec_error *err);

/* What a decoder needs of the plan's tracer, if it has one. */
int host_note_tracer(struct prec_writer *writer, const struct event_plan *plan,
		     struct prec_error *err);
