/*
 * Whether a recording is in the database already, perhaps as a shorter or a longer copy. The copies
 * of one of rec's files have its UUID. A perf.data has none, so its copies are known by the samples
 * or counts that they share.
 */
#pragma once

#include "converter/ids/conversion.h"

/*
 * Set the conversion's id, and tell whether that recording is to stay as it is. A shorter copy is
 * cleared away, and leaves its id. So is an equal one whose trace is undecoded, if this one
 * @decodes it.
 */
int copies_settle(struct conversion *c, bool decodes, bool *is_there, struct prec_error *err);
