/*
 * The machine's stage: applies each record, and notes what the commit will want to know about that
 * moment when the machine has long moved on.
 */
#pragma once

#include "converter/ids/conversion.h"
#include "converter/stacks/probed.h"

/* To begin, zero it, set the conversion, and begin `probed`. */
struct machine_intake {
	struct conversion *conversion;
	struct task *last_task; /* Of the previous sample, unless sideband came since. */
	struct probed_places probed;
};

/* It leaves the view empty. A sample's process then owns its space, so that one can be taken. */
int intake_record(struct machine_intake *intake, const struct prec_record *record,
		  struct record_origin *ret, struct prec_error *err);

/* Whether another sample of the same thread would change nothing, and get the same origin. */
static inline bool intake_is_settled(const struct record_origin *sample)
{
	return sample->comm && !sample->has_exited && !sample->task->process->borrows_mappings;
}
