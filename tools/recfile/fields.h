/* Prints what a visitor is shown, as name=value pairs or as the members of a JSON object. */
#pragma once

#include "libformat/base/buf.h"
#include "libformat/record/visit.h"

struct field_printer {
	struct prec_buf *out;
	bool json;
	/* Whether a separator is due, and a bit for each open level that is a list. */
	bool follows_value;
	uint64_t lists;
};

/* A visitor's function; @context is the printer. */
void field_print(void *context, const struct prec_value *value);
