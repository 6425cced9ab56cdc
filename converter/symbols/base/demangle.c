/*
 * Demangling by libiberty, through its callback interface so that the output can be bounded: a
 * short name with back references can expand exponentially.
 */
#include "converter/symbols/base/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "libformat/base/bytes.h"

/* The demangler keeps about a hundred bytes on the stack for each byte of a name. */
#define MAX_MANGLED_BYTES 8192

#define PLT_SUFFIX "@plt"

typedef int demangler_fn(const char *, int, demangle_callbackref, void *);

struct name_buffer {
	char *text;
	size_t length;
	jmp_buf full;
};

static void append(const char *text, size_t length, void *opaque)
{
	struct name_buffer *output = opaque;

	if (length > DEMANGLE_MAX_BYTES - sizeof(PLT_SUFFIX) - output->length)
		longjmp(output->full, 1);
	memcpy(output->text + output->length, text, length);
	output->length += length;
}

static bool attempt(demangler_fn *demangler, int options, const char *name,
		    struct name_buffer *output)
{
	output->length = 0;
	if (setjmp(output->full))
		return false;
	return demangler(name, options, append, output);
}

/* Rust goes first, since its older scheme is also valid C++. */
static bool demangle_prefix(const char *symbol, size_t length, struct name_buffer *output)
{
	char name[MAX_MANGLED_BYTES];

	if (length >= sizeof(name))
		return false;
	memcpy(name, symbol, length);
	name[length] = '\0';
	return attempt(rust_demangle_callback, DMGL_NO_OPTS, name, output) ||
	       attempt(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, name, output);
}

bool is_mangled(const char *symbol)
{
	return prec_starts_with(symbol, "_Z") || prec_starts_with(symbol, "_R");
}

/* Where a symbol version or "@plt" begins. Go has '@' in module paths, which are not versions. */
static size_t bare_length(const char *symbol)
{
	size_t length = strcspn(symbol, "@");

	return length && !strpbrk(symbol, "/ (") ? length : strlen(symbol);
}

size_t demangle(const char *symbol, char out[DEMANGLE_MAX_BYTES])
{
	struct name_buffer output = { .text = out };
	size_t length = bare_length(symbol);
	const char *suffix = strcmp(symbol + length, PLT_SUFFIX) ? "" : PLT_SUFFIX;

	if (!is_mangled(symbol) || !demangle_prefix(symbol, length, &output)) {
		output.length = length;
		if (length > DEMANGLE_MAX_BYTES - sizeof(PLT_SUFFIX))
			output.length = DEMANGLE_MAX_BYTES - sizeof(PLT_SUFFIX);
		memcpy(out, symbol, output.length);
	}
	return (size_t)(stpcpy(out + output.length, suffix) - out);
}
