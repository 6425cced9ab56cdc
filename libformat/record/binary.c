#include "libformat/record/binary.h"

#include "libformat/base/text.h"

#include <ctype.h>
#include <string.h>

void prec_build_id_parse(const char *hex, struct prec_build_id *ret)
{
	struct prec_build_id id = { 0 };

	for (; isxdigit((uint8_t)hex[0]) && isxdigit((uint8_t)hex[1]); hex += 2) {
		if (id.size == sizeof(id.bytes))
			return;
		id.bytes[id.size++] = prec_hex_byte(hex);
	}
	if (id.size && !*hex)
		*ret = id;
}

bool prec_build_id_matches(const struct prec_build_id *a, const struct prec_build_id *b)
{
	const struct prec_build_id *shorter = a->size < b->size ? a : b;
	const struct prec_build_id *longer = shorter == a ? b : a;

	if (!shorter->size || memcmp(a->bytes, b->bytes, shorter->size) != 0)
		return false;
	if (shorter->size == PREC_SHORT_BUILD_ID_BYTES)
		return true;
	for (size_t i = shorter->size; i < longer->size; i++)
		if (longer->bytes[i])
			return false;
	return true;
}
