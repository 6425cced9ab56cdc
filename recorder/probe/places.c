#include "recorder/probe/places.h"

#include <inttypes.h>
#include <stdlib.h>

void places_add(struct prec_buf *places, struct probe_place place)
{
	prec_buf_printf(places, "%#" PRIx64, place.offset);
	if (place.condition)
		prec_buf_printf(places, "/%u", place.condition);
	prec_buf_printf(places, "%.*s\n", place.rest_length, place.rest ? place.rest : "");
}

bool places_next(const char **places, struct probe_place *ret)
{
	char *end;

	if (!*places || !**places)
		return false;
	ret->offset = strtoull(*places, &end, 0);
	ret->condition = *end == '/' ? (unsigned)strtoul(end + 1, &end, 10) : 0;
	ret->rest = end;
	ret->rest_length = (int)strcspn(end, "\n");
	*places = end + ret->rest_length + 1;
	return true;
}

size_t places_count(const char *places)
{
	struct probe_place place;
	size_t count = 0;

	while (places_next(&places, &place))
		count++;
	return count;
}

bool places_have_branches(const char *places)
{
	return places && strchr(places, '/');
}

/* x86's flags: carry 1, parity 4, zero 64, sign 128 and overflow 2048. */
#define LESS "((f & 128 || f & 2048) && !(f & 128 && f & 2048))"

void places_filter(const char *places, struct prec_buf *out)
{
	/* Each is followed, among the opcodes, by its opposite. */
	static const char *const tests[] = { "f & 2048", "f & 1", "f & 64", "f & 65",
					     "f & 128",	 "f & 4", LESS,	    ("f & 64 || " LESS) };
	struct probe_place place;
	unsigned seen = 0;

	prec_buf_text(out, "when == 0");
	for (; places_next(&places, &place); seen |= 1U << place.condition)
		if (place.condition && !(seen >> place.condition & 1))
			prec_buf_printf(out, " || (when == %u && %s(%s))", place.condition,
					place.condition % 2 ? "" : "!",
					tests[(place.condition - 1) / 2 % PREC_COUNT_OF(tests)]);
}
