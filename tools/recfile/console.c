#include "tools/recfile/console.h"

#include "libformat/base/io.h"
#include "libformat/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
	NOT_SHOWN = -1,
	LINE_BYTES = 2048,
};

static struct {
	bool quiet, shows_progress;
	int percent;
} console = { .percent = NOT_SHOWN };

void console_init(bool quiet)
{
	console.quiet = quiet;
	console.shows_progress = !quiet && isatty(STDERR_FILENO);
}

void console_progress(double share)
{
	int percent = (int)(100 * share);

	if (!console.shows_progress || percent == console.percent)
		return;
	console.percent = percent;
	fprintf(stderr, "\rrecfile: %d%%\033[K", percent);
}

static void clear_progress(void)
{
	if (console.percent != NOT_SHOWN)
		fputs("\r\033[K", stderr);
	console.percent = NOT_SHOWN;
}

void put_printable(struct prec_buf *out, const char *text)
{
	prec_text_printable(out, text, strlen(text));
}

int console_write(struct prec_buf *out, struct prec_error *err)
{
	clear_progress();
	if (out->failed)
		return prec_fail_memory(err);
	if (prec_write_all(STDOUT_FILENO, out->data, out->size))
		return prec_fail_os(err, errno, "cannot write to standard output");
	out->size = 0;
	return 0;
}

static void say(const char *line)
{
	struct prec_buf safe = { 0 };

	put_printable(&safe, line);
	const char *text = prec_buf_cstr(&safe);

	clear_progress();
	fprintf(stderr, "recfile: %s\n", text ? text : "out of memory");
	prec_buf_free(&safe);
}

void console_error(const struct prec_error *err)
{
	char line[LINE_BYTES];

	snprintf(line, sizeof(line), "%s%s%s", err->cause, *err->remedy ? "; " : "", err->remedy);
	say(line);
}

void console_note(const char *format, ...)
{
	char line[LINE_BYTES];
	va_list args;

	if (console.quiet)
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	say(line);
}

void console_warn_of_flaws(const char *input, const struct prec_recording *recording)
{
	char line[LINE_BYTES];

	for (size_t i = 0; i < recording->defs.problem_count; i++) {
		const struct prec_problem *problem = &recording->defs.problems[i];

		if (!is_flaw(problem))
			continue;
		snprintf(line, sizeof(line), "warning: %s is %s: %s", input, problem->kind,
			 problem->message);
		say(line);
	}
}
