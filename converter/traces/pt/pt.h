/* The decoder of Intel PT. A build without libipt leaves this folder out. */
#pragma once

#include "converter/traces/stream/decoder.h"

extern const struct trace_decoder pt_decoder;
