/* Shorthand for errors in the command line, which have the code PREC_ERROR_ARGUMENT. */
#pragma once

#include "libformat/base/error.h"

#define usage_error(err, ...) prec_error_set(err, PREC_ERROR_ARGUMENT, 0, __VA_ARGS__)

/* These give -1, so that they can be returned. The last two add to an error that is set. */
#define refuse(err, ...) (usage_error(err, __VA_ARGS__), -1)
#define advise(err, ...) (prec_error_remedy(err, __VA_ARGS__), -1)
#define blame(err, ...) (prec_error_prefix(err, __VA_ARGS__), -1)
