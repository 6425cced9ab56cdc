/* `perfq flame`. */
#pragma once

#include "tools/perfq/query/options.h"

int flame_run(const struct perfq_options *options, struct prec_error *err);
