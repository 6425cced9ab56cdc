#include "libformat/record/binary.h"

#include <string.h>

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
