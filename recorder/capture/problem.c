#include "recorder/capture/problem.h"

#include <stdarg.h>
#include <stdio.h>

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
