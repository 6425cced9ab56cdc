/*
 * The calls that a decoder of a hardware trace reports. It sends them as samples of an event of its
 * own that has the flag PREC_EVENT_CALLS, and so no rows. The `ip` is in the function, `addr` is
 * where it returns to or 0, and `period` is one of these. An end is that of the thread's innermost
 * decoded call.
 */
#pragma once

#include "converter/details/spans/open.h"

enum decoded_call {
	DECODED_BEGINS,
	DECODED_RETURNS,
	DECODED_UNWOUND,
	DECODED_HANDS_ON,  /* By a jump, and is followed no further. */
	DECODED_IS_LOST,   /* In a gap. The sample's time is the last at which it was open. */
	DECODED_UNSTARTED, /* A call whose beginning was not seen returns. */
};

int decoded_take_call(struct open_spans *open, struct span_lane *lane,
		      const struct prec_sample *sample, struct prec_error *err);
