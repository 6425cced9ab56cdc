#include "libformat/cli/message.h"

#include "libformat/base/clock.h"
#include "libformat/base/io.h"
#include "libformat/base/text.h"
#include "libformat/cli/protect.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_DRAW (500 * MILLISECOND)
#define DRAW_EVERY (200 * MILLISECOND)
#define ERASE_LINE "\r\033[K"
#define INDENTED_LINE "\n  "

enum {
	SUBJECT_BYTES = 30
};

const char *say_program = "";
bool say_is_quiet;

/* Only programs whose messages all come from one thread show progress. */
static struct {
	bool is_shown, is_drawn;
	char subject[4 * SUBJECT_BYTES + 1];
	uint64_t started, next_draw;
} progress;

static void erase_progress(void)
{
	if (!progress.is_drawn)
		return;
	fputs(ERASE_LINE, stderr);
	progress.is_drawn = false;
}

static void print_message(const char *text, bool may_indent)
{
	struct prec_buf line = { 0 };

	for (const char *end; may_indent && (end = strstr(text, INDENTED_LINE)); text = end + 1) {
		prec_text_terminal(&line, text, end - text);
		prec_buf_u8(&line, '\n');
	}
	prec_text_terminal(&line, text, strlen(text));
	erase_progress();
	fprintf(stderr, "%s: %s\n", say_program,
		prec_buf_cstr(&line) ? (char *)line.data : "out of memory");
	prec_buf_free(&line);
}

PREC_PRINTF(1, 0) static void print_formatted(const char *format, va_list args)
{
	char text[8192];

	vsnprintf(text, sizeof(text), format, args);
	print_message(text, false);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!say_is_quiet)
		print_formatted(format, args);
	va_end(args);
}

void say_always(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted(format, args);
	va_end(args);
}

void say_error(const struct prec_error *err)
{
	print_message(err->cause, true);
	if (*err->remedy)
		print_message(err->remedy, false);
}

int say_failure(const struct prec_error *err)
{
	fflush(stdout);
	say_error(err);
	if (err->code != ERROR_USAGE)
		return EXIT_FAILURE;
	if (!*err->remedy)
		say_always("see %s --help", say_program);
	return EXIT_USAGE;
}

void progress_begin(const char *subject)
{
	struct prec_buf name = { 0 };
	size_t length = strlen(subject), cut = length > SUBJECT_BYTES ? length - SUBJECT_BYTES : 0;

	progress.is_shown = !say_is_quiet && isatty(STDERR_FILENO);
	if (!progress.is_shown)
		return;
	prec_text_terminal(&name, subject + cut, length - cut);
	snprintf(progress.subject, sizeof(progress.subject), "%s",
		 prec_buf_cstr(&name) ? (char *)name.data : "");
	prec_buf_free(&name);
	progress.started = clock_ns(CLOCK_MONOTONIC_COARSE);
	if (!progress.next_draw)
		progress.next_draw = progress.started + FIRST_DRAW;
}

void progress_update(double done)
{
	uint64_t now = progress.is_shown ? clock_ns(CLOCK_MONOTONIC_COARSE) : 0;

	if (!progress.is_shown || now < progress.next_draw || done <= 0)
		return;
	double spent = (double)(now - progress.started) / SECOND;
	unsigned left = (unsigned)(spent * (1 - done) / done + 0.5);

	fprintf(stderr, ERASE_LINE "%s: %.0f%%, %u:%02u left", progress.subject, 100 * done,
		left / 60, left % 60);
	progress.is_drawn = true;
	progress.next_draw = now + DRAW_EVERY;
}

int print_buf(struct prec_buf *out, struct prec_error *err)
{
	erase_progress();
	if (out->failed)
		return prec_fail_memory(err);
	if (protect_check_descriptor("standard output", STDOUT_FILENO, err))
		return -1;
	if (prec_write_all(STDOUT_FILENO, out->data, out->size))
		return prec_fail_os(err, errno, "cannot write to standard output");
	out->size = 0;
	return 0;
}
