/* Records that tell of the machine or of the recording itself, and not of a sample. */
#pragma once

#include "converter/details/context/handler.h"

extern const struct detail_handler losses_handler, trace_losses_handler, sideband_handler;

/* The CPU time that the losses in @state stand for, at one sample in @interval_ns. */
double losses_time(const void *state, double interval_ns);

/* arguments.c: `processes.argv`. */
extern const struct detail_handler arguments_handler;
