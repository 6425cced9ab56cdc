/* Errors and notices. Both can quote a recording, so both are escaped on their way to stderr. */
#include "tools/perfq/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tools/perfq/render/text.h"

static bool silenced;

static void say(const char *text)
{
	fputs("perfq: ", stderr);
	text_write(stderr, text, strlen(text));
	fputc('\n', stderr);
}

void error_set(struct error *err, bool usage, const char *format, ...)
{
	va_list arguments;

	err->usage = usage;
	va_start(arguments, format);
	vsnprintf(err->cause, sizeof(err->cause), format, arguments);
	va_end(arguments);
}

enum exit_status error_report(const struct error *err)
{
	say(err->cause);
	if (!err->usage)
		return EXIT_FAILED;
	fputs("Try 'perfq --help'.\n", stderr);
	return EXIT_USAGE;
}

void notice(const char *format, ...)
{
	char text[2048];
	va_list arguments;

	if (silenced)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	say(text);
}

void notices_silence(void)
{
	silenced = true;
}
