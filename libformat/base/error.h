/* Filling in a struct prec_error. Each prec_fail*() gives -1, so that it can be returned. */
#pragma once

#include "libformat/perfrec.h"

#define PREC_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* With a non-zero @os_errno, its description is added after a colon. Clears the remedy. */
PREC_PRINTF(4, 5)
void prec_error_set(struct prec_error *err, enum prec_error_code code, int os_errno,
		    const char *format, ...);

/* Add advice to an error that has just been set. */
PREC_PRINTF(2, 3) void prec_error_remedy(struct prec_error *err, const char *format, ...);

/* Put "CONTEXT: " before the cause. */
PREC_PRINTF(2, 3) void prec_error_prefix(struct prec_error *err, const char *format, ...);

/* Macros, so that compilers and analyzers see the -1. */
#define prec_fail(err, code, ...) (prec_error_set(err, code, 0, __VA_ARGS__), -1)
#define prec_fail_os(err, os_errno, ...) \
	(prec_error_set(err, PREC_ERROR_SYSTEM, os_errno, __VA_ARGS__), -1)
#define prec_fail_memory(err) prec_fail(err, PREC_ERROR_MEMORY, "out of memory")

/* prec_error_remedy(), giving -1. */
#define advise(err, ...) (prec_error_remedy(err, __VA_ARGS__), -1)
