/*
 * All that a program says on standard error: notes, errors and progress. A message is one write,
 * begins with the program's name, may come from any thread, and is made safe for a terminal, since
 * it can quote a recording. Results go to standard output.
 */
#pragma once

#include "libformat/base/buf.h"

enum {
	/* Beside enum prec_error_code: the command line is at fault. */
	ERROR_USAGE = 100,
	EXIT_USAGE = 2,
};

/* These give -1, so that they can be returned. blame() says where an error that is set arose. */
#define refuse(err, ...) prec_fail(err, (enum prec_error_code)ERROR_USAGE, __VA_ARGS__)
#define blame(err, ...) (prec_error_prefix(err, __VA_ARGS__), -1)

/* Set before there is a second thread; cli_parse() does. */
extern const char *say_program;
extern bool say_is_quiet;

/* A note, which -q silences. */
PREC_PRINTF(1, 2) void say(const char *format, ...);

/* A warning that data is missing or lost, which -q does not. */
PREC_PRINTF(1, 2) void say_always(const char *format, ...);

/* The cause and the remedy. In a cause, a newline and two spaces begin an indented line. */
void say_error(const struct prec_error *err);

/* say_error(), and then the exit status: EXIT_USAGE or EXIT_FAILURE. */
int say_failure(const struct prec_error *err);

/* Begin to time a piece of work. Progress shows only on a terminal, after half a second. */
void progress_begin(const char *subject);

/* @done is from 0 to 1. Cheap enough to call for each record. */
void progress_update(double done);

/* Write @out to standard output, and empty it. */
int print_buf(struct prec_buf *out, struct prec_error *err);
