#include "recorder/say.h"

#include <stdarg.h>
#include <stdio.h>

#include "libformat/base/text.h"
#include "libformat/container/writer.h"

static bool is_quiet;

void say_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

/* Messages can quote paths that the profiled programs chose. */
static void print_line(const char *text)
{
	struct prec_buf line = { 0 };

	prec_text_printable(&line, text, strlen(text));
	const char *printable = prec_buf_cstr(&line);

	fprintf(stderr, "rec: %s\n", printable ? printable : "out of memory");
	prec_buf_free(&line);
}

void say(const char *format, ...)
{
	char text[1024];
	va_list args;

	if (is_quiet)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	print_line(text);
}

int say_problem(struct prec_writer *writer, struct prec_error *err, const char *kind,
		const char *subject, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	say("%s", text);
	return prec_writer_set_problem(writer, &(struct prec_problem){ kind, subject, text, 1 },
				       err);
}

/* Errors can span lines, to point at a place in an event's text. */
void say_error(const struct prec_error *err)
{
	fprintf(stderr, "rec: %s\n", err->cause);
	if (err->remedy[0])
		fprintf(stderr, "rec: %s\n", err->remedy);
}

struct size_text size_text(uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	struct size_text result;
	double value = (double)bytes / 1024;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < PREC_COUNT_OF(units); unit++)
		value /= 1024;
	snprintf(result.text, sizeof(result.text), "%.*f %s",
		 value == (double)(uint64_t)value ? 0 : 1, value, units[unit]);
	return result;
}
