/* The nearest name, by edit distance. */
#include "recorder/event/hint.h"

#include <stdio.h>
#include <string.h>

#include "libformat/cli/message.h"
#include "libformat/cli/spelling.h"

void hint_init(struct spelling_hint *hint, const char *typed)
{
	/* A name that differs in more than half its letters is some other name. */
	*hint = (struct spelling_hint){ .typed = typed, .distance = strlen(typed) / 2 + 1 };
}

void hint_consider_as(struct spelling_hint *hint, const char *name, const char *spelling)
{
	size_t typed_length = strlen(hint->typed), length = strlen(name), distance;

	if (typed_length >= HINT_BYTES || length >= HINT_BYTES)
		return;
	distance = edit_distance(hint->typed, name, false);
	if (distance < hint->distance) {
		hint->distance = distance;
		snprintf(hint->nearest, sizeof(hint->nearest), "%s", spelling);
	}
}

void hint_consider(struct spelling_hint *hint, const char *name)
{
	hint_consider_as(hint, name, name);
}

int hint_advise(const struct spelling_hint *hint, struct prec_error *err)
{
	if (*hint->nearest)
		return advise(err, "did you mean '%s'?", hint->nearest);
	return advise(err, "rec --list shows this machine's events");
}
