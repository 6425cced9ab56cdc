/* Arm SPE's records as samples. The raw data of each is its struct spe_record. */
#pragma once

#include "converter/traces/stream/decoder.h"

/* The `pmu` of their events. */
#define SPE_PMU "arm_spe"

extern const struct trace_decoder spe_decoder;
