/*
 * Demangling by libiberty, through its callback interface so that the output can be bounded: a
 * short name with back references can expand exponentially.
 */
#include "libformat/binary/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "libformat/base/text.h"

/* The demangler keeps about a hundred bytes on the stack for each byte of a name. */
#define MAX_MANGLED_BYTES 8192
#define MAX_D_EXPANSION (16 << 20)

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

static bool is_d(const char *name)
{
	return prec_starts_with(name, "_D") &&
	       (isdigit((unsigned char)name[2]) || !strcmp(name, "_Dmain"));
}

/*
 * D's demangler has no callback, so its work is bounded beforehand. A reference is a Q and a
 * distance in base 26. One to a type stands for at most all that lies between.
 */
static bool d_stays_small(const char *name)
{
	static _Thread_local uint32_t size_before[MAX_MANGLED_BYTES];

	for (size_t i = 0; name[i]; i++) {
		size_t distance = 0, at = i + 1, size = 1;

		while (name[i] == 'Q' && isupper((unsigned char)name[at]) && distance <= i)
			distance = 26 * distance + (size_t)(name[at++] - 'A');
		distance = 26 * distance + (size_t)(name[at] - 'a');
		if (name[i] == 'Q' && islower((unsigned char)name[at]) && distance <= i &&
		    !isdigit((unsigned char)name[i - distance]))
			size += size_before[i] - size_before[i - distance];
		if (size_before[i] + size > MAX_D_EXPANSION)
			return false;
		size_before[i + 1] = size_before[i] + (uint32_t)size;
	}
	return true;
}

/* The length of a function's name without its last list of parameters, and what qualifies them. */
static size_t without_parameters(const char *name)
{
	const char *at = strrchr(name, ')');

	if (!at || strchr(at, '.'))
		return strlen(name);
	for (int depth = 1; depth && at > name;) {
		at--;
		depth += (*at == ')') - (*at == '(');
	}
	return at > name ? (size_t)(at - name) : strlen(name);
}

static bool demangle_d(const char *name, struct name_buffer *output)
{
	char *text = d_stays_small(name) ? dlang_demangle(name, DMGL_NO_OPTS) : NULL;

	output->length = text ? without_parameters(text) : 0;
	bool fits = text && output->length <= DEMANGLE_MAX_BYTES - sizeof(PLT_SUFFIX);

	if (fits)
		memcpy(output->text, text, output->length);
	free(text);
	return fits;
}

/* A module's name and a separator follow, which tells these from C functions of the runtime. */
static bool is_ocaml(const char *name)
{
	return prec_starts_with(name, "caml") && isupper((unsigned char)name[4]) &&
	       (strstr(name, "__") || strchr(name, '.'));
}

/* The number at the end changes with each edit, so only a function without a name keeps it. */
static size_t demangle_ocaml(const char *name, char *out)
{
	size_t length = 0, digits = 0, part = 0;

	for (name += strlen("caml"); *name; length++) {
		/* Only a module has a capital; a function may have two underscores. */
		bool is_separator = prec_starts_with(name, "__") && length > part &&
				    isupper((unsigned char)out[part]);
		bool is_escape = *name == '$' && isxdigit((unsigned char)name[1]) &&
				 isxdigit((unsigned char)name[2]);

		out[length] = is_separator ? '.' : *name;
		if (is_escape)
			out[length] = (char)prec_hex_byte(name + 1);
		if (is_separator || *name == '.')
			part = length + 1;
		digits = isdigit((unsigned char)*name) ? digits + 1 : 0;
		name += is_separator ? 2 : is_escape ? 3 : 1;
	}
	out[length] = '\0';
	size_t bare = length - digits - 1;

	if (!digits || out[bare] != '_' || (bare >= 4 && prec_starts_with(out + bare - 4, ".fun_")))
		return length;
	return bare;
}

/* Rust goes first, since its older scheme is also valid C++. */
static bool demangle_prefix(const char *symbol, size_t length, struct name_buffer *output)
{
	char name[MAX_MANGLED_BYTES];

	if (length >= sizeof(name))
		return false;
	memcpy(name, symbol, length);
	name[length] = '\0';
	if (is_d(name))
		return demangle_d(name, output);
	if (is_ocaml(name)) {
		output->length = demangle_ocaml(name, output->text);
		return true;
	}
	return attempt(rust_demangle_callback, DMGL_NO_OPTS, name, output) ||
	       attempt(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, name, output);
}

bool is_mangled(const char *symbol)
{
	return prec_starts_with(symbol, "_Z") || prec_starts_with(symbol, "_R") || is_d(symbol) ||
	       is_ocaml(symbol);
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

bool demangle_in_full(const char *symbol, char out[DEMANGLE_MAX_BYTES])
{
	struct name_buffer output = { .text = out };

	if (strlen(symbol) >= MAX_MANGLED_BYTES ||
	    !attempt(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
		     symbol, &output))
		return false;
	out[output.length] = '\0';
	return true;
}
