/* The `spans` table. Its handler comes before those that read the context's `span_id`. */
#pragma once

#include "converter/details/context/handler.h"

extern const struct detail_handler spans_handler;
