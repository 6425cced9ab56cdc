/* How the two sides of a diff compare as wholes, run by run; and the gate of --fail-above. */
#pragma once

#include "tools/perfq/commands/significance.h"
#include "tools/perfq/query/scope.h"

/* Set `scope`, and zero the rest. */
struct side_runs {
	const struct scope *scope;
	int64_t calls; /* If it `is_per_call`. */
	struct spread weight, duration;
	struct spread blocked, preempted; /* Only for a gate, and of the runs that recorded it. */
};

int side_runs_load(struct side_runs *side, bool for_gate, struct prec_error *err);

/* One line on the change of the whole, for sqlite3_free(); NULL if memory ran out. */
char *gate_heading(const struct side_runs *before, const struct side_runs *after);

/*
 * Fail if a side is not whole, or if the second is over @allowed percent worse. @culprit is the
 * function that grew most, or NULL.
 */
int gate_check(const struct side_runs *before, const struct side_runs *after, double allowed,
	       const char *culprit, struct prec_error *err);

/* Fail if the runs have their waits, and those of the second side took over @allowed percent
 * longer. */
int gate_check_length(const struct side_runs *before, const struct side_runs *after, double allowed,
		      struct prec_error *err);
