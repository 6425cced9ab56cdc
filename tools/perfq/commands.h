/* The commands that draw or export, rather than print a table. Each opens its own input. */
#pragma once

#include "tools/perfq/error.h"
#include "tools/perfq/options.h"

int flame_run(const struct options *options, struct error *err);
int export_run(const struct options *options, struct error *err);
