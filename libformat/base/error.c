#include "libformat/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void append_cause(struct prec_error *err, const char *text)
{
	size_t used = strlen(err->cause);
	int room = (int)(sizeof(err->cause) - used) - (int)sizeof(": ");

	if (room > 0)
		snprintf(err->cause + used, sizeof(err->cause) - used, ": %.*s", room, text);
}

/*
 * Then @tail, if there is one. Text that is too long loses its middle, since what is wrong is said
 * before or after the name that made it so.
 */
__attribute__((format(printf, 3, 0))) static void
format_cause(struct prec_error *err, const char *tail, const char *format, va_list args)
{
	size_t size = sizeof(err->cause);
	char *whole;
	va_list again;

	if (tail)
		size -= strnlen(tail, size / 2) + strlen(": ");
	va_copy(again, args);
	int length = vsnprintf(err->cause, size, format, args);

	if (length >= (int)size && vasprintf(&whole, format, again) == length) {
		size_t kept = size / 2;

		snprintf(err->cause + size - kept - sizeof("..."), kept + sizeof("..."), "...%s",
			 whole + length - kept);
		free(whole);
	}
	va_end(again);
	if (tail)
		append_cause(err, tail);
}

void prec_error_set(struct prec_error *err, enum prec_error_code code, int os_errno,
		    const char *format, ...)
{
	struct prec_error fresh = { .code = code, .os_errno = os_errno };
	va_list args;

	/* The arguments may point into *err. */
	va_start(args, format);
	format_cause(&fresh, os_errno ? strerror(os_errno) : NULL, format, args);
	va_end(args);
	*err = fresh;
}

void prec_error_remedy(struct prec_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->remedy, sizeof(err->remedy), format, args);
	va_end(args);
}

void prec_error_prefix(struct prec_error *err, const char *format, ...)
{
	struct prec_error old = *err;
	va_list args;

	va_start(args, format);
	format_cause(err, old.cause, format, args);
	va_end(args);
}
