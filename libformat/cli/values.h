/*
 * Numbers, sizes and times as people type and read them. A parser takes its whole text, or fails
 * with a usage error that says what was expected.
 */
#pragma once

#include "libformat/cli/message.h"

/* A word and what it stands for. Tables of these end with a NULL name. */
struct keyword {
	const char *name;
	uint64_t value;
};

/* Case does not matter. */
bool parse_keyword(const struct keyword *keywords, const char *name, uint64_t *ret);

/* An unsigned number: decimal, or hexadecimal after 0x. */
bool parse_number(const char *text, uint64_t *ret);

int parse_in_range(const char *text, uint64_t low, uint64_t high, uint64_t *ret,
		   struct prec_error *err);

/* A number with B, K, M or G after it. Without a suffix it counts units of @unit bytes. */
int parse_size(const char *text, uint64_t unit, uint64_t *ret, struct prec_error *err);

/* Seconds, perhaps with a fraction, or a number with ns, us, ms, s, m, h or d after it. */
bool parse_time(const char *text, uint64_t *ret_ns);

/* The same, but not zero. */
int parse_duration(const char *text, uint64_t *ret_ns, struct prec_error *err);

/* The position of @text among @choices, which are written "a|b|c"; or -1. */
int parse_choice(const char *text, const char *choices, struct prec_error *err);

/* Copy the next item of a comma-separated list and step *@list past it; NULL after the last. */
int parse_next_item(const char **list, char *item, size_t size, struct prec_error *err);

/* Read the next N or N-M of a list such as "1,4-7", and step past it. False if it is malformed. */
bool parse_next_range(const char **list, int64_t *first, int64_t *last);

/* A size as people read it, such as "1.5 MiB". */
struct size_text {
	char text[24];
};

struct size_text size_text(uint64_t bytes);

/* From 1 to @most. */
int parse_count(const char *text, unsigned most, unsigned *ret, struct prec_error *err);
