/* Raw payloads: a tracepoint's become rows of its table, and the others blobs. */
#pragma once

#include "converter/details/context/handler.h"

/* It sets each event's `format`, for the handlers that begin after it. */
extern const struct detail_handler tracepoints_handler;
