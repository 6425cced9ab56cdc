/* The table of rec's options, which both the parser and the help read. */
#pragma once

#include "recorder/options/options.h"

/* `perf record` and `perf stat` give some letters different meanings, and so does rec. */
enum option_modes {
	WHEN_SAMPLING = 1,
	WHEN_COUNTING = 2,
	ALWAYS = WHEN_SAMPLING | WHEN_COUNTING,
};

/* @field is the member of @options that the row names. @text is NULL if there is no value. */
typedef int option_handler(struct options *options, void *field, const char *text,
			   struct prec_error *err);

/* A row with neither name nor letter is a heading in the help. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered as the help reads. */
struct option_row {
	char letter;
	const char *name;
	const char *value; /* Its name in the help. In brackets if it may be left out. */
	enum option_modes modes;
	const char *help;
	option_handler *handle;
	size_t field;
};

/* An option of perf's that rec lacks. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered as option_row is. */
struct refused_row {
	char letter;
	const char *name;
	enum option_modes modes;
	const char *advice; /* Or NULL. */
};

/* Each ends with a row whose `modes` is 0. */
extern const struct option_row option_rows[];
extern const struct refused_row refused_rows[];
