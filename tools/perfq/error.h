/* Failures and notices. A function that can fail returns 0, or -1 with the cause in an error. */
#pragma once

#include <stdbool.h>

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

struct error {
	bool usage;	  /* The command line is at fault. */
	char cause[2048]; /* What went wrong and, where there is one, the remedy. */
};

void error_set(struct error *err, bool usage, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Each sets @err and is -1, so that a function can `return fail(err, ...)`. */
#define fail(err, ...) (error_set(err, false, __VA_ARGS__), -1)
#define fail_usage(err, ...) (error_set(err, true, __VA_ARGS__), -1)
#define fail_memory(err) fail(err, "out of memory")

/* Print the error on stderr, with control characters made harmless; return the exit status. */
enum exit_status error_report(const struct error *err);

/* Print "perfq: TEXT" and a newline on stderr in the same way, unless notices are silenced. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
void notices_silence(void);
