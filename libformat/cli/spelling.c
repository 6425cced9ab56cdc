#include "libformat/cli/spelling.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t edit_distance(const char *typed, const char *name, bool any_part)
{
	unsigned short rows[3][SPELLING_MAX_BYTES + 1] = { { 0 } };
	size_t length = strnlen(typed, SPELLING_MAX_BYTES), best = length;

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= SPELLING_MAX_BYTES && name[i - 1]; i++) {
		unsigned short *row = rows[i % 3];
		const unsigned short *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		row[0] = any_part ? 0 : i;
		for (size_t j = 1; j <= length; j++) {
			row[j] = MIN(MIN(row[j - 1], above[j]) + 1,
				     above[j - 1] + !same_letter(name[i - 1], typed[j - 1]));
			if (i > 1 && j > 1 && same_letter(name[i - 1], typed[j - 2]) &&
			    same_letter(name[i - 2], typed[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
		best = any_part ? MIN(best, row[length]) : row[length];
	}
	return best;
}
