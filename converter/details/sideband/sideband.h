/* Records that each become rows by themselves, and the count of those that become nothing. */
#pragma once

#include "converter/details/context/context.h"

struct sideband {
	struct prec_map cgroups; /* The ids that have a row. */
	struct prec_map unused;	 /* How many of each type. */
};

/* For any record that nothing else takes. */
int sideband_record(struct sideband *s, struct detail_context *ctx,
		    const struct prec_record *record, struct prec_error *err);

int sideband_end(const struct sideband *s, struct detail_context *ctx, struct prec_error *err);
void sideband_deinit(struct sideband *s);
