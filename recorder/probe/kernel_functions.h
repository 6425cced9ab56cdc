/* Finding the running kernel's functions by name. Their offsets are addresses. */
#pragma once

#include "recorder/probe/functions.h"

/* Both fail if the kernel hides its addresses from this user. */
int kernel_functions_find(struct function_search *search, struct prec_error *err);

/* A range that holds all of them, with those of modules. */
int kernel_functions_span(struct found_function *ret, struct prec_error *err);
