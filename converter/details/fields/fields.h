/* The fields of a sample that need nothing but the sample, each written to its table. */
#pragma once

#include "converter/details/context/handler.h"

extern const struct detail_handler branches_handler, memory_handler, spe_records_handler,
	registers_handler, rare_fields_handler;
