#include "libformat/record/mapping.h"

#include <ctype.h>

#include "libformat/base/bytes.h"

static bool is_anonymous(const char *name)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[heap]", "[stack", "[anon",
	};

	for (size_t i = 0; i < PREC_COUNT_OF(prefixes); i++)
		if (prec_starts_with(name, prefixes[i]))
			return true;
	return !*name;
}

static bool is_jitdump(const char *name)
{
	const char *base = basename(name), *suffix = strstr(base, ".dump");

	return prec_starts_with(base, "jit-") && isdigit((unsigned char)base[4]) && suffix &&
	       (strcmp(suffix, ".dump") == 0 || strcmp(suffix, ".dump (deleted)") == 0);
}

enum prec_mapping_kind prec_mapping_kind(const char *name)
{
	if (is_anonymous(name))
		return PREC_MAPPING_ANONYMOUS;
	if (prec_starts_with(name, "/memfd:"))
		return PREC_MAPPING_MEMFD;
	if (is_jitdump(name))
		return PREC_MAPPING_JITDUMP;
	return *name == '/' ? PREC_MAPPING_FILE : PREC_MAPPING_OTHER;
}

size_t prec_mapping_path_length(const char *name)
{
	static const char suffix[] = " (deleted)";
	size_t length = strlen(name), kept = length - strlen(suffix);

	return length > strlen(suffix) && strcmp(name + kept, suffix) == 0 ? kept : length;
}
