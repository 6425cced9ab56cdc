/*
 * The formats of `perfq export`. A failed write is left for the caller to find in @file.
 */
#pragma once

#include <stdio.h>

#include "tools/perfq/tree/profile.h"

/* Each writes a finished profile's one series, whose rows it may reorder. */
int folded_write(FILE *file, struct profile *profile, struct prec_error *err);
int pprof_write(FILE *file, struct profile *profile, struct prec_error *err);
int speedscope_write(FILE *file, struct profile *profile, struct prec_error *err);
int firefox_write(FILE *file, struct profile *profile, struct prec_error *err);

/* Each writes rows as it reads them. If the scope has none, it fails and writes nothing. */
int script_stream(FILE *file, const struct scope *scope, struct prec_error *err);
int chrome_stream(FILE *file, const struct scope *scope, struct prec_error *err);

/* Write one of the profile's texts as a JSON string. */
void export_json_text(FILE *file, const struct profile *profile, uint32_t text);
