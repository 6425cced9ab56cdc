#include "converter/report.h"

#include "libformat/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	MAX_PRINTED_WARNINGS = 12,
	PROGRESS_NAME_BYTES = 30,
};

#define FIRST_DRAW_SECONDS 0.5
#define DRAW_SECONDS 0.2
#define ERASE_LINE "\r\033[K"

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void erase_progress(struct report *report)
{
	if (report->has_drawn)
		fputs(ERASE_LINE, stderr);
	report->has_drawn = false;
}

void report_begin(struct report *report, const char *path)
{
	struct prec_buf name = { 0 };
	size_t length = strlen(path);
	size_t cut = length > PROGRESS_NAME_BYTES ? length - PROGRESS_NAME_BYTES : 0;

	report->shows_progress = !report->quiet && isatty(STDERR_FILENO);
	if (!report->shows_progress)
		return;
	prec_text_printable(&name, path + cut, length - cut);
	snprintf(report->subject, sizeof(report->subject), "%s",
		 prec_buf_cstr(&name) ? (char *)name.data : "");
	prec_buf_free(&name);
	report->started = now();
	if (!report->next_draw)
		report->next_draw = report->started + FIRST_DRAW_SECONDS;
}

void report_progress(struct report *report, double done, uint64_t samples)
{
	double time = report->shows_progress ? now() : 0;

	if (!report->shows_progress || time < report->next_draw || done <= 0)
		return;
	unsigned left = (unsigned)((time - report->started) * (1 - done) / done + 0.5);

	fprintf(stderr, ERASE_LINE "%s: %.0f%%, %" PRIu64 " samples, %u:%02u left", report->subject,
		100 * done, samples, left / 60, left % 60);
	report->has_drawn = true;
	report->next_draw = time + DRAW_SECONDS;
}

static void add_printable(struct prec_buf *out, const char *text)
{
	prec_text_printable(out, text, strlen(text));
}

bool report_warning(struct report *report, const char *about, const char *message)
{
	struct prec_buf *out = &report->warnings;

	if (++report->warning_count > MAX_PRINTED_WARNINGS)
		return true;
	prec_buf_text(out, "perf2sql: warning: ");
	if (about) {
		add_printable(out, about);
		prec_buf_text(out, ": ");
	}
	add_printable(out, message);
	prec_buf_text(out, "\n");
	return !out->failed;
}

static void print_line(const char *prefix, const char *text)
{
	struct prec_buf line = { 0 };

	add_printable(&line, text);
	fprintf(stderr, "%s%s\n", prefix,
		prec_buf_cstr(&line) ? (char *)line.data : "out of memory");
	prec_buf_free(&line);
}

void report_success(struct report *report, const char *summary)
{
	erase_progress(report);
	if (report->quiet)
		return;
	if (report->warnings.size)
		fwrite(report->warnings.data, 1, report->warnings.size, stderr);
	if (report->warning_count > MAX_PRINTED_WARNINGS)
		fprintf(stderr, "perf2sql: %zu more warnings; see: perfq problems\n",
			report->warning_count - MAX_PRINTED_WARNINGS);
	print_line("perf2sql: ", summary);
}

void report_failure(struct report *report, const struct prec_error *err)
{
	erase_progress(report);
	print_line("perf2sql: ", err->cause);
	if (*err->remedy)
		print_line("  ", err->remedy);
}

void report_free(struct report *report)
{
	prec_buf_free(&report->warnings);
}
