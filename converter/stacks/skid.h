/*
 * A precise event reports the instruction that caused it, while the rest of its stack is from a
 * little later: from further on in that function, from one that it has called, or from its caller.
 */
#pragma once

#include "converter/stacks/resolver.h"

/*
 * The first of the *@count sites is that instruction. Remove those after it that are not its
 * callers. With @marks_gap, it gets a gap if the code does not show which is.
 */
int skid_mend(struct resolved_site *sites, size_t *count, bool marks_gap, struct prec_error *err);
