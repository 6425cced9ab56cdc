/*
 * Ranks names, ignoring case: those that have the wanted one as a word, and then the rest by edit
 * distance, where a name that holds the wanted one ranks high.
 */
#include "tools/perfq/text/nearest.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "libformat/cli/spelling.h"
#include "tools/perfq/text/text.h"

#define LONG_NAME_BYTES 48
#define WORDING_BYTES 96 /* What an error says around the names. */
#define EDIT_COST 16	 /* Of one wrong character, against one spare character around a match. */
#define MAX_SPARE 24	 /* So a name that holds the wanted one beats one with two typing errors. */
#define FAR_BEHIND 24	 /* A name this much worse than the best one is only clutter. */
#define TIER (MAX_SPARE + FAR_BEHIND + 1) /* So only names of the best tier are shown. */

enum tier {
	TIER_WORD,	   /* add in Index::add */
	TIER_PART_OF_WORD, /* add in list_add */
	TIER_SPELLING,
};

/* The length of @name without the parameters that end it, which functions' names leave out. */
static size_t stem_length(const char *name)
{
	const char *at = strrchr(name, ')');
	size_t depth = 0;

	if (!at || strstr(at, "::"))
		return strlen(name);
	for (; at > name; at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at - name;
	}
	return strlen(name);
}

/* How far @name is if it has the first @length bytes of @wanted as a word; else SIZE_MAX. */
static size_t word_distance(const char *wanted, size_t length, const char *name)
{
	size_t best = SIZE_MAX, depth = 0;

	for (const char *at = name; *at && length > 0; at++) {
		unsigned char before = at > name ? at[-1] : 0;

		depth += before == '<';
		depth -= before == '>' && depth > 0;
		if (isalnum(before) || strncasecmp(at, wanted, length) != 0 ||
		    isalnum((unsigned char)at[length]))
			continue;
		size_t tier = before == '_' || at[length] == '_' ? TIER_PART_OF_WORD : TIER_WORD;
		/* A template argument is not what the function is called. */
		size_t spare = depth ? MAX_SPARE : MIN(strlen(name) - length, MAX_SPARE - 1);

		best = MIN(best, tier * TIER + spare);
	}
	return best;
}

static size_t distance(const char *wanted, const char *name)
{
	size_t as_word = word_distance(wanted, stem_length(wanted), name);

	if (as_word != SIZE_MAX)
		return as_word;
	return (size_t)TIER_SPELLING * TIER + edit_distance(wanted, name, true) * EDIT_COST +
	       MIN(edit_distance(wanted, name, false) * 2, MAX_SPARE);
}

static void rank(struct nearest_names *nearest, const char *name)
{
	size_t far = distance(nearest->wanted, name), place = nearest->count;

	for (size_t i = 0; i < nearest->count; i++)
		if (strcmp(nearest->best[i].name, name) == 0)
			return;
	while (place > 0 && far < nearest->best[place - 1].distance)
		place--;
	if (place == NEAREST_COUNT)
		return;
	nearest->count = MIN(nearest->count + 1, NEAREST_COUNT);
	for (size_t i = nearest->count - 1; i > place; i--)
		nearest->best[i] = nearest->best[i - 1];
	snprintf(nearest->best[place].name, NEAREST_NAME_BYTES, "%s", name);
	nearest->best[place].distance = far;
}

/* A long C++ name is ranked and shown as A<..>::f(..), which perfq takes as well. */
void nearest_offer(struct nearest_names *nearest, const char *name)
{
	char *brief = strlen(name) > LONG_NAME_BYTES ? strdup(name) : NULL;

	nearest->held |= strstr(name, nearest->wanted) != NULL;
	if (brief)
		text_collapse(brief);
	rank(nearest, brief ? brief : name);
	free(brief);
}

const char *nearest_text(struct nearest_names *nearest, size_t taken)
{
	char *end = nearest->text;
	size_t count = 0;

	for (taken += WORDING_BYTES; count < nearest->count; count++) {
		taken += strlen(nearest->best[count].name) + strlen(", ''");
		if (nearest->best[count].distance > nearest->best[0].distance + FAR_BEHIND ||
		    (count > 0 && taken > sizeof(nearest->text)))
			break;
	}
	*end = '\0';
	if (count > 0)
		end = stpcpy(end, count == 1 ? "; the nearest is " : "; the nearest are ");
	for (size_t i = 0; i < count; i++) {
		end = stpcpy(end, i ? ", '" : "'");
		end = stpcpy(end, nearest->best[i].name);
		end = stpcpy(end, "'");
	}
	return nearest->text;
}
