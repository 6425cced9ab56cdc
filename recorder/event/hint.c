/* The nearest name, by edit distance. */
#include "recorder/event/hint.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "libformat/cli/message.h"

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours cost one each. Case is free. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][HINT_BYTES] = { { 0 } };

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(MIN(row[j - 1], above[j]) + 1,
				     above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void hint_init(struct hint *hint, const char *typed)
{
	/* A name that differs in more than half its letters is some other name. */
	*hint = (struct hint){ .typed = typed, .distance = strlen(typed) / 2 + 1 };
}

void hint_consider_as(struct hint *hint, const char *name, const char *spelling)
{
	size_t typed_length = strlen(hint->typed), length = strlen(name), distance;

	if (typed_length >= HINT_BYTES || length >= HINT_BYTES)
		return;
	distance = edit_distance(hint->typed, typed_length, name, length);
	if (distance < hint->distance) {
		hint->distance = distance;
		snprintf(hint->nearest, sizeof(hint->nearest), "%s", spelling);
	}
}

void hint_consider(struct hint *hint, const char *name)
{
	hint_consider_as(hint, name, name);
}

int hint_advise(const struct hint *hint, struct prec_error *err)
{
	if (*hint->nearest)
		return advise(err, "did you mean '%s'?", hint->nearest);
	return advise(err, "rec --list shows this machine's events");
}
