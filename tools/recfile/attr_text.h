/* An attr in words. */
#pragma once

#include "libformat/record/attr.h"

/* Append a line for each field that is not zero, and one for the flags that are set. */
void put_attr(struct prec_buf *out, const struct prec_attr *attr);

/* Start a line of a listing with a label; values line up after it. */
void put_label(struct prec_buf *out, const char *label);
