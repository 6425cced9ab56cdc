/* `perfq export`. */
#pragma once

#include "tools/perfq/query/options.h"

int export_run(const struct perfq_options *options, struct prec_error *err);
