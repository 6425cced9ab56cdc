/* Where a load or a store found its data, in the terms of PERF_SAMPLE_DATA_SRC. */
#pragma once

#include "converter/traces/spe/record.h"
#include "converter/traces/stream/decoder.h"

/* What the data source packet means is up to the core. Whether it is known for @cpu, or for all. */
bool spe_knows_sources(const struct trace_context *ctx, int32_t cpu);

uint64_t spe_data_source(const struct spe_record *record, bool knows_sources);
