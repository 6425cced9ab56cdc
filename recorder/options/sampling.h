/* Parsing what samples are to hold, which is given both by options and by an event's terms. */
#pragma once

#include "recorder/options/options.h"

int value_stack_bytes(const char *text, uint32_t *ret, struct prec_error *err);
int value_call_graph(const char *text, struct call_graph *ret, struct prec_error *err);
int value_branch_filter(const char *text, uint64_t *ret, struct prec_error *err);
int value_clock(const char *text, int *ret, struct prec_error *err);

/* Register names with commas between them. NULL stands for all general registers. */
int value_registers(const char *text, uint64_t *ret, struct prec_error *err);
uint64_t general_registers(void);
