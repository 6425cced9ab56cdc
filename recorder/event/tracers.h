/* What the PMUs that write hardware traces have in sysfs, and what their terms should be. */
#pragma once

#include "recorder/event/catalog.h"

/* PREC_TRACER_UNKNOWN for any other PMU. */
enum prec_tracer tracer_by_name(const char *pmu);

/* Make @event a tracer with @terms, on top of those that a decoder needs. */
int tracer_apply_terms(struct event *event, const struct pmu *pmu, const char *terms,
		       struct prec_error *err);

/* A register of the CoreSight source of a CPU, such as "trcidr/trcidr0"; 0 if it has none. */
uint64_t coresight_register(const struct pmu *pmu, int cpu, const char *name);
