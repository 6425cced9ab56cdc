/* The values of options, some of which also appear as an event's terms. */
#pragma once

#include "recorder/options/options.h"

/* The whole of @text as an unsigned number: decimal, or hexadecimal after 0x. */
bool value_number(const char *text, uint64_t *ret);

/* The rest return 0, or -1 with what was expected in @err. */
int value_in_range(const char *text, uint64_t low, uint64_t high, uint64_t *ret,
		   struct prec_error *err);

/* A number with B, K, M or G after it. Without a suffix it counts units of @unit bytes. */
int value_bytes(const char *text, uint64_t unit, uint64_t *ret, struct prec_error *err);

/* Seconds, perhaps with a fraction, or a number with ms, s, m, h or d after it. */
int value_duration(const char *text, uint64_t *ret_ns, struct prec_error *err);

int value_stack_bytes(const char *text, uint32_t *ret, struct prec_error *err);
int value_call_graph(const char *text, struct call_graph *ret, struct prec_error *err);
int value_branch_filter(const char *text, uint64_t *ret, struct prec_error *err);
int value_clock(const char *text, int *ret, struct prec_error *err);

/* Register names with commas between them. NULL stands for all general registers. */
int value_registers(const char *text, uint64_t *ret, struct prec_error *err);
uint64_t general_registers(void);

/* Copy the next item of a comma-separated list and step *@list past it; NULL after the last. */
int value_next_item(const char **list, char *item, size_t size, struct prec_error *err);
