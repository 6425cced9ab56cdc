/* What a decoder needs to know of the plan's tracer and of this machine. */
#pragma once

#include "recorder/plan/plan.h"
#include "recorder/system/perf_clock.h"

/*
 * For the fact PREC_FACT_TRACER: the words of a perf.data's AUXTRACE_INFO. The plan must have a
 * tracer, and should be open, since fallbacks change it. The caller frees `words`.
 */
int plan_describe_tracer(const struct event_plan *plan, struct tick_conversion ticks,
			 struct prec_tracer_info *ret, struct prec_error *err);

#define CPU_ID_BYTES 64

/* For the fact PREC_FACT_CPU_ID. False if the machine does not tell. */
bool plan_cpu_id(const struct event_plan *plan, char text[CPU_ID_BYTES]);
